"""Memory that the CPU's stages take turns in, since each needs most of its own only briefly."""

import math
from collections.abc import Sequence
from typing import Any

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


class Pool:
    """Chunks of addresses, for which the system gives memory only where they get used."""

    def __init__(self, chunk_bytes: int) -> None:
        self.chunk_bytes = chunk_bytes
        self.chunks: list[np.ndarray] = []

    def grow(self, least: int) -> None:
        self.chunks.append(np.empty(max(least, self.chunk_bytes), np.uint8))


class Scratch(Allocator):
    """One stage's arrays. They hold anything at its start, but `steps` restore planes' margins.

    Those of the same pool lie over each other.
    """

    def __init__(self, backend: CpuBackend, pool: Pool) -> None:
        self.backend, self.pool = backend, pool
        self.steps: list[Step] = []
        self.used: dict[int, int] = {}  # bytes of each chunk
        self._released: list[np.ndarray] = []

    def dense(self, shape: Sequence[int], fill: float = 0, dtype: Any = np.float32) -> Any:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        # An array of its own, which is what the checks of bounds hold its views to.
        own = np.frombuffer(self._take(round_up(size, 256) + 2 * SLACK).data, np.uint8)
        return own[SLACK : SLACK + size].view(dtype).reshape(shape)

    def plane(
        self, shape: Shape, fill: float = 0, dtype: Any = np.float32, reach: int = 0
    ) -> Plane:
        size, inside = with_margin(shape, reach)
        whole, corner = self.dense(size, dtype=dtype), (inside[0].start, inside[1].start)
        arguments = whole, corner, tuple(shape), float(fill)
        self.steps.append(self.backend.bind_jobs(paint_margin, -(-size[0] // _ROWS), *arguments))
        return whole[inside]

    def release(self, array: Any) -> None:
        self._released.append(array.reshape(-1).view(np.uint8))

    def _take(self, size: int) -> np.ndarray:
        for index, free in enumerate(self._released):
            if size <= len(free):
                self._released[index] = free[size:]
                return free[:size]
        for index, chunk in enumerate(self.pool.chunks):
            start = self.used.get(index, -chunk.ctypes.data % 256)
            if start + size <= len(chunk):
                self.used[index] = start + size
                return chunk[start : start + size]
        self.pool.grow(size + 256)
        return self._take(size)
