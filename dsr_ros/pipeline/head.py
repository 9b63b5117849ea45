"""From the progressive network's output to depth. `Progressive.depth` is the reference.

For each 2x2 pixels the network gives a residual each, a pull each towards nearer or farther
readings, and a shared logit for each of the eight cells around. A pixel is a softmax blend of
its 3x3 readings plus the residual; where the readings lie on a plane, it is that plane.
A missing reading is taken to lie on the own cell's plane.
"""

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.common import LOG2E, locate, locate_row, otherwise, weight
from dsr_ros.compute.lanes import Plane, Vec, load_cells, maximum, splat, store, where
from dsr_ros.geometry.readings import Surface
from dsr_ros.models.progressive import FLAT, PULL, QUIET, RESIDUAL, SHARE
from dsr_ros.pipeline.features import spline


@kernel
def own_value(tensor: Plane, y: int, x: int, channel: int, rows: int) -> Vec:
    """A pixel's share of four channels, as a pixel shuffle deals them."""
    hx, offset, u = locate(x, 2)
    row = (channel + 2 * (y % 2)) * rows + y // 2
    left = load_cells(tensor, row, hx, offset)
    return where(u < 0, left, load_cells(tensor, row + rows, hx, offset))


@kernel
def shared_logit(tensor: Plane, y: int, x: int, dy: int, dx: int, rows: int) -> Vec:
    hx, offset, _ = locate(x, 2)
    cell = 3 * dy + dx + 4
    channel = 8 + cell if cell < 4 else 7 + cell
    value = load_cells(tensor, channel * rows + y // 2, hx, offset)
    return value * (0.0 if cell == 4 else SHARE * LOG2E)


@kernel
def blend(
    y: int, x: int, tensor: Plane, rows: int, surface: Surface, scale: int, result: Plane
) -> None:
    cy, v = locate_row(y, scale)
    cx, offset, u = locate(x, scale)
    centre = load_cells(surface.depth, cy, cx, offset)
    size = load_cells(surface.span, cy, cx, offset)
    pull = own_value(tensor, y, x, 4, rows) * (PULL * LOG2E) / (size + QUIET)
    across = load_cells(surface.slope_x, cy, cx, offset)
    down = load_cells(surface.slope_y, cy, cx, offset)
    peak = total = mix = splat(0)
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            rise = load_cells(surface.depth, cy + dy, cx + dx, offset) - centre
            rise = otherwise(rise, across * dx + down * dy)
            peak = maximum(shared_logit(tensor, y, x, dy, dx, rows) + pull * rise, peak)
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            rise = load_cells(surface.depth, cy + dy, cx + dx, offset) - centre
            rise = otherwise(rise, across * dx + down * dy)
            logit = shared_logit(tensor, y, x, dy, dx, rows) + pull * rise
            w = weight(logit - peak) * spline(splat(v), dy) * spline(u, dx)
            total += w
            mix += w * rise
    residual = own_value(tensor, y, x, 0, rows) * size * RESIDUAL
    plane = across * u + down * v
    curved = load_cells(surface.plane_residual, cy, cx, offset)
    detail = curved / (curved + FLAT) * (mix / total + residual - plane)
    store(result, y, x, centre + (plane + detail))
