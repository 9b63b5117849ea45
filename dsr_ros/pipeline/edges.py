"""Find the cells at depth edges, and the tiles of output pixels that hold them.

Everywhere else, a cell's 3x3 readings lie close to a plane, and 1/z is interpolated.
"""

from typing import NamedTuple

from dsr_ros.compute.backend import TILE, Backend, kernel, tile_shape
from dsr_ros.compute.common import NAN, fill, locate, locate_row, otherwise, own_cell
from dsr_ros.compute.lanes import (
    Mask,
    Plane,
    Vec,
    anywhere,
    columns,
    floor,
    gather,
    known,
    load,
    load_cells,
    maximum,
    scatter_min,
    splat,
    store,
    where,
)
from dsr_ros.compute.memory import Shape, Step

EDGE = 0.01  # a cell is at an edge if a neighbour leaves its plane by this share of the range


class Marks(NamedTuple):
    """For each tile: 1 once a cell has marked it, and NaN before."""

    edges: Plane
    outlines: Plane


class Quadrics(NamedTuple):
    """For each cell, the terms of a quadric in 1/z, in cells from its centre."""

    inverse: Plane
    across: Plane
    down: Plane
    across_squared: Plane
    down_squared: Plane
    edge: Plane  # at a depth edge, by how many per cent a neighbour leaves the plane; else NaN


class Tiles(NamedTuple):
    """1 or 0 for each tile of output pixels."""

    edges: Plane  # it holds a depth edge
    outlines: Plane  # it holds the outline of a hole
    beside_edges: Plane  # it or a tile beside it holds an edge
    color: Plane  # that, or it holds an outline


@kernel
def derivatives(inverse: Plane, y: int, x: int, dy: int, dx: int) -> tuple[Vec, Vec]:
    """The slope and half the curvature along an axis. Beside a hole, the plane goes on."""
    centre = load(inverse, y, x)
    back = centre - load(inverse, y - dy, x - dx)
    ahead = load(inverse, y + dy, x + dx) - centre
    slope = 0.5 * (back + ahead)
    if anywhere(known(centre) & ~known(slope)):
        further_ahead = load(inverse, y + 2 * dy, x + 2 * dx) - centre - ahead
        further_back = centre - load(inverse, y - 2 * dy, x - 2 * dx) - back
        near = otherwise(ahead, back)
        far = where(known(ahead), further_ahead, further_back)
        slope = otherwise(slope, where(abs(near - far) < EDGE * centre, near, 0))
    return slope, otherwise(0.5 * (ahead - back), 0)


@kernel
def mark(marks: Plane, row: int, column: Vec, cells: Mask) -> None:
    """The tile of an output pixel, for each of the cells."""
    tile_row = splat(row // TILE)
    tile = where(cells, floor(column * (1 / TILE)), 0)
    scatter_min(marks, tile_row, tile, splat(1), cells & ~known(gather(marks, tile_row, tile)))


@kernel
def fit(y: int, x: int, quadrics: Quadrics, scale: int, width: int, marks: Marks) -> None:
    inverse = quadrics.inverse
    centre = load(inverse, y, x)
    across, across_squared = derivatives(inverse, y, x, 0, 1)
    down, down_squared = derivatives(inverse, y, x, 1, 0)
    worst = total = splat(0)
    beside_reading = known(centre)
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            near = load(inverse, y + dy, x + dx)
            worst = maximum(abs(near - centre - across * dx - down * dy), worst)
            total += near
            beside_reading = beside_reading | known(near)
    inside = columns(x) < width
    edge = worst > EDGE * centre
    store(quadrics.across, y, x, across)
    store(quadrics.down, y, x, down)
    store(quadrics.across_squared, y, x, across_squared)
    store(quadrics.down_squared, y, x, down_squared)
    store(quadrics.edge, y, x, where(edge, 100 * worst / centre, NAN))
    column = columns(x) * scale
    if anywhere(edge):
        mark(marks.edges, y * scale, column, edge)
    outline = inside & beside_reading & ~known(total)
    if scale > 1 and anywhere(outline):
        mark(marks.outlines, y * scale, column, outline)


@kernel
def collect(y: int, x: int, marks: Marks, tiles: Tiles) -> None:
    outline = otherwise(load(marks.outlines, y, x), 0)
    beside = splat(0)
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            beside = maximum(load(marks.edges, y + dy, x + dx), beside)
    store(tiles.edges, y, x, otherwise(load(marks.edges, y, x), 0))
    store(tiles.outlines, y, x, outline)
    store(tiles.beside_edges, y, x, beside)
    store(tiles.color, y, x, maximum(beside, outline))


@kernel
def interpolate(quadrics: Quadrics, y: int, x: int, scale: int) -> Vec:
    """An output pixel's 1/z. It is exact on planes, and keeps a ridge's height."""
    row, v = locate_row(y, scale)
    first, offset, u = locate(x, scale)
    across = load_cells(quadrics.across, row, first, offset)
    across += load_cells(quadrics.across_squared, row, first, offset) * u
    down = load_cells(quadrics.down, row, first, offset)
    down += load_cells(quadrics.down_squared, row, first, offset) * v
    return load_cells(quadrics.inverse, row, first, offset) + across * u + down * v


@kernel
def at_edge(quadrics: Quadrics, y: int, x: int, scale: int) -> Mask:
    return known(own_cell(quadrics.edge, y, x, scale))


class Edges:
    def __init__(self, backend: Backend, inverse: Plane, scale: int, pixels: Shape) -> None:
        bind, cells, grid = backend.bind, inverse.shape, tile_shape(pixels)
        self.quadrics = Quadrics(inverse, *(backend.plane(cells) for _ in Quadrics._fields[1:]))
        self.tiles = Tiles(*(backend.plane(grid) for _ in Tiles._fields))
        marks = Marks(*(backend.plane(grid, NAN) for _ in Marks._fields))
        self.steps: list[Step] = [
            *(bind(fill, grid, plane, NAN) for plane in marks),
            bind(fit, cells, self.quadrics, scale, cells[1], marks),
            bind(collect, grid, marks, self.tiles),
        ]
