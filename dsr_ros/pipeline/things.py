"""Which cells at depth edges could be a thing of their own, such as a pole, a cable or a wire."""

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.common import clamp
from dsr_ros.compute.lanes import (
    Mask,
    Plane,
    Vec,
    anywhere,
    load,
    maximum,
    minimum,
    splat,
    store,
    where,
)
from dsr_ros.pipeline.edges import EDGE
from dsr_ros.pipeline.frame import Estimate
from dsr_ros.pipeline.snap import JUMP, Pixels, nearest_pixel

CLEAR = 4.0  # noises, or errors after cleaning: what stands out by this much is there
STEP = JUMP / 100  # as a share of the range
SUNK = 0.1  # of what stands clear: a thin cell with no pixel this near its reading is lost
SPECKLE, BETWEEN, THIN, LOST = -1.0, 1.0, 2.0, 3.0  # kinds of cell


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
            tip = centre - load(inverse, y - down, x - across) > 2 * STEP * centre
            tip = tip & (centre - load(inverse, y - down - dy, x - across - dx) > clear)
            tip = tip & (centre - load(inverse, y - down + dy, x - across + dx) > clear)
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
        clear = clamp(CLEAR * load(cells.error, y, x), 0.5 * EDGE * centre, STEP * centre)
        not_nearer = splat(0)
        for dy in range(-1, 2):
            for dx in range(-1, 2):
                not_nearer += where(load(cells.inverse, y + dy, x + dx) > (1 + STEP) * centre, 0, 1)
        for axis in range(2):
            back, ahead, _back, _ahead = drops(cells.inverse, y, x, axis, 1 - axis)
            between = (back * ahead < 0) & (minimum(abs(back), abs(ahead)) > STEP * centre)
            kind = maximum(where(between, BETWEEN, 0), kind)
            kind = where(at_edge & thin(cells.inverse, y, x, axis, 1 - axis, clear), THIN, kind)
        crossing = narrow(cells.inverse, y, x, 1, 1, clear)
        crossing = crossing & narrow(cells.inverse, y, x, 1, -1, clear)
        kind = where(at_edge & crossing, THIN, kind)  # of two wires
        kind = where(not_nearer <= 2, SPECKLE, kind)  # one or two far readings on their own
        if anywhere(kind == THIN):
            lost = nearest_pixel(result, y, x) > load(depth, y, x) + 100 * SUNK * clear / centre
            kind = where(lost & (kind == THIN), LOST, kind)
    store(kinds, y, x, kind)
