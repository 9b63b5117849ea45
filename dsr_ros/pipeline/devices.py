"""Find a compute path that works."""

from collections.abc import Callable
from functools import partial

import numpy as np

from dsr_ros.errors import DsrError
from dsr_ros.models.model import Model
from dsr_ros.models.numba_runtime import NumbaRuntime
from dsr_ros.models.onnx_runtime import OnnxRuntime
from dsr_ros.models.runtime import Runtime
from dsr_ros.pipeline.arguments import rig_for
from dsr_ros.pipeline.frame import Options
from dsr_ros.pipeline.program import Pipeline

PATHS = ("tensorrt", "tensorrt_rtx", "torch", "cpu")  # best first
DEVICES = {
    "auto": PATHS,
    "cpu": ("cpu",),
    "cuda": PATHS[:3],
    "tensorrt": PATHS[:2],
    "torch": ("torch",),
}
_TOLERANCE, _STRAYS = (
    0.005,
    0.01,
)  # a GPU may differ by this share of depth, at this share of pixels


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
    """One of `PATHS`. A GPU must first match the CPU on a small frame."""
    cpu = (NumbaRuntime if model.architecture == "progressive" else OnnxRuntime)(model, threads)
    if path == "cpu":
        return cpu
    try:
        runtime = _gpu_runtime(path, model)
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


def sample_frame(scale: int) -> tuple[np.ndarray, np.ndarray]:
    """A small noisy slope with a disc before it and a hole in it, and its colour."""
    y, x = np.indices((24 * scale, 32 * scale)) / scale
    disc = np.hypot(y - 11, x - 13) < 7
    depth = np.where(disc, 1.2, 2 + 0.01 * x)[scale // 2 :: scale, scale // 2 :: scale]
    depth *= np.random.default_rng(0).normal(1, 0.002, depth.shape)
    depth[4:8, 24:28] = np.nan
    color = np.where(disc[..., None], [200, 60, 40], 70)
    return depth.astype(np.float32), color.astype(np.uint8)


def check(runtime: Runtime, reference: Runtime) -> None:
    """Raise unless two runtimes agree on the sample frame."""
    model = runtime.model
    depth, color = sample_frame(model.scales[-1])
    rig, results = rig_for(depth, color, None, None, model.scales), []
    for candidate in (runtime, reference):
        with candidate.backend.active():
            pipeline, out = Pipeline(candidate, rig, depth.dtype), np.empty(rig.output.shape)
            results.append(pipeline.run(depth, color, Options(refinement=model.refinement), out))
    strays = np.mean(~np.isclose(results[0], results[1], rtol=_TOLERANCE, equal_nan=True))
    if strays > _STRAYS:
        raise DsrError(f"its result differs from the CPU's at {strays:.0%} of a test frame")
