"""Stage: leave no pixel flying between two surfaces.

Each pixel goes to the surface of one of its 3x3 readings, and to their plane if they have one.
A thin near object that has vanished gets the middle of its cells back.
"""

from typing import NamedTuple

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.common import INF, NAN, clamp, locate, locate_row, otherwise, own_cell
from dsr_ros.compute.lanes import (
    Mask,
    Plane,
    Vec,
    anywhere,
    columns,
    gather,
    known,
    load,
    load_cells,
    maximum,
    minimum,
    splat,
    store,
    where,
)
from dsr_ros.compute.memory import Step
from dsr_ros.geometry.readings import Surface
from dsr_ros.pipeline.frame import Frame

JUMP = 3.0  # readings further apart than this, beyond their slope, lie on different surfaces
THICKNESS = 0.1  # of a perfectly smooth surface
ROUGHNESS = 0.7  # a surface is thicker by this many of its mean steps between readings
PLANAR = 0.35  # readings that bend far less than this hold their pixels close to their plane


@kernel
def along(depth: Plane, y: int, x: int, dy: int, dx: int) -> tuple[Vec, Mask]:
    """Over five readings in a line: the slope that lasts, and if the middle is a mixed pixel."""
    centre = load(depth, y, x)
    before = load(depth, y - dy, x - dx) - centre
    after = load(depth, y + dy, x + dx) - centre
    first = load(depth, y - 2 * dy, x - 2 * dx) - centre
    last = load(depth, y + 2 * dy, x + 2 * dx) - centre
    slope = minimum(abs(before), minimum(abs(after), INF))
    slope = minimum(abs(first - before), minimum(abs(last - after), slope))
    steady = (before * after < 0) | (before * (first - before) > 0) | (after * (last - after) > 0)
    slope = where((slope < JUMP) | steady, slope, 0)  # a mesh's wires and gaps make no slope
    mixed = (before * after < 0) & (minimum(abs(before), abs(after)) > JUMP + 3 * slope)
    return slope, mixed


@kernel
def narrow(depth: Plane, y: int, x: int, dy: int, dx: int) -> Mask:
    """Whether a reading stands before both its sides, within two cells along a line."""
    far = load(depth, y, x) + 2 * JUMP
    before = (load(depth, y - dy, x - dx) > far) | (load(depth, y - 2 * dy, x - 2 * dx) > far)
    after = (load(depth, y + dy, x + dx) > far) | (load(depth, y + 2 * dy, x + 2 * dx) > far)
    return before & after


@kernel
def wide(depth: Plane, y: int, x: int, dy: int, dx: int) -> Mask:
    """Whether a reading's surface goes on for two cells, either way along a line."""
    centre = load(depth, y, x)
    before = abs(load(depth, y - 2 * dy, x - 2 * dx) - centre) < JUMP
    after = abs(load(depth, y + 2 * dy, x + 2 * dx) - centre) < JUMP
    before = before & (abs(load(depth, y - dy, x - dx) - centre) < JUMP)
    return before | (after & (abs(load(depth, y + dy, x + dx) - centre) < JUMP))


@kernel
def thin(depth: Plane, y: int, x: int, dy: int, dx: int) -> Mask:
    """Narrow, and not just a bump on the ragged edge of something wider."""
    result = narrow(depth, y, x, dy, dx)
    if anywhere(result):
        for side in range(2):
            row = y + (2 * side - 1) * dx
            column = x + (2 * side - 1) * dy
            joined = abs(load(depth, row, column) - load(depth, y, x)) < JUMP
            result = result & ~(joined & wide(depth, row, column, dy, dx))
    return result


class Pixels(NamedTuple):
    depth: Plane
    scale: int
    height: int
    width: int


@kernel
def nearest_pixel(pixels: Pixels, y: int, x: int) -> Vec:
    """The least depth among a cell's pixels."""
    nearest = splat(INF)
    for dy in range(pixels.scale):
        row = minimum(y * pixels.scale + dy, pixels.height - 1)
        for dx in range(pixels.scale):
            column = minimum(columns(x) * pixels.scale + dx, pixels.width - 1)
            nearest = minimum(gather(pixels.depth, row, column), nearest)
    return nearest


@kernel
def survey(y: int, x: int, depth: Plane, result: Pixels, reach: Plane, lost: Plane) -> None:
    """How thick each reading's surface is (NaN for a mixed pixel), and if the result lacks it."""
    centre = load(depth, y, x)
    slope_x, mixed_x = along(depth, y, x, 0, 1)
    slope_y, mixed_y = along(depth, y, x, 1, 0)
    total = count = splat(0)
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            step = abs(load(depth, y + dy, x + dx) - centre)
            same = step < JUMP + 2 * (slope_x + slope_y)
            total += where(same, step, 0)
            count += where(same, 1, 0)
    thickness = THICKNESS + ROUGHNESS * total / maximum(count - 1, 1)
    mixed = mixed_x | mixed_y
    missed = (thin(depth, y, x, 0, 1) | thin(depth, y, x, 1, 0)) & ~mixed
    if anywhere(missed):
        missed = missed & (nearest_pixel(result, y, x) > centre + JUMP)
    store(reach, y, x, where(mixed, NAN, thickness))
    store(lost, y, x, where(missed, 1, 0))


@kernel
def clamp_to_surfaces(
    y: int,
    x: int,
    surface: Surface,
    detail: Plane,
    reach: Plane,
    lost: Plane,
    scale: int,
    result: Plane,
) -> None:
    if not anywhere(known(own_cell(detail, y, x, scale))):
        return
    cy, v = locate_row(y, scale)
    cx, offset, u = locate(x, scale)
    centre = load_cells(surface.depth, cy, cx, offset)
    across = load_cells(surface.depth, cy, cx + 1, offset) - load_cells(
        surface.depth, cy, cx - 1, offset
    )
    down = load_cells(surface.depth, cy + 1, cx, offset) - load_cells(
        surface.depth, cy - 1, cx, offset
    )
    across = otherwise(0.5 * across, load_cells(surface.slope_x, cy, cx, offset))
    plane = (
        centre + across * u + otherwise(0.5 * down, load_cells(surface.slope_y, cy, cx, offset)) * v
    )
    curve = load_cells(surface.plane_residual, cy, cx, offset)
    freedom = curve * curve * curve * (1 / (PLANAR * PLANAR))
    value = clamp(load(result, y, x), plane - freedom, plane + freedom)
    least = splat(INF)
    closest = centre
    thickness = splat(0)
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            reading = load_cells(surface.depth, cy + dy, cx + dx, offset)
            extent = load_cells(reach, cy + dy, cx + dx, offset)
            gap = abs(value - reading) - extent
            closest = where(gap < least, reading, closest)
            thickness = where(gap < least, extent, thickness)
            least = minimum(gap, least)
    value = where(least > JUMP, closest, clamp(value, closest - thickness, closest + thickness))
    middle = maximum(abs(u), abs(v)) * scale < 0.75
    store(result, y, x, where(middle & (load_cells(lost, cy, cx, offset) > 0), centre, value))


def snap(frame: Frame) -> list[Step]:
    if not frame.model.guard:
        return []
    bind, surface, result = frame.backend.bind, frame.surface, frame.depth
    reach = frame.plane("thickness", frame.cells)
    lost = frame.keep("lost", lambda: frame.scratch.plane(frame.cells))
    frame.thickness = reach
    pixels, scale = Pixels(result, frame.scale, *frame.pixels), frame.scale
    return [
        bind(
            survey,
            frame.cells,
            surface.depth,
            pixels,
            reach,
            lost,
            tiles=frame.beside_tiles,
            scale=scale,
        ),
        bind(
            clamp_to_surfaces,
            frame.pixels,
            surface,
            frame.detail,
            reach,
            lost,
            scale,
            result,
            tiles=frame.tiles,
        ),
    ]
