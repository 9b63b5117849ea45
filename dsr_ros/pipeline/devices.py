"""Find a compute path that works."""

from collections.abc import Callable
from functools import partial

from dsr_ros.errors import DsrError
from dsr_ros.models.checked_runtime import CheckedRuntime
from dsr_ros.models.model import Model
from dsr_ros.models.numba_runtime import NumbaRuntime
from dsr_ros.models.onnx_runtime import OnnxRuntime
from dsr_ros.models.runtime import Runtime
from dsr_ros.pipeline.check import check

PATHS = ("tensorrt", "tensorrt_rtx", "torch", "cpu")  # best first
DEVICES = {
    "auto": PATHS,
    "cpu": ("cpu",),
    "cuda": PATHS[:3],
    "tensorrt": PATHS[:2],
    "torch": ("torch",),
}


def choose(device: str, model: Model, threads: int) -> tuple[Runtime, str]:
    """The best working path of those that `device` allows, and why it is the one."""
    if device not in DEVICES:
        raise DsrError(f"device must be one of {', '.join(DEVICES)}, not {device!r}")
    failures: dict[str, list[str]] = {}
    for path in DEVICES[device]:
        try:
            runtime = open_path(path, model, threads)
        except DsrError as error:
            failures.setdefault(str(error), []).append(path)
        else:
            best = "the best path" if device == "auto" else f"device {device} was asked for"
            return runtime, _explain(failures) or best
    raise DsrError(f"device {device} does not work here. {_explain(failures)}")


def _explain(failures: dict[str, list[str]]) -> str:
    return "; ".join(f"{', '.join(paths)}: {cause}" for cause, paths in failures.items())


def open_path(path: str, model: Model, threads: int) -> Runtime:
    """One of `PATHS`. A GPU must first match the CPU on small samples."""
    cpu = (NumbaRuntime if model.architecture == "progressive" else OnnxRuntime)(model, threads)
    if path == "cpu":
        return cpu
    try:
        runtime = CheckedRuntime(_gpu_runtime(path, model), cpu)
        check(runtime, cpu)
    except ModuleNotFoundError as error:
        raise DsrError(f"{error.name} is not installed") from error
    except Exception as error:  # drivers and their libraries fail in every way
        raise DsrError(" ".join(str(error).split()) or type(error).__name__) from error
    return runtime


def _gpu_runtime(path: str, model: Model) -> Runtime:
    from dsr_ros.compute.cuda import CudaBackend

    backend = CudaBackend()
    make: Callable[..., Runtime]
    if path == "torch":
        from dsr_ros.models.torch_runtime import TorchRuntime as make  # noqa: N813
    else:
        from dsr_ros.models.tensorrt_runtime import TensorRtRuntime

        make = partial(TensorRtRuntime, module=path)
    return make(model, backend)
