"""Arithmetic and small kernels that several stages share."""

import math

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.lanes import (
    Plane,
    Vec,
    anywhere,
    cell_of,
    columns,
    exponent,
    floor,
    known,
    load,
    load_cells,
    maximum,
    minimum,
    power_of_two,
    store,
    where,
)

NAN, INF = math.nan, math.inf
LN2, LOG2E, SQRT2 = math.log(2), 1 / math.log(2), math.sqrt(2)
GENTLE = 3.0  # a step between readings that is no jump


@kernel
def fill(y: int, x: int, plane: Plane, value: float) -> None:
    store(plane, y, x, value)


@kernel
def copy(y: int, x: int, source: Plane, target: Plane) -> None:
    store(target, y, x, load(source, y, x))


@kernel
def otherwise(value: Vec, fallback: Vec) -> Vec:
    return where(known(value), value, fallback)


@kernel
def clamp(value: Vec, low: Vec, high: Vec) -> Vec:
    """NaN stays NaN."""
    return minimum(high, maximum(low, value))


@kernel
def squash(value: Vec, knee: float) -> Vec:
    """Nearly linear up to `knee`, and never past 1 either way."""
    return value / (abs(value) + knee)


@kernel
def log(value: Vec) -> Vec:
    """The natural logarithm of a positive value, to float precision."""
    whole = exponent(value * SQRT2)
    rest = value * power_of_two(-whole)
    t = (rest - 1) / (rest + 1)
    s = t * t
    return whole * LN2 + t * (2 + s * (2.0 / 3 + s * (2.0 / 5 + s * (2.0 / 7))))


@kernel
def exp(value: Vec) -> Vec:
    """To float precision."""
    whole = floor(value * LOG2E + 0.5)
    r = value - whole * LN2
    tail = 1.0 / 6 + r * (1.0 / 24 + r * (1.0 / 120 + r * (1.0 / 720)))
    return power_of_two(whole) * (1 + r * (1 + r * (0.5 + r * tail)))


@kernel
def locate(x: int, scale: int) -> tuple[int, Vec, Vec]:
    """Arguments for `load_cells`, and each pixel's place in its cell, from -0.5 to 0.5."""
    first = cell_of(x, scale)
    place = (columns(x - first * scale) + 0.5) * (1.0 / scale)
    offset = floor(place)
    return first, offset, place - offset - 0.5


@kernel
def locate_row(y: int, scale: int) -> tuple[int, float]:
    """A row's row of cells, and its place in that, from -0.5 to 0.5."""
    row = cell_of(y, scale)
    return row, (y - row * scale + 0.5) * (1.0 / scale) - 0.5


@kernel
def own_cell(cells: Plane, y: int, x: int, scale: int) -> Vec:
    """For each output pixel, the value of the cell that it lies in."""
    first, offset, _ = locate(x, scale)
    return load_cells(cells, cell_of(y, scale), first, offset)


@kernel
def extremes(depth: Plane, y: int, x: int) -> tuple[Vec, Vec]:
    """The least and greatest of the 3x3 readings; infinite where there are none."""
    low = minimum(load(depth, y, x), INF)
    high = maximum(load(depth, y, x), -INF)
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            low = minimum(load(depth, y + dy, x + dx), low)
            high = maximum(load(depth, y + dy, x + dx), high)
    return low, high


@kernel
def rises(plane: Plane, y: int, x: int, dy: int, dx: int) -> tuple[Vec, Vec]:
    """The step from the pixel before, and that to the one after. Beside a hole, the step one
    further along the other side stands in."""
    centre = load(plane, y, x)
    before = load(plane, y - dy, x - dx)
    after = load(plane, y + dy, x + dx)
    back = otherwise(centre - before, load(plane, y + 2 * dy, x + 2 * dx) - after)
    return back, otherwise(after - centre, before - load(plane, y - 2 * dy, x - 2 * dx))


@kernel
def slope(depth: Plane, y: int, x: int, dy: int, dx: int) -> Vec:
    """The surface's rise per pixel along one axis: the gentler side's, so never a jump's."""
    centre = load(depth, y, x)
    back, ahead = rises(depth, y, x, dy, dx)
    if anywhere(known(centre) & ~known(back * ahead)):  # too few readings: ask the lines beside
        for side in range(2):
            row = y + (2 * side - 1) * dx
            column = x + (2 * side - 1) * dy
            middle = load(depth, row, column)
            rise = load(depth, row + dy, column + dx) - middle
            rise = otherwise(rise, middle - load(depth, row - dy, column - dx))
            rise = where(known(centre) & (abs(rise) < GENTLE), rise, NAN)
            back = otherwise(back, rise)
            ahead = otherwise(ahead, rise)
    return where(back * ahead > 0, where(abs(back) < abs(ahead), back, ahead), 0)
