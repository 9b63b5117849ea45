"""3x3 convolutions by Winograd's F(4x4, 3x3), after Lavin and Gray (2016).

Pixels and filters are taken for polynomials, and multiplied at 6x6 points. So a tile of 4x4 results
takes 36 products for each pair of channels, in place of 144.
"""

import numpy as np

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.convolution import (
    BLOCK,
    GROUP,
    RUN,
    VECTORS,
    Ending,
    Filters,
    Tensor,
    finish,
    multiply,
)
from dsr_ros.compute.lanes import Plane, load, put, scratch
from dsr_ros.compute.simd import LANES

TILE, POINTS = 4, 36
JOB = 24  # tiles
WIDEST = 128  # the most input channels
SQUARE, LINE = POINTS * BLOCK, 6 * LANES
PRODUCTS = POINTS * RUN  # one block of a group of tiles, at every point
SPECTRA = PRODUCTS * WIDEST // BLOCK

# At 0, 1, -1, 2, -2 and infinity.
_AT_POINTS = (
    np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
)


def transformed(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(blocks, BLOCK, inputs, 3, 3) weights as a row for each block and point, and their taps."""
    points = np.einsum("py,boiyx,qx->bpqio", _AT_POINTS, weights, _AT_POINTS, optimize=True)
    block, lane = np.divmod(np.arange(weights.shape[2]), BLOCK)
    return points.reshape(len(weights) * POINTS, -1), block * PRODUCTS + lane


@kernel
def to_points(
    source: Plane, y: int, x: int, dy: int, dx: int, out: Plane, at: int, step: int
) -> None:
    """From six pixels in a line to six points."""
    a = load(source, y, x)
    b = load(source, y + dy, x + dx)
    c = load(source, y + 2 * dy, x + 2 * dx)
    d = load(source, y + 3 * dy, x + 3 * dx)
    e = load(source, y + 4 * dy, x + 4 * dx)
    f = load(source, y + 5 * dy, x + 5 * dx)
    put(out, 0, at, 4 * (a - c) + (e - c))
    put(out, 0, at + step, (e - 4 * c) + (d - 4 * b))
    put(out, 0, at + 2 * step, (e - 4 * c) - (d - 4 * b))
    put(out, 0, at + 3 * step, (e - c) + 2 * (d - b))
    put(out, 0, at + 4 * step, (e - c) - 2 * (d - b))
    put(out, 0, at + 5 * step, (f - d) - 4 * (d - b))


@kernel
def from_points(source: Plane, x: int, dx: int, out: Plane, at: int, step: int) -> None:
    """From six products in a line to four pixels."""
    b = load(source, 0, x + dx)
    c = load(source, 0, x + 2 * dx)
    d = load(source, 0, x + 3 * dx)
    e = load(source, 0, x + 4 * dx)
    put(out, 0, at, load(source, 0, x) + (b + c) + (d + e))
    put(out, 0, at + step, (b - c) + 2 * (d - e))
    put(out, 0, at + 2 * step, (b + c) + 4 * (d + e))
    put(out, 0, at + 3 * step, (b - c) + 8 * (d - e) + load(source, 0, x + 5 * dx))


@kernel
def read_tile(source: Plane, y: int, x: int, spectra: Plane, at: int) -> None:
    half = scratch(SQUARE)
    for i in range(6):
        to_points(source, y - 1, x + (i - 1) * BLOCK, 1, 0, half, i * LANES, LINE)
    for i in range(6):
        to_points(half, 0, i * LINE, 0, LANES, spectra, at + 6 * i * RUN, RUN)


@kernel
def restore_tile(products: Plane, at: int, tile: Plane) -> None:
    half = scratch(SQUARE)
    for vector in range(VECTORS):
        for i in range(6):
            from_points(products, at + vector * LANES + i * RUN, 6 * RUN, half, i * LANES, LINE)
        for i in range(TILE):
            from_points(half, i * LINE, LANES, tile, i * TILE * BLOCK + vector * LANES, BLOCK)


@kernel
def convolve(job: int, source: Plane, filters: Filters, ending: Ending, tensor: Tensor) -> None:
    """`JOB` tiles, in reading order, of a convolution with a padding of 1."""
    result, channels, height, width, rows = tensor
    _weights, _taps, inputs = filters
    spectra = scratch(SPECTRA)
    products = scratch(PRODUCTS)
    tile = scratch(SQUARE)
    across = (width + TILE - 1) // TILE
    total = across * ((height + TILE - 1) // TILE)
    for group in range((min(JOB, total - job * JOB) + GROUP - 1) // GROUP):
        first = job * JOB + group * GROUP
        for member in range(GROUP):
            index = min(first + member, total - 1)
            y = index // across * TILE
            x = index % across * TILE
            for vector in range((inputs + LANES - 1) // LANES):
                block = vector // VECTORS
                lane = vector % VECTORS * LANES
                at = block * PRODUCTS + member * BLOCK + lane
                read_tile(source, block * rows + y, x * BLOCK + lane, spectra, at)
        for block in range((channels + BLOCK - 1) // BLOCK):
            for point in range(POINTS):
                at = point * RUN
                multiply(spectra, 0, at, BLOCK, filters, block * POINTS + point, products, at)
            for member in range(min(GROUP, total - first)):
                y = (first + member) // across * TILE
                x = (first + member) % across * TILE
                restore_tile(products, member * BLOCK, tile)
                for dy in range(min(TILE, height - y)):
                    for dx in range(min(TILE, width - x)):
                        at = (dy * TILE + dx) * BLOCK
                        finish(tile, at, ending, block, result, block * rows + y + dy, x + dx)
