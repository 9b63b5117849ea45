"""3x3 convolutions by Winograd's F(4x4, 3x3), after Lavin and Gray (2016).

Pixels and filters are taken for polynomials, and multiplied at 6x6 points. So a quad of 4x4 results
takes 36 products for each pair of channels, in place of 144.
"""

import numpy as np

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.convolution import SUMS, Ending, Filters, finish, multiply
from dsr_ros.compute.cpu_lanes import put, scratch
from dsr_ros.compute.lanes import Plane, load
from dsr_ros.compute.quads import QUAD, Quads, quad_at, share_of
from dsr_ros.compute.simd import LANES
from dsr_ros.compute.tensors import BLOCK, VECTORS, Tensor

POINTS = 36
WIDEST = 128  # the most input channels
GROUP = 12 // VECTORS  # quads whose sums are in registers together
RUN = GROUP * BLOCK
SQUARE, LINE = POINTS * BLOCK, 6 * LANES
PRODUCTS = POINTS * RUN  # one block of a group of quads, at every point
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
def read_quad(source: Plane, y: int, x: int, spectra: Plane, at: int) -> None:
    half = scratch(SQUARE)
    for i in range(6):
        to_points(source, y - 1, x + (i - 1) * BLOCK, 1, 0, half, i * LANES, LINE)
    for i in range(6):
        to_points(half, 0, i * LINE, 0, LANES, spectra, at + 6 * i * RUN, RUN)


@kernel
def restore_quad(products: Plane, at: int, sums: Plane) -> None:
    half = scratch(SQUARE)
    for vector in range(VECTORS):
        for i in range(6):
            from_points(products, at + vector * LANES + i * RUN, 6 * RUN, half, i * LANES, LINE)
        for i in range(QUAD):
            from_points(half, i * LINE, LANES, sums, i * QUAD * BLOCK + vector * LANES, BLOCK)


@kernel
def convolve(
    job: int, jobs: int, quads: Quads, source: Tensor, filters: Filters, ending: Ending
) -> None:
    """A convolution with a padding of 1."""
    spectra = scratch(SPECTRA)
    products = scratch(PRODUCTS)
    sums = scratch(SUMS)
    start, stop = share_of(quads, job, jobs, GROUP)
    for first in range(start, stop, GROUP):
        for member in range(GROUP):
            y, x, _ = quad_at(quads, min(first + member, stop - 1))
            for channel in range(0, source.channels, LANES):
                block, lane = channel // BLOCK, channel % BLOCK
                at = block * PRODUCTS + member * BLOCK + lane
                read_quad(source.plane, block * source.rows + y, x * BLOCK + lane, spectra, at)
        for block in range((ending.result.channels + BLOCK - 1) // BLOCK):
            for point in range(POINTS):
                at, row = point * RUN, block * POINTS + point
                multiply(spectra, at, GROUP, BLOCK, QUAD * BLOCK, filters, row, products, at)
            for member in range(min(GROUP, stop - first)):
                y, x, pixels = quad_at(quads, first + member)
                restore_quad(products, member * BLOCK, sums)
                finish(sums, ending, block, y, x, pixels, 1)
