"""Stage: what stands clearly out of the sensor's noise stays, whatever the networks made of it.

At a depth edge, a pixel may lie behind its own cell's reading only if
- at least two of its 3x3 readings are that far, so a far speckle never grows;
- and, where the cell could be a thing of its own, the colour puts the pixel with those readings.
A cell is such a thing if it is thin, or lies between a nearer and a farther surface. A thin cell
that colour has argued away still keeps its middle.
"""

from typing import NamedTuple

from dsr_ros.compute.backend import Step, kernel
from dsr_ros.compute.common import INF, clamp, locate, locate_row
from dsr_ros.compute.lanes import (
    Mask,
    Plane,
    Vec,
    anywhere,
    load,
    load_cells,
    maximum,
    minimum,
    splat,
    store,
    where,
)
from dsr_ros.pipeline.color import Channels, color_distance
from dsr_ros.pipeline.edges import EDGE
from dsr_ros.pipeline.frame import Estimate, Frame
from dsr_ros.pipeline.snap import JUMP, Pixels, nearest_pixel

CLEAR = 4.0  # noises: what stands out by this much is there
MOST_NEARER = 6.0  # noises, that cleaning may bring a reading nearer by
MOST_CORRECTION = 0.15  # of the range, whatever the noise
COLOR_MARGIN = 60.0  # squared levels: colours that differ by less are alike
LOW = 1.5 * JUMP  # per cent: the edge of a lower thing is never moved in
RECESS = 0.1  # per cent, for each step of scale: how far a surface may curve away within its cell
SUNK = 0.1  # of what stands clear: a thin cell with no pixel this near its reading is lost
BETWEEN, THIN, LOST = 1.0, 2.0, 3.0  # kinds of cell


@kernel
def limit_correction(change: Vec, noise: Vec, inverse: Vec) -> Vec:
    """Of cleaning's change to 1/z. A reading that it would push back by over `CLEAR` noises was
    no noise, so the push fades, and is gone one noise later."""
    push = minimum(-change, maximum(CLEAR * ((CLEAR + 1) * noise + change), 0))
    most = MOST_CORRECTION * inverse
    return clamp(minimum(-push, MOST_NEARER * noise), -most, most)


@kernel
def gentler(p: Vec, q: Vec) -> Vec:
    return where(p * q > 0, where(abs(p) < abs(q), p, q), 0)


@kernel
def drops(inverse: Plane, y: int, x: int, dy: int, dx: int) -> tuple[Vec, Vec, Vec, Vec]:
    """Along an axis, how far 1/z falls below the ground's slope: one cell back and one ahead, and
    within two cells back and ahead."""
    centre = load(inverse, y, x)
    second_back = load(inverse, y - 2 * dy, x - 2 * dx)
    second_ahead = load(inverse, y + 2 * dy, x + 2 * dx)
    third_back = load(inverse, y - 3 * dy, x - 3 * dx)
    third_ahead = load(inverse, y + 3 * dy, x + 3 * dx)
    slope = gentler(second_back - third_back, third_ahead - second_ahead)
    slope = gentler(slope, (third_ahead - third_back) * (1.0 / 6))
    back = centre - slope - load(inverse, y - dy, x - dx)
    ahead = centre + slope - load(inverse, y + dy, x + dx)
    wide_back = maximum(centre - 2 * slope - second_back, back)
    return back, ahead, wide_back, maximum(centre + 2 * slope - second_ahead, ahead)


@kernel
def narrow(inverse: Plane, y: int, x: int, dy: int, dx: int, clear: Vec) -> Mask:
    _back, _ahead, wide_back, wide_ahead = drops(inverse, y, x, dy, dx)
    return (wide_back > clear) & (wide_ahead > clear)


@kernel
def thin(inverse: Plane, y: int, x: int, dy: int, dx: int, clear: Vec) -> Mask:
    """Narrow along an axis, and not just a tooth on the ragged edge of something wider."""
    result = narrow(inverse, y, x, dy, dx, clear)
    if anywhere(result):
        centre = load(inverse, y, x)
        for side in range(2):
            down = (2 * side - 1) * dx
            across = (2 * side - 1) * dy
            root = abs(load(inverse, y + down, x + across) - centre) < clear
            root = root & ~narrow(inverse, y + down, x + across, dy, dx, clear)
            tip = centre - load(inverse, y - down, x - across) > 0.02 * JUMP * centre
            for step in range(2):
                beside = load(
                    inverse, y - down + (2 * step - 1) * dy, x - across + (2 * step - 1) * dx
                )
                tip = tip & (centre - beside > clear)
            result = result & ~(root & tip)
    return result


@kernel
def classify(
    y: int, x: int, cells: Estimate, edge: Plane, depth: Plane, result: Pixels, kinds: Plane
) -> None:
    kind = splat(0)
    at_edge = load(edge, y, x) > 0
    if anywhere(at_edge):
        centre = load(cells.inverse, y, x)
        clear = clamp(CLEAR * load(cells.noise, y, x), 0.5 * EDGE * centre, 0.01 * JUMP * centre)
        for axis in range(2):
            back, ahead, _back, _ahead = drops(cells.inverse, y, x, axis, 1 - axis)
            between = (back * ahead < 0) & (minimum(abs(back), abs(ahead)) > 0.01 * JUMP * centre)
            kind = maximum(where(between, BETWEEN, 0), kind)
            kind = where(at_edge & thin(cells.inverse, y, x, axis, 1 - axis, clear), THIN, kind)
        crossing = narrow(cells.inverse, y, x, 1, 1, clear) & narrow(
            cells.inverse, y, x, 1, -1, clear
        )
        kind = where(at_edge & crossing, THIN, kind)  # of two wires
        if anywhere(kind == THIN):
            lost = nearest_pixel(result, y, x) > load(depth, y, x) + 100 * SUNK * clear / centre
            kind = where(lost & (kind == THIN), LOST, kind)
    store(kinds, y, x, kind)


class Readings(NamedTuple):
    """For each cell, in the working domain."""

    depth: Plane
    slope_x: Plane
    slope_y: Plane
    kind: Plane
    color: Channels


@kernel
def protect(y: int, x: int, cells: Readings, color: Channels, scale: int, result: Plane) -> None:
    row, v = locate_row(y, scale)
    first, offset, u = locate(x, scale)
    centre = load_cells(cells.depth, row, first, offset)
    own = centre + load_cells(cells.slope_x, row, first, offset) * u
    own += load_cells(cells.slope_y, row, first, offset) * v
    kind = load_cells(cells.kind, row, first, offset)
    value = load(result, y, x)
    low = (value < own + LOW) & ~(kind == BETWEEN)
    value = where(low, minimum(value, own + RECESS * (scale - 1)), value)
    behind = (value > own + JUMP) | ((kind == LOST) & (value > own))
    if anywhere(behind):
        support = splat(0)
        nearest = own
        to_far = to_near = splat(INF)
        to_own = color_distance(color, y, x, cells.color, row, first, offset)
        for dy in range(-1, 2):
            for dx in range(-1, 2):
                reading = load_cells(cells.depth, row + dy, first + dx, offset)
                distance = color_distance(color, y, x, cells.color, row + dy, first + dx, offset)
                support += where(reading > value - JUMP, 1, 0)
                to_far = minimum(where(reading > 0.5 * (own + value), distance, INF), to_far)
                to_near = minimum(where(reading < own - JUMP, distance, INF), to_near)
                nearest = minimum(reading, nearest)
        middle = maximum(abs(u), abs(v)) * scale < 0.75
        distinct = to_far > 2 * to_own + COLOR_MARGIN  # the pixel has its own cell's colour
        unseen = maximum(to_far, to_own) < COLOR_MARGIN
        thin_stays = ((kind >= THIN) & (distinct | unseen)) | (middle & (kind == LOST))
        between_stays = (kind == BETWEEN) & distinct
        goes_nearer = between_stays & (to_near < 2 * to_own + COLOR_MARGIN)
        stays = thin_stays | between_stays | (support < 2)
        value = where(behind & stays, where(goes_nearer, nearest, own), value)
    store(result, y, x, value)


def guard(frame: Frame) -> list[Step]:
    if not (frame.model.guard and frame.edges):
        return []
    bind, surface, kinds = frame.backend.bind, frame.surface, frame.plane("kinds", frame.cells)
    cells = Readings(surface.depth, surface.slope_x, surface.slope_y, kinds, frame.color.cells)
    pixels = Pixels(frame.depth, frame.scale, *frame.pixels)
    protecting = cells, frame.color.fine, frame.scale, frame.depth
    return [
        bind(
            classify,
            frame.cells,
            frame.estimate,
            frame.edges.quadrics.edge,
            surface.depth,
            pixels,
            kinds,
        ),
        bind(protect, frame.pixels, *protecting, tiles=frame.edges.tiles.edges),
    ]
