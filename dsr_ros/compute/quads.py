"""Lists of the squares of 4x4 pixels that a convolution is to compute.

A list is an int32 plane. Its first row holds its length. Each further row holds a quad's top, its
left, and a bit for each of its pixels that counts, in reading order.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from dsr_ros.compute.backend import Shape, kernel
from dsr_ros.compute.lanes import Plane

QUAD = 4

Quads: TypeAlias = Plane


class Cover(NamedTuple):
    """Which pixels of a tensor are active: those where `tiles[y >> shift, x >> shift] > 0`."""

    tiles: Plane
    shift: int


EVERYWHERE = Cover(np.ones((1, 1), np.float32), shift=31)


def all_quads(shape: Shape) -> Quads:
    y, x = np.mgrid[: shape[0] : QUAD, : shape[1] : QUAD].reshape(2, -1, 1)
    pixel = np.arange(QUAD * QUAD)
    inside = (y + pixel // QUAD < shape[0]) & (x + pixel % QUAD < shape[1])
    rows = np.hstack([y, x, (inside << pixel).sum(1, keepdims=True)])
    return np.vstack([(len(rows), 0, 0), rows]).astype(np.int32)


@kernel
def quad_at(quads: Quads, index: int) -> tuple[int, int, int]:
    return quads[index + 1, 0], quads[index + 1, 1], quads[index + 1, 2]


@kernel
def holds(pixels: int, pixel: int) -> bool:
    return pixels >> pixel & 1 != 0


@kernel
def share_of(quads: Quads, job: int, jobs: int, group: int) -> tuple[int, int]:
    """A job's range of the list, in whole groups."""
    groups = (quads[0, 0] + group - 1) // group
    return groups * job // jobs * group, min(groups * (job + 1) // jobs * group, quads[0, 0])


@kernel
def any_active(cover: Cover, top: int, bottom: int, left: int, right: int) -> bool:
    tiles, shift = cover
    for y in range(top >> shift, min((bottom - 1 >> shift) + 1, tiles.shape[0])):
        for x in range(left >> shift, min((right - 1 >> shift) + 1, tiles.shape[1])):
            if tiles[y, x] > 0:
                return True
    return False


@kernel
def append(quads: Quads, length: int, y: int, x: int, pixels: int) -> int:
    """Add a quad unless it is empty, and return the new length."""
    quads[length + 1, 0], quads[length + 1, 1], quads[length + 1, 2] = y, x, pixels
    return length + (pixels != 0)


@kernel
def select(_: int, __: int, cover: Cover, held: Quads, active: Quads, stale: Quads) -> None:
    """List the active pixels, and those that were active the last time but are no longer.

    `held` lists every quad, with the pixels of the last time.
    """
    tiles, shift = cover
    actives = stales = 0
    for index in range(held[0, 0]):
        y, x, before = quad_at(held, index)
        pixels = (tiles[y >> shift, x >> shift] > 0) * 0xFFFF
        if 1 << shift < QUAD:
            pixels = 0
            for pixel in range(QUAD * QUAD):
                row, column = y + pixel // QUAD >> shift, x + pixel % QUAD >> shift
                if row < tiles.shape[0] and column < tiles.shape[1]:
                    pixels |= (tiles[row, column] > 0) << pixel
        held[index + 1, 2] = pixels
        actives = append(active, actives, y, x, pixels)
        stales = append(stale, stales, y, x, before & ~pixels)
    active[0, 0], stale[0, 0] = actives, stales
