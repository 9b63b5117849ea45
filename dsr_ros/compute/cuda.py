"""Run kernels on a GPU through CuPy: a thread for a few pixels of a row, on one stream."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import cupy
import cupyx
import numpy as np

from dsr_ros.compute.backend import Backend, Shape, Step
from dsr_ros.compute.lanes import Plane
from dsr_ros.compute.translate import c_name, translate
from dsr_ros.errors import DeviceLostError, DsrError

OPTIONS = ("--std=c++17",)
_BLOCK = 128
_PIXELS_PER_SUM = 4  # of each thread, in kernels whose atomic additions would queue up
_PLANE = np.dtype([("data", np.uint64), ("width", np.int32), ("pitch", np.int32)])
_C_TYPES = {"f": "float", "d": "double", "B": "unsigned char", "H": "unsigned short"}


def source(function: Any, types: Sequence[str], summed: bool) -> str:
    """A program whose entry point `sweep` runs a kernel at every site."""
    parameters = "".join(f", {kind} a{i}" for i, kind in enumerate(types))
    arguments = "".join(f", a{i}" for i in range(len(types) - summed))
    return f"""{Path(__file__).with_name("lanes.cuh").read_text()}
namespace dsr {{
{translate(function.py_func)}
}}

extern "C" __global__ void sweep(int width{parameters}) {{
    {"float sum = 0;" * summed}
    for (int x = blockIdx.x * blockDim.x + threadIdx.x; x < width; x += gridDim.x * blockDim.x)
        {"sum +=" * summed} dsr::{c_name(function.py_func)}(int(blockIdx.y), x{arguments});
    {f"dsr::add_total(a{len(types) - 1}, sum);" * summed}
}}
"""


@cache
def _compile(function: Any, types: tuple[str, ...], summed: bool) -> Any:
    compiled = cupy.RawKernel(source(function, types, summed), "sweep", options=OPTIONS)
    compiled.compile()
    return compiled


class CudaBackend(Backend):
    xp = cupy
    tile_pixels = 1 << 26

    def __init__(self) -> None:
        self.device = cupy.cuda.Device()
        self.stream = cupy.cuda.Stream(non_blocking=True)
        name = cupy.cuda.runtime.getDeviceProperties(self.device.id)["name"].decode()
        self.name = f"{name}, sm_{self.device.compute_capability}"

    def address(self, array: Any) -> int:
        return array.data.ptr

    def mirror(self, array: Any) -> np.ndarray:
        return cupyx.empty_pinned(array.shape, array.dtype)

    def send(self, mirror: np.ndarray, array: Any) -> None:
        array.set(mirror, stream=self.stream)

    def fetch(self, array: Any, mirror: np.ndarray) -> None:
        array.get(stream=self.stream, out=mirror, blocking=True)

    @contextmanager
    def active(self) -> Iterator[None]:
        """Waits for the caller's stream on entry, and for this one on exit."""
        try:
            self.stream.wait_event(cupy.cuda.get_current_stream().record())
            with self.device, self.stream:
                yield
            self.stream.synchronize()
        except (RuntimeError, MemoryError) as error:
            try:  # a fatal error is one that every later call repeats
                self.stream.synchronize()
            except RuntimeError:
                raise DeviceLostError(f"the GPU failed: {error}") from error
            raise DsrError(f"the GPU could not compute this frame: {error}") from error

    def capture(self, steps: Sequence[Step]) -> Step:
        """One CUDA graph that does what the steps do."""
        self.stream.begin_capture(cupy.cuda.runtime.streamCaptureModeThreadLocal)
        try:
            for step in steps:
                step()
        finally:
            graph = self.stream.end_capture()
        return partial(graph.launch, self.stream)

    def bind(self, function: Any, shape: Shape, *args: Any, total: Plane = None) -> Step:
        summed = total is not None
        arguments = (*args, total) if summed else args
        types, values = zip(*map(self._argument, arguments), strict=True)
        height, width = shape
        grid = -(-width // (_BLOCK * (_PIXELS_PER_SUM if summed else 1))), height
        compiled = _compile(function, types, summed)

        def step(_keep_alive: Any = arguments) -> None:
            compiled(grid, (_BLOCK,), (np.int32(width), *values))

        return step

    def _argument(self, value: Any) -> tuple[str, Any]:
        if isinstance(value, int):
            return "int", np.int32(value)
        if isinstance(value, float):
            return "float", np.float32(value)
        fields = self.address(value), value.shape[1], value.strides[0] // value.itemsize
        return f"Plane<{_C_TYPES[value.dtype.char]}>", np.array([fields], _PLANE)
