"""The weighted sums of the CPU's convolutions. Here a `Vec` holds channels of one pixel."""

from typing import NamedTuple

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.cpu_lanes import in_register, on_stack, put
from dsr_ros.compute.lanes import Plane, Vec, load, load_one, maximum, splat, unrolled
from dsr_ros.compute.quads import BLOCK, PIXELS, VALUES, WHOLE, holds
from dsr_ros.compute.simd import LANES

VECTORS = BLOCK // LANES
REGISTERS = 24 if LANES == 16 else 12  # that hold sums
_SUMS = REGISTERS * LANES


def blocks_at_once(blocks: int) -> int:
    """Of a layer's outputs. The more there are, the more each input is used once it is loaded."""
    return max(n for n in (1, 2, 3) if blocks % n == 0) if VECTORS == 1 else 1


class Filters(NamedTuple):
    weights: Plane  # in each row, for some blocks of outputs: the bias, and then each term's weight
    taps: Plane  # one row: how many elements from a pixel each of its terms is


class Pixels(NamedTuple):
    """Where up to 16 pixels are in a row of elements: in four groups of 2x2."""

    source: Plane
    corners: tuple[int, int, int, int]
    across: int
    down: int


class Ending(NamedTuple):
    """What becomes of the weighted sums: `result = max(least, sums + addend)`."""

    result: Plane
    addend: Plane  # its rows are all the same zeros, if there is none
    least: float


@kernel
def in_order(source: Plane, at: int) -> Pixels:
    """Blocks that follow each other."""
    corners = at, at + 4 * BLOCK, at + 8 * BLOCK, at + 12 * BLOCK
    return Pixels(source, corners, BLOCK, 2 * BLOCK)


@kernel
def multiply(
    pixels: Pixels,
    first: int,
    count: int,
    filters: Filters,
    row: int,
    blocks: int,
    out: Plane,
    to: int,
    spacing: int,
) -> None:
    """Some pixels' sums by one row of the weights. In `out`, their blocks lie `spacing` apart.

    `count`, `blocks` and the pixels' `across` must be constants, for the sums to be in registers.
    """
    sums, vectors = on_stack(_SUMS), blocks * VECTORS
    for each in unrolled(range(count * vectors)):
        put(sums, 0, each * LANES, load(filters.weights, row, each % vectors * LANES))
    for term in range(filters.taps.shape[1]):
        tap, value = filters.taps[0, term], splat(0)
        for each in unrolled(range(count * vectors)):
            pixel = each // vectors
            at = pixels.corners[first // 4 + pixel // 4] + pixel // 2 % 2 * pixels.down
            if each % vectors == 0:
                value = load_one(pixels.source, 0, at + pixel % 2 * pixels.across + tap)
                value = in_register(value) if vectors > 1 else value
            weight = load(filters.weights, row, ((term + 1) * vectors + each % vectors) * LANES)
            put(sums, 0, each * LANES, load(sums, 0, each * LANES) + value * weight)
    for each in unrolled(range(count * vectors)):
        pixel, vector = first + each // vectors, each % vectors
        place = vector // VECTORS * spacing + pixel * BLOCK + vector % VECTORS * LANES
        put(out, 0, to + place, load(sums, 0, each * LANES))


@kernel
def finish(ending: Ending, index: int, at: int, sums: Vec) -> None:
    """Write one vector of a quad."""
    put(ending.result, index, at, maximum(ending.least, sums + load(ending.addend, index, at)))


@kernel
def mask(tensor: Plane, index: int, pixels: int) -> None:
    """Zero the pixels of a quad that are not active."""
    if pixels != WHOLE:
        for pixel in range(PIXELS):
            if not holds(pixels, pixel):
                for at in range(pixel * BLOCK, tensor.shape[1], VALUES):
                    for lane in range(0, BLOCK, LANES):
                        put(tensor, index, at + lane, 0)
