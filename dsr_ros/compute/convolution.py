"""Convolutions for the CPU, a quad at a time. Here a `Vec` holds channels of one pixel."""

from typing import NamedTuple

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.cpu_lanes import prefetch, put, scratch
from dsr_ros.compute.lanes import Plane, load, load_one, maximum
from dsr_ros.compute.quads import QUAD, Quads, holds, quad_at, share_of
from dsr_ros.compute.simd import LANES
from dsr_ros.compute.tensors import BLOCK, VECTORS, Tensor

SUMS = QUAD * QUAD * BLOCK  # one block of a quad
_ROWS = QUAD if VECTORS == 1 else 1  # of a quad, whose sums are in registers together
_PIXELS = _ROWS * QUAD
_AHEAD = 3  # quads from the one computed to the one fetched


class Filters(NamedTuple):
    weights: Plane  # in each row, a block of outputs for each term
    taps: Plane  # one row: how many elements from a pixel each of its terms is


class Ending(NamedTuple):
    """What becomes of the weighted sums: `result = max(least, sums + bias + addend)`."""

    bias: Plane
    addend: Plane
    adds: int  # whether there is an addend
    least: float
    result: Tensor


@kernel
def multiply(
    source: Plane,
    at: int,
    pixels: int,
    across: int,
    down: int,
    filters: Filters,
    row: int,
    out: Plane,
    to: int,
) -> None:
    """A block of weighted sums for each of some pixels, by one row of the weights.

    The pixels lie in rows of `QUAD`, `across` and `down` elements apart.
    """
    sums = scratch(SUMS)
    for vector in range(pixels * VECTORS):
        put(sums, 0, vector * LANES, 0)
    for term in range(filters.taps.shape[1]):
        first = at + filters.taps[0, term]
        for pixel in range(pixels):
            value = load_one(source, 0, first + pixel // QUAD * down + pixel % QUAD * across)
            for vector in range(VECTORS):
                place = pixel * BLOCK + vector * LANES
                weight = load(filters.weights, row, term * BLOCK + vector * LANES)
                put(sums, 0, place, load(sums, 0, place) + value * weight)
    for vector in range(pixels * VECTORS):
        put(out, 0, to + vector * LANES, load(sums, 0, vector * LANES))


@kernel
def finish(sums: Plane, ending: Ending, block: int, y: int, x: int, pixels: int, zoom: int) -> None:
    """Write one block of a quad's pixels, `zoom` apart."""
    for pixel in range(QUAD * QUAD):
        if holds(pixels, pixel):
            row = block * ending.result.rows + y + pixel // QUAD * zoom
            for vector in range(VECTORS):
                lane = vector * LANES
                column = (x + pixel % QUAD * zoom) * BLOCK + lane
                value = load(sums, 0, pixel * BLOCK + lane) + load(ending.bias, block, lane)
                if ending.adds:
                    value += load(ending.addend, row, column)
                put(ending.result.plane, row, column, maximum(ending.least, value))


@kernel
def direct(
    job: int,
    jobs: int,
    quads: Quads,
    source: Plane,
    lines: Plane,
    filters: Filters,
    ending: Ending,
    stride: int,
    spacing: int,
    zoom: int,
) -> None:
    """Any convolution. In `source`, the terms of neighbours in a row lie `spacing` apart.

    `lines` is like `Filters.taps`, with an element of each cache line to fetch ahead for a quad.
    """
    sums = scratch(SUMS)
    down = stride * source.strides[0] // source.itemsize
    first, last = share_of(quads, job, jobs, 1)
    for index in range(first, last):
        y, x, _ = quad_at(quads, min(index + _AHEAD, quads[0, 0] - 1))
        for line in range(lines.shape[1]):
            prefetch(source, 0, y * down + x * spacing + lines[0, line])
        y, x, pixels = quad_at(quads, index)
        for block in range((ending.result.channels + BLOCK - 1) // BLOCK):
            for row in range(0, QUAD, _ROWS):
                at, to = (y + row) * down + x * spacing, row * QUAD * BLOCK
                if spacing == BLOCK:  # a constant saves a register for each pixel
                    multiply(source, at, _PIXELS, BLOCK, down, filters, block, sums, to)
                elif spacing == 2 * BLOCK:
                    multiply(source, at, _PIXELS, 2 * BLOCK, down, filters, block, sums, to)
                elif spacing == 2:
                    multiply(source, at, _PIXELS, 2, down, filters, block, sums, to)
                else:
                    multiply(source, at, _PIXELS, spacing, down, filters, block, sums, to)
            for dy in range(zoom):
                for dx in range(zoom):
                    finish(sums, ending, block, y * zoom + dy, x * zoom + dx, pixels, zoom)
