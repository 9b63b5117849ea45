"""Memory that the CPU's stages take turns in, since each needs most of its own only briefly."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.cpu import CpuBackend
from dsr_ros.compute.cpu_lanes import put
from dsr_ros.compute.lanes import Plane
from dsr_ros.compute.memory import SLACK, Allocator, Shape, Step, round_up, with_margin
from dsr_ros.compute.simd import LANES

_ROWS = 64  # to a job


@kernel
def paint_margin(job: int, _: int, whole: Plane, corner: Shape, shape: Shape, fill: float) -> None:
    top, left = corner
    right = (left + shape[1]) // LANES * LANES
    for y in range(job * _ROWS, min((job + 1) * _ROWS, len(whole))):
        for x in range(0, left if top <= y < top + shape[0] else right, LANES):
            put(whole, y, x, fill)
        for x in range(right, whole.shape[1], LANES):
            put(whole, y, x, fill)


class _Span(NamedTuple):
    chunk: int
    start: int
    stop: int


class Pool:
    """Chunks of addresses, for which the system gives memory only where they get used."""

    def __init__(self, chunk_bytes: int) -> None:
        self.chunk_bytes = chunk_bytes
        self.chunks: list[np.ndarray] = []

    def chunk(self, index: int, least: int) -> np.ndarray:
        """One that exists, or else the next, with room for `least` bytes."""
        if index == len(self.chunks):
            whole = np.empty(round_up(max(least, self.chunk_bytes), 256) + 256, np.uint8)
            self.chunks.append(whole[-whole.ctypes.data % 256 :][: len(whole) - 256])
        return self.chunks[index]


class Scratch(Allocator):
    """One stage's arrays. They hold anything at its start, but `steps` restore planes' margins.

    Those of the same pool lie over each other.
    """

    def __init__(self, backend: CpuBackend, pool: Pool) -> None:
        self.backend, self.pool = backend, pool
        self.steps: list[Step] = []
        self._free: list[_Span] = []  # in order
        self._taken: dict[int, _Span] = {}  # by the arrays' addresses
        self._chunks = 0  # that it has met

    def dense(self, shape: Sequence[int], fill: float = 0, dtype: Any = np.float32) -> Any:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        span = self._take(round_up(size, 256) + 2 * SLACK)
        # An array of its own, which is what the checks of bounds hold its views to.
        own = np.frombuffer(self.pool.chunks[span.chunk][span.start : span.stop].data, np.uint8)
        array = own[SLACK : SLACK + size].view(dtype).reshape(shape)
        self._taken[array.ctypes.data] = span
        return array

    def plane(
        self, shape: Shape, fill: float = 0, dtype: Any = np.float32, reach: int = 0
    ) -> Plane:
        size, inside = with_margin(shape, reach)
        whole, corner = self.dense(size, dtype=dtype), (inside[0].start, inside[1].start)
        arguments = whole, corner, tuple(shape), float(fill)
        self.steps.append(self.backend.bind_jobs(paint_margin, -(-size[0] // _ROWS), *arguments))
        return whole[inside]

    def release(self, array: Any) -> None:
        spans, self._free = sorted([*self._free, self._taken.pop(array.ctypes.data)]), []
        for span in spans:
            if self._free and (self._free[-1].chunk, self._free[-1].stop) == span[:2]:
                span = self._free.pop()._replace(stop=span.stop)
            self._free.append(span)

    def _take(self, size: int) -> _Span:
        """The first room that there is."""
        for index, span in enumerate(self._free):
            if span.start + size <= span.stop:
                self._free[index] = span._replace(start=span.start + size)
                return span._replace(stop=span.start + size)
        self._free.append(_Span(self._chunks, 0, len(self.pool.chunk(self._chunks, size))))
        self._chunks += 1
        return self._take(size)
