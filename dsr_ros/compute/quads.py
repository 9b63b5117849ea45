"""Lists of the squares of 4x4 pixels that a network computes at one of its sizes.

A tensor holds only those quads, a row of its plane for each, so its memory is read in order however
few they are. A row has `BLOCK` channels side by side for each pixel, and then the next block of
channels. Pixels are in Z order: the 2x2 at the top left first. The first quad of every list has no
pixels, so its row is all zeros, and it stands for every quad that is not listed.
"""

from typing import NamedTuple

import numpy as np

from dsr_ros.compute.backend import TILE, kernel
from dsr_ros.compute.lanes import Plane
from dsr_ros.compute.memory import Shape

QUAD, BLOCK = 4, 16
PIXELS = QUAD * QUAD
VALUES = PIXELS * BLOCK  # in one block of a quad
WHOLE = 2**PIXELS - 1


class Cover(NamedTuple):
    """Which pixels are active: those where `tiles[y >> shift, x >> shift] > 0`."""

    tiles: Plane
    shift: int


EVERYWHERE = Cover(np.ones((1, 1), np.float32), shift=31)


class Quads(NamedTuple):
    """Places are counted in quads. A quad's active pixels are bits."""

    count: Plane  # 1x1
    members: Plane  # for each quad its row, its column and its active pixels
    indices: Plane  # for each place, and a border around them, its quad in `members`
    inside: Plane  # for each place, the pixels that lie in the image

    @classmethod
    def empty(cls, shape: Shape) -> "Quads":
        y, x = np.ogrid[: shape[0] : QUAD, : shape[1] : QUAD]
        inside = np.zeros((y.size, x.size), np.int32)
        for pixel in range(PIXELS):
            down, across = place_of.py_func(pixel)
            inside |= ((y + down < shape[0]) & (x + across < shape[1])) << pixel
        members = np.zeros((inside.size + 2, 3), np.int32)
        return cls(np.ones((1, 1), np.int32), members, np.pad(0 * inside, 1), inside)


@kernel
def place_of(pixel: int) -> tuple[int, int]:
    """A pixel's row and column in its quad."""
    return pixel >> 2 & 2 | pixel >> 1 & 1, pixel >> 1 & 2 | pixel & 1


@kernel
def pixel_at(row: int, column: int) -> int:
    return (row & 2) << 2 | (column & 2) << 1 | (row & 1) << 1 | column & 1


@kernel
def holds(pixels: int, pixel: int) -> bool:
    return pixels >> pixel & 1 != 0


@kernel
def member(quads: Quads, index: int) -> tuple[int, int, int]:
    return quads.members[index, 0], quads.members[index, 1], quads.members[index, 2]


@kernel
def start_of(tensor: Plane, quads: Quads, y: int, x: int) -> int:
    """How many elements into a tensor the quad at a place begins."""
    return quads.indices[y + 1, x + 1] * tensor.shape[1]


@kernel
def share_of(quads: Quads, job: int, jobs: int, group: int) -> tuple[int, int]:
    """A job's range of the list, in whole groups."""
    count = quads.count[0, 0]
    groups = (count + group - 1) // group
    return groups * job // jobs * group, min(groups * (job + 1) // jobs * group, count)


@kernel
def active_pixels(cover: Cover, y: int, x: int) -> int:
    tiles, shift = cover
    if 1 << shift >= QUAD:
        return WHOLE if tiles[y * QUAD >> shift, x * QUAD >> shift] > 0 else 0
    pixels = 0
    for pixel in range(PIXELS):
        down, across = place_of(pixel)
        row = min(y * QUAD + down >> shift, tiles.shape[0] - 1)
        pixels |= (tiles[row, min(x * QUAD + across >> shift, tiles.shape[1] - 1)] > 0) << pixel
    return pixels


@kernel
def append(quads: Quads, count: int, y: int, x: int, pixels: int) -> int:
    """Add a quad unless it has no pixels, and return the new count."""
    quads.indices[y + 1, x + 1] = count if pixels else 0
    quads.members[count, 0], quads.members[count, 1], quads.members[count, 2] = y, x, pixels
    return count + (pixels != 0)


@kernel
def select(_: int, __: int, cover: Cover, quads: Quads) -> None:
    """List the quads that have an active pixel."""
    count = 1
    for y in range(quads.inside.shape[0]):
        for x in range(quads.inside.shape[1]):
            count = append(quads, count, y, x, active_pixels(cover, y, x) & quads.inside[y, x])
    quads.count[0, 0] = count


@kernel
def is_near(tiles: Plane, y: int, x: int, step: int, reach: int) -> bool:
    top, left = (y * QUAD - reach) * step // TILE, (x * QUAD - reach) * step // TILE
    bottom = ((y * QUAD + QUAD + reach) * step - 1) // TILE
    right = ((x * QUAD + QUAD + reach) * step - 1) // TILE
    for row in range(max(top, 0), min(bottom + 1, tiles.shape[0])):
        for column in range(max(left, 0), min(right + 1, tiles.shape[1])):
            if tiles[row, column] > 0:
                return True
    return False


@kernel
def select_near(_: int, __: int, tiles: Plane, step: int, reach: int, quads: Quads) -> None:
    """List the quads within `reach` pixels of an active tile, and one that stands for all others.

    The tiles are those of a grid that is `step` times finer.
    """
    count, others = 1, 0
    for y in range(quads.inside.shape[0]):
        for x in range(quads.inside.shape[1]):
            if quads.inside[y, x] == WHOLE and not is_near(tiles, y, x, step, reach):
                if others:
                    quads.indices[y + 1, x + 1] = others
                    continue
                others = count
            count = append(quads, count, y, x, quads.inside[y, x])
    quads.count[0, 0] = count
