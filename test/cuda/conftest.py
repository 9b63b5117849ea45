import importlib
import sys

import host_cupy
import host_tensorrt
import host_torch
import pytest

STAND_INS = {"cupy": host_cupy, "cupyx": host_cupy} | host_tensorrt.MODULES
DRIVERS = ("compute.cuda", "models.tensorrt_runtime", "models.torch_runtime")


def _forget_drivers():
    for name in DRIVERS:
        sys.modules.pop(f"dsr_ros.{name}", None)


@pytest.fixture(scope="module")
def cuda(tmp_path_factory):
    """The module `compute.cuda`, on stand-ins for CuPy, TensorRT and PyTorch's CUDA."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        for name, module in STAND_INS.items():
            patch.setitem(sys.modules, name, module)
        host_torch.install(patch)
        _forget_drivers()
        yield importlib.import_module("dsr_ros.compute.cuda")
        _forget_drivers()
