"""From the progressive network's output to depth. `Progressive.depth` is the reference.

For each 2x2 pixels the network gives a residual each, a pull each towards nearer or farther
readings, and a shared logit for each of the eight cells around. A pixel is a softmax blend of
its 3x3 readings plus the residual; where the readings lie on a plane, it is that plane.
A missing reading is taken to lie on the own cell's plane.
"""

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.channels import load_halved
from dsr_ros.compute.common import LOG2E, locate, locate_row, otherwise, own_cell
from dsr_ros.compute.lanes import (
    Plane,
    Vec,
    anywhere,
    known,
    load_cells,
    maximum,
    splat,
    store,
    unrolled,
    weight,
    where,
)
from dsr_ros.geometry.readings import Surface
from dsr_ros.models.progressive import FLAT, PULL, QUIET, RESIDUAL, SHARE
from dsr_ros.pipeline.features import spline


@kernel
def own_value(tensor: Plane, y: int, x: int, channel: int) -> Vec:
    """A pixel's share of four channels, as a pixel shuffle deals them."""
    _, _, u = locate(x, 2)
    left = channel + 2 * (y % 2)
    return where(u < 0, load_halved(tensor, y, x, left), load_halved(tensor, y, x, left + 1))


@kernel
def shared_logit(tensor: Plane, y: int, x: int, cell: int) -> Vec:
    """For one of the 3x3 cells, in reading order."""
    if cell == 4:
        return splat(0)
    return load_halved(tensor, y, x, 8 + cell if cell < 4 else 7 + cell) * (SHARE * LOG2E)


@kernel
def rise_to(surface: Surface, row: int, first: int, offset: Vec, dy: int, dx: int) -> Vec:
    rise = load_cells(surface.depth, row + dy, first + dx, offset)
    rise -= load_cells(surface.depth, row, first, offset)
    on_plane = load_cells(surface.slope_x, row, first, offset) * dx
    return otherwise(rise, on_plane + load_cells(surface.slope_y, row, first, offset) * dy)


@kernel
def blend(
    y: int, x: int, tensor: Plane, surface: Surface, detail: Plane, scale: int, result: Plane
) -> None:
    if not anywhere(known(own_cell(detail, y, x, scale))):
        return
    cy, v = locate_row(y, scale)
    cx, offset, u = locate(x, scale)
    centre = load_cells(surface.depth, cy, cx, offset)
    size = load_cells(surface.span, cy, cx, offset)
    pull = own_value(tensor, y, x, 4) * (PULL * LOG2E) / (size + QUIET)
    across = load_cells(surface.slope_x, cy, cx, offset)
    down = load_cells(surface.slope_y, cy, cx, offset)
    peak = total = mix = splat(0)
    for cell in unrolled(range(9)):
        rise = rise_to(surface, cy, cx, offset, cell // 3 - 1, cell % 3 - 1)
        peak = maximum(shared_logit(tensor, y, x, cell) + pull * rise, peak)
    for cell in unrolled(range(9)):
        rise = rise_to(surface, cy, cx, offset, cell // 3 - 1, cell % 3 - 1)
        w = weight(shared_logit(tensor, y, x, cell) + pull * rise - peak)
        w *= spline(splat(v), cell // 3 - 1) * spline(u, cell % 3 - 1)
        total += w
        mix += w * rise
    residual = own_value(tensor, y, x, 0) * size * RESIDUAL
    plane = across * u + down * v
    curved = load_cells(surface.plane_residual, cy, cx, offset)
    relief = curved / (curved + FLAT) * (mix / total + residual - plane)
    store(result, y, x, centre + (plane + relief))
