"""How the CPU's convolutions lay out a tensor, and the kernels that change its layout.

A blocked tensor is a plane with `BLOCK` channels side by side for each pixel, and those blocks one
under the other, each `rows` high, in a margin of zeros. A planar tensor has one channel to a block.
"""

import math
from typing import NamedTuple

import numpy as np

from dsr_ros.compute.backend import Backend, kernel, round_up
from dsr_ros.compute.cpu_lanes import prefetch, put, scratch, transpose
from dsr_ros.compute.lanes import Plane, load, splat, store
from dsr_ros.compute.quads import QUAD, Cover, Quads, any_active, holds, quad_at, share_of
from dsr_ros.compute.simd import LANES

BLOCK = 16
VECTORS = BLOCK // LANES
_SQUARE = LANES * LANES


class Tensor(NamedTuple):
    plane: Plane
    channels: int
    height: int
    width: int
    rows: int

    @classmethod
    def planar(cls, array: np.ndarray) -> "Tensor":
        _, channels, height, width = array.shape
        return cls(array.reshape(-1, width), channels, height, width, height)

    @classmethod
    def blocked(cls, backend: Backend, channels: int, height: int, width: int) -> "Tensor":
        """Zeros, with room for whole quads at a stride of 2."""
        rows, columns = (round_up(side, 2 * QUAD) + 2 for side in (height, width))
        whole = backend.dense((math.ceil(channels / BLOCK) * rows + 1, columns * BLOCK))
        return cls(whole[1:, BLOCK:], channels, height, width, rows)

    @property
    def size(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def block(self) -> int:
        return 1 if self.rows == self.height else BLOCK


@kernel
def pack(y: int, _: int, planar: Tensor, blocked: Tensor, cover: Cover) -> None:
    """One row, as far as the active quads and the pixels around them reach."""
    square = scratch(_SQUARE)
    top = max(y - 1, 0) // QUAD * QUAD
    bottom = (y + 1) // QUAD * QUAD + QUAD
    for x in range(0, planar.width, LANES):
        if not any_active(cover, top, bottom, max(x - QUAD, 0), x + LANES + QUAD):
            continue
        for first in range(0, planar.channels, LANES):
            for i in range(LANES):
                value = splat(0)
                if first + i < planar.channels:
                    value = load(planar.plane, (first + i) * planar.rows + y, x)
                    prefetch(planar.plane, (first + i) * planar.rows + y + 1, x)
                put(square, 0, i * LANES, value)
            transpose(square)
            row = first // BLOCK * blocked.rows + y
            for i in range(LANES):
                if x + i < planar.width:
                    value = load(square, 0, i * LANES)
                    put(blocked.plane, row, (x + i) * BLOCK + first % BLOCK, value)
                    prefetch(blocked.plane, row + 1, (x + i) * BLOCK)


@kernel
def unpack(y: int, _: int, blocked: Tensor, planar: Tensor, cover: Cover) -> None:
    """One row, as far as it is active."""
    square = scratch(_SQUARE)
    for x in range(0, planar.width, LANES):
        if not any_active(cover, y, y + 1, x, x + LANES):
            continue
        for first in range(0, planar.channels, LANES):
            row = first // BLOCK * blocked.rows + y
            for i in range(LANES):
                put(square, 0, i * LANES, load(blocked.plane, row, (x + i) * BLOCK + first % BLOCK))
                prefetch(blocked.plane, row + 1, (x + i) * BLOCK)
            transpose(square)
            for i in range(min(LANES, planar.channels - first)):
                store(planar.plane, (first + i) * planar.rows + y, x, load(square, 0, i * LANES))
                prefetch(planar.plane, (first + i) * planar.rows + y + 1, x)


@kernel
def clear(job: int, jobs: int, tensor: Tensor, quads: Quads) -> None:
    first, last = share_of(quads, job, jobs, 1)
    for index in range(first, last):
        y, x, pixels = quad_at(quads, index)
        for block in range((tensor.channels + BLOCK - 1) // BLOCK):
            for pixel in range(QUAD * QUAD):
                if holds(pixels, pixel):
                    row = block * tensor.rows + y + pixel // QUAD
                    for lane in range(0, BLOCK, LANES):
                        put(tensor.plane, row, (x + pixel % QUAD) * BLOCK + lane, 0)
