"""Statistics that vary slowly: sampled in blocks of cells, and kept at the blocks' corners."""

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.common import locate, locate_row
from dsr_ros.compute.lanes import Plane, Vec, columns, load_cells, minimum
from dsr_ros.compute.memory import Shape

BLOCK, SAMPLES = 16, 4  # cells, and samples, along a block's side


def grids(cells: Shape) -> tuple[Shape, Shape]:
    """How many blocks there are, and how many corners."""
    down, across = (-(-side // BLOCK) for side in cells)
    return (down, across), (down + 1, across + 1)


@kernel
def sample_place(y: int, x: int, i: int, j: int, cells: Shape) -> tuple[Vec, Vec]:
    """The row and column of a block's sample. Past the image, it is just in the margin."""
    height, width = cells
    row = minimum(y * BLOCK + i * (BLOCK // SAMPLES) + 1, height)
    return row, minimum(columns(x) * BLOCK + (j * (BLOCK // SAMPLES) + i), width)


@kernel
def between_corners(corners: Plane, y: int, x: int) -> Vec:
    """A cell's value, bilinear between the corners of its block."""
    row, v = locate_row(y, BLOCK)
    first, offset, u = locate(x, BLOCK)
    left = load_cells(corners, row, first, offset)
    left += (load_cells(corners, row + 1, first, offset) - left) * (v + 0.5)
    right = load_cells(corners, row, first + 1, offset)
    right += (load_cells(corners, row + 1, first + 1, offset) - right) * (v + 0.5)
    return left + (right - left) * (u + 0.5)
