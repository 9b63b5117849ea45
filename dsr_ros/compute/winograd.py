"""3x3 convolutions by Winograd's F(4x4, 3x3), after Lavin and Gray (2016).

Pixels and filters are taken for polynomials, and multiplied at 6x6 points. So a quad of 4x4 results
takes 36 products for each pair of channels, in place of 144.
"""

from functools import cache
from typing import Any

import numpy as np

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.cpu_lanes import on_stack, prefetch, put
from dsr_ros.compute.lanes import Plane, Vec, load
from dsr_ros.compute.products import (
    REGISTERS,
    VECTORS,
    Ending,
    Filters,
    finish,
    in_order,
    mask,
    multiply,
)
from dsr_ros.compute.quads import BLOCK, QUAD, VALUES, Quads, member, pixel_at, share_of, start_of
from dsr_ros.compute.simd import LANES

POINTS = 36
WIDEST = 1024  # the most input channels: their values at every point are on the stack
_HALF, _LINE = POINTS * LANES, 6 * LANES

# At 0, 1, -1, 2, -2 and infinity.
_AT_POINTS = (
    np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
)
_EVERY_PIXEL = 7  # the point (1, 1), whose product goes to all of a quad alike

Six = tuple[Vec, Vec, Vec, Vec, Vec, Vec]


def group_for(blocks: int) -> int:
    """How many quads have their sums in registers together."""
    return min(REGISTERS // (blocks * VECTORS), 12)


def transformed(weights: np.ndarray, bias: np.ndarray, blocks: int) -> tuple[np.ndarray, ...]:
    """Weights, (rows, outputs, inputs, 3, 3), and biases as `Filters` have them for each point."""
    points = np.einsum("py,boiyx,qx->bpqio", _AT_POINTS, weights, _AT_POINTS, optimize=True)
    biases = bias[:, None] * (np.arange(POINTS) == _EVERY_PIXEL)[:, None]
    rows = len(weights) * POINTS
    block, lane = np.divmod(np.arange(weights.shape[2]), BLOCK)
    taps = block * POINTS * group_for(blocks) * BLOCK + lane
    return np.hstack([biases.reshape(rows, -1), points.reshape(rows, -1)]), taps


@kernel
def line_of(source: Plane, at: int, step: int) -> Six:
    return (
        load(source, 0, at),
        load(source, 0, at + step),
        load(source, 0, at + 2 * step),
        load(source, 0, at + 3 * step),
        load(source, 0, at + 4 * step),
        load(source, 0, at + 5 * step),
    )


@kernel
def to_points(pixels: Six, out: Plane, at: int, step: int) -> None:
    """From six pixels in a line to six points."""
    a, b, c, d, e, f = pixels
    put(out, 0, at, 4 * (a - c) + (e - c))
    put(out, 0, at + step, (e - 4 * c) + (d - 4 * b))
    put(out, 0, at + 2 * step, (e - 4 * c) - (d - 4 * b))
    put(out, 0, at + 3 * step, (e - c) + 2 * (d - b))
    put(out, 0, at + 4 * step, (e - c) - 2 * (d - b))
    put(out, 0, at + 5 * step, (f - d) - 4 * (d - b))


@kernel
def from_points(products: Six) -> tuple[Vec, Vec, Vec, Vec]:
    """From six products in a line to four pixels."""
    a, b, c, d, e, f = products
    return (
        a + (b + c) + (d + e),
        (b - c) + 2 * (d - e),
        (b + c) + 4 * (d + e),
        (b - c) + 8 * (d - e) + f,
    )


@kernel
def read_column(source: Plane, quads: Quads, y: int, x: int, column: int, channel: int) -> Six:
    """A column of a quad, with the pixels above and below it."""
    above = start_of(source, quads, y - 1, x) + channel
    own = start_of(source, quads, y, x) + channel
    below = start_of(source, quads, y + 1, x) + channel
    return (
        load(source, 0, above + pixel_at(3, column) * BLOCK),
        load(source, 0, own + pixel_at(0, column) * BLOCK),
        load(source, 0, own + pixel_at(1, column) * BLOCK),
        load(source, 0, own + pixel_at(2, column) * BLOCK),
        load(source, 0, own + pixel_at(3, column) * BLOCK),
        load(source, 0, below + pixel_at(0, column) * BLOCK),
    )


@kernel
def read_quad(source: Plane, quads: Quads, index: int, spectra: Plane, at: int, run: int) -> None:
    half = on_stack(_HALF)
    y, x, _ = member(quads, index)
    for block in range(source.shape[1] // VALUES):
        for lane in range(0, BLOCK, LANES):
            channel = block * VALUES + lane
            to_points(read_column(source, quads, y, x - 1, 3, channel), half, 0, _LINE)
            for column in range(QUAD):
                pixels = read_column(source, quads, y, x, column, channel)
                to_points(pixels, half, (column + 1) * LANES, _LINE)
            to_points(read_column(source, quads, y, x + 1, 0, channel), half, 5 * LANES, _LINE)
            for i in range(6):
                to = at + (block * POINTS + 6 * i) * run + lane
                to_points(line_of(half, i * _LINE, LANES), spectra, to, run)


@kernel
def write_block(products: Plane, at: int, run: int, ending: Ending, index: int, to: int) -> None:
    half = on_stack(_HALF)
    for lane in range(0, BLOCK, LANES):
        for i in range(6):
            pixels = from_points(line_of(products, at + lane + i * run, 6 * run))
            for row in range(QUAD):
                put(half, 0, row * _LINE + i * LANES, pixels[row])
        for row in range(QUAD):
            pixels = from_points(line_of(half, row * _LINE, LANES))
            for column in range(QUAD):
                finish(ending, index, to + pixel_at(row, column) * BLOCK + lane, pixels[column])


@kernel
def fetch_part(
    source: Plane, quads: Quads, ending: Ending, index: int, group: int, part: int, parts: int
) -> None:
    """Of a quad's result, and of the source that the next group will be the first to read."""
    y, x, _ = member(quads, min(index + group, quads.count[0, 0] - 1))
    below = start_of(source, quads, y + 1, x)
    for at in range(part * BLOCK, source.shape[1], parts * BLOCK):
        prefetch(source, 0, below + at)
        prefetch(ending.result, index, at)


@cache
def convolving(blocks: int, room: int) -> Any:
    """The kernel, with a padding of 1, that sums `blocks` at once from up to `room` of inputs."""
    group = group_for(blocks)
    run = group * BLOCK  # one block of a group of quads, at one point
    spacing = POINTS * run
    parts = POINTS // group  # of each quad, that are fetched between the products
    size = (room + blocks) * spacing

    @kernel
    def convolve(
        job: int, jobs: int, quads: Quads, source: Plane, filters: Filters, ending: Ending
    ) -> None:
        spectra, rows = on_stack(size), len(filters.weights) // POINTS
        products = room * spacing if rows > 1 else 0  # in place if they can be, to stay in cache
        start, stop = share_of(quads, job, jobs, group)
        for first in range(start, stop, group):
            for i in range(group):
                read_quad(source, quads, min(first + i, stop - 1), spectra, i * BLOCK, run)
            for row in range(rows):
                for point in range(POINTS):
                    fetch_part(
                        source, quads, ending, first + point // parts, group, point % parts, parts
                    )
                    at, weights = point * run, row * POINTS + point
                    pixels, to = in_order(spectra, at), products + at
                    multiply(pixels, 0, group, filters, weights, blocks, spectra, to, spacing)
                for index in range(first, min(first + group, stop)):
                    for block in range(blocks):
                        at = products + block * spacing + (index - first) * BLOCK
                        write_block(
                            spectra, at, run, ending, index, (row * blocks + block) * VALUES
                        )
            for index in range(first, min(first + group, stop)):
                mask(ending.result, index, member(quads, index)[2])

    return convolve
