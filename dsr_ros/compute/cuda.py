"""Run kernels on a GPU through CuPy: a thread for each pixel and a block for each tile."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import cupy
import cupyx
import numpy as np

from dsr_ros.compute.backend import TILE, Backend, check_tiles, tile_shape
from dsr_ros.compute.lanes import Plane
from dsr_ros.compute.memory import Shape, Step, Tensor, round_up
from dsr_ros.compute.translate import c_name, definitions, record
from dsr_ros.errors import DeviceLostError, DsrError

OPTIONS = "--std=c++17", "--prec-div=false", "--prec-sqrt=false"
_PLANE = np.dtype([("data", np.uint64), ("width", np.int32), ("pitch", np.int32)])
_C_TYPES = {"f": "float", "d": "double", "B": "unsigned char", "H": "unsigned short", "e": "Half"}
_HEADERS = "".join(
    Path(__file__).with_name(name).read_text()
    for name in ("python.cuh", "lanes.cuh", "channels.cuh")
)


class _Launch:
    """A kernel's entry point `sweep`. Each plane and number, however nested, is a parameter."""

    def __init__(
        self, function: Any, shape: Shape, args: tuple, total: Plane, tiles: Plane, scale: int
    ) -> None:
        self.parameters: list[str] = []
        self.values: list[Any] = []
        self.known = dict(definitions(function))
        height, width = map(self.spell, map(int, shape))
        call = f"dsr::{c_name(function)}({', '.join(['y', 'x', *map(self.spell, args)])})"
        inside = f"y < {height} && x < {width}"
        body = ["int y = dsr::site_y(), x = dsr::site_x();"]
        if tiles is not None and scale == 1:  # the whole block can leave
            body += [f"if (!({self.spell(tiles)}.at(blockIdx.y, blockIdx.x) > 0)) return;"]
        elif tiles is not None:
            inside += f" && dsr::active({self.spell(tiles)}, y, x, {self.spell(scale)})"
        if total is None:
            body += [f"if ({inside}) {call};"]
        else:
            body += ["float part = 0;", f"if ({inside}) part = {call};"]
            body += [f"dsr::add_total({self.spell(total)}, part);"]
        entry = f'extern "C" __global__ void sweep({", ".join(self.parameters)}) {{'
        header = [f"constexpr int TILE = {TILE};", _HEADERS]
        self.source = "\n".join([*header, "namespace dsr {", *self.known, "}", entry, *body, "}"])

    def spell(self, value: Any) -> str:
        if isinstance(value, tuple):
            return "dsr::" + record(type(value), [*map(self.spell, value)], self.known)
        if isinstance(value, Integral):
            kind, value = "int", np.int32(value)
        elif isinstance(value, Real):
            kind, value = "float", np.float32(value)
        else:
            fields = value.data.ptr, value.shape[1], value.strides[0] // value.itemsize
            kind, value = f"Plane<{_C_TYPES[value.dtype.char]}>", np.array([fields], _PLANE)
        name = f"a{len(self.values)}"
        self.parameters.append(f"{kind} {name}")
        self.values.append(value)
        return name


@cache
def _compile(source: str) -> Any:
    compiled = cupy.RawKernel(source, "sweep", options=OPTIONS)
    compiled.compile()
    return compiled


@contextmanager
def garbage_kept() -> Iterator[None]:
    """Freeing an old engine or graph in the middle of a capture would spoil the capture."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


class CudaBackend(Backend):
    xp = cupy
    tile_pixels = 3_200_000  # up to 2048x1536 in one piece
    strip_bytes = 1 << 20

    def __init__(self) -> None:
        self.device = cupy.cuda.Device()
        self.stream = cupy.cuda.Stream(non_blocking=True)
        card = cupy.cuda.runtime.getDeviceProperties(self.device.id)
        self.capability, cores = self.device.compute_capability, card["multiProcessorCount"]
        self.name = f"{card['name'].decode()}, sm_{self.capability}, {cores} SMs"

    def address(self, array: Any) -> int:
        return array.data.ptr

    def features(self, shape: Shape, channels: int) -> Tensor:
        """FP16 in eights, which is what tensor cores read."""
        return self.dense((*shape, round_up(channels, 8)), 0, np.float16)

    def mirror(self, array: Any) -> np.ndarray:
        return cupyx.empty_pinned(array.shape, array.dtype)

    def send(self, mirror: np.ndarray, array: Any) -> None:
        array.set(mirror, stream=self.stream)

    def fetch(self, array: Any, mirror: np.ndarray, out: np.ndarray) -> None:
        arrivals = []
        for rows in self.strips(array):
            array[rows].get(stream=self.stream, out=mirror[rows], blocking=False)
            arrivals.append((rows, self.stream.record()))
        for rows, arrival in arrivals:
            arrival.synchronize()
            out[rows] = mirror[rows]

    def strips(self, array: Any) -> list[slice]:
        height = max(self.strip_bytes // array.strides[0], 1)
        return [slice(top, top + height) for top in range(0, len(array), height)]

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
        with garbage_kept():
            self.stream.begin_capture(cupy.cuda.runtime.streamCaptureModeThreadLocal)
            try:
                for step in steps:
                    step()
            finally:
                graph = self.stream.end_capture()

        def replay(_keep_alive: Any = tuple(steps)) -> None:
            graph.launch(self.stream)

        return replay

    def bind(
        self,
        function: Any,
        shape: Shape,
        *args: Any,
        total: Plane = None,
        tiles: Plane = None,
        scale: int = 1,
    ) -> Step:
        if tiles is not None:
            check_tiles(tiles, shape, scale)
        launch = _Launch(function.py_func, shape, args, total, tiles, scale)
        compiled, values = _compile(launch.source), tuple(launch.values)
        grid = tile_shape(shape)[::-1]

        def step(_keep_alive: Any = (args, total, tiles)) -> None:
            compiled(grid, (TILE * TILE,), values)

        return step
