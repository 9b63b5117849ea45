"""Stage: what stands clearly out of the sensor's noise stays, whatever the networks made of it.

Cleaning may push a reading back only by what noise explains. At a depth edge, a pixel may lie
behind its own cell's reading only if
- the step is high, since a low thing has no pixels to spare;
- one of its 3x3 readings is that far, and is no lone speckle;
- and, where the cell could be a thing of its own, the colour puts the pixel with those readings.
A cell is such a thing if it is thin, or lies between a nearer and a farther surface. A thin cell
that colour has argued away still keeps its middle.
"""

from typing import NamedTuple

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.common import INF, clamp, locate, locate_row, otherwise, own_cell
from dsr_ros.compute.lanes import (
    Plane,
    Vec,
    anywhere,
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
from dsr_ros.pipeline.color import Channels, color_distance
from dsr_ros.pipeline.frame import Frame
from dsr_ros.pipeline.snap import JUMP, Pixels
from dsr_ros.pipeline.things import BETWEEN, CLEAR, LOST, SPECKLE, THIN, classify

MOST_NEARER = 6.0  # noises, that cleaning may bring a reading nearer by
MOST_CORRECTION = 0.15  # of the range, whatever the noise
COLOR_MARGIN = 60.0  # squared levels: colours that differ by less are alike
OVERSHOOT = 0.4  # per cent, by which a pixel may pass all its 3x3 readings
LOW = 1.5 * JUMP  # per cent: the edge of a lower thing is never moved in
TOP = 0.25  # a cell is on top of it if it is within this share of the step from the nearest
RECESS = 0.1  # per cent, for each step of scale: how far a surface may curve away within its cell


@kernel
def limit_correction(change: Vec, noise: Vec, inverse: Vec) -> Vec:
    """Of cleaning's change to 1/z. A reading that it would push back by over `CLEAR` noises was
    no noise, so the push fades, and is gone one noise later."""
    push = minimum(-change, maximum(CLEAR * ((CLEAR + 1) * noise + change), 0))
    most = MOST_CORRECTION * inverse
    return clamp(minimum(-push, MOST_NEARER * noise), -most, most)


class Readings(NamedTuple):
    """For each cell, in the working domain."""

    edge: Plane
    depth: Plane
    slope_x: Plane
    slope_y: Plane
    thickness: Plane  # of its surface
    kind: Plane
    color: Channels


@kernel
def protect(y: int, x: int, cells: Readings, color: Channels, scale: int, result: Plane) -> None:
    if not anywhere(known(own_cell(cells.edge, y, x, scale))):
        return
    row, v = locate_row(y, scale)
    first, offset, u = locate(x, scale)
    centre = load_cells(cells.depth, row, first, offset)
    own = centre + load_cells(cells.slope_x, row, first, offset) * u
    own += load_cells(cells.slope_y, row, first, offset) * v
    thickness = otherwise(load_cells(cells.thickness, row, first, offset), 0)
    kind = load_cells(cells.kind, row, first, offset)
    nearest = farthest = centre
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            nearest = minimum(load_cells(cells.depth, row + dy, first + dx, offset), nearest)
            farthest = maximum(load_cells(cells.depth, row + dy, first + dx, offset), farthest)
    own = clamp(own, maximum(centre - thickness, nearest), centre + thickness)
    value = clamp(load(result, y, x), nearest - OVERSHOOT, farthest + OVERSHOOT)
    on_top = (farthest - nearest < 2 * LOW) & (centre - nearest < TOP * (farthest - nearest))
    low = (on_top | (kind >= THIN)) & (value < own + LOW)
    value = where(low, minimum(value, own + where(kind >= THIN, 0, RECESS * (scale - 1))), value)
    behind = (value > own + JUMP) | ((kind == LOST) & (value > own))
    if anywhere(behind):
        support = to_rest = rest = splat(0)
        to_far = to_near = splat(INF)
        to_own = color_distance(color, y, x, cells.color, row, first, offset)
        for dy in range(-1, 2):
            for dx in range(-1, 2):
                reading = load_cells(cells.depth, row + dy, first + dx, offset)
                distance = color_distance(color, y, x, cells.color, row + dy, first + dx, offset)
                speckle = load_cells(cells.kind, row + dy, first + dx, offset) == SPECKLE
                support += where((reading > value - JUMP) & ~speckle, 1, 0)
                to_far = minimum(where(reading > 0.5 * (own + value), distance, INF), to_far)
                to_rest += where(reading < own + JUMP, distance, 0)
                rest += where(reading < own + JUMP, 1, 0)
                to_near = minimum(where(reading < own - JUMP, distance, INF), to_near)
        middle = maximum(abs(u), abs(v)) * scale < 0.75
        distinct = to_far > 2 * to_own + COLOR_MARGIN  # the pixel has its own cell's colour
        unseen = maximum(to_far, to_own) < COLOR_MARGIN
        thin_stays = ((kind >= THIN) & (distinct | unseen)) | (middle & (kind == LOST))
        between_stays = (kind == BETWEEN) & distinct
        goes_nearer = (kind == BETWEEN) & (to_near < 2 * to_own + COLOR_MARGIN)
        stays = thin_stays | between_stays | (support == 0)
        if scale <= 2:  # the reading is nearly this pixel's own, so only a colour edge moves it
            stays = stays | (to_far + COLOR_MARGIN > to_rest / rest)
        value = where(behind & stays, where(goes_nearer, nearest, own), value)
    store(result, y, x, value)


def guard(frame: Frame) -> list[Step]:
    if not (frame.model.guard and frame.edges):
        return []
    bind, surface = frame.backend.bind, frame.surface
    kinds = frame.keep("kinds", lambda: frame.scratch.plane(frame.cells))
    cells = Readings(
        frame.detail,
        surface.depth,
        surface.slope_x,
        surface.slope_y,
        frame.thickness,
        kinds,
        frame.color.cells,
    )
    pixels = Pixels(frame.depth, frame.scale, *frame.pixels)
    return [
        bind(
            classify,
            frame.cells,
            frame.estimate,
            frame.detail,
            surface.depth,
            pixels,
            kinds,
            tiles=frame.beside_tiles,
            scale=frame.scale,
        ),
        bind(
            protect,
            frame.pixels,
            cells,
            frame.color.fine,
            frame.scale,
            frame.depth,
            tiles=frame.tiles,
        ),
    ]
