"""Draw one camera's pixels into another's z-buffers, each as a small tilted patch.

A patch is one source pixel wide, and linear in 1/z, as planes are. It overlaps its neighbours on
the same surface by just enough to close cracks. Missing readings beside valid ones are drawn too,
and hide what is behind them, because something may be there.
"""

from typing import NamedTuple

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.common import INF, NAN, extremes, otherwise, rises
from dsr_ros.compute.lanes import (
    Plane,
    Vec,
    anywhere,
    columns,
    floor,
    known,
    load,
    load_one,
    maximum,
    minimum,
    scatter_min,
    splat,
    store,
    where,
)
from dsr_ros.geometry.domain import SMALLEST
from dsr_ros.geometry.projection import DeviceCamera, in_image, reproject
from dsr_ros.geometry.readings import SAME_SURFACE
from dsr_ros.geometry.sensor import Sensor, mend, reading

LEVEL = 0.01  # a reading that stands out by more than this share may be a thin obstacle
LEAST_OVERLAP, MOST_OVERLAP = 0.01, 0.5  # source pixels
OVERLAP = 0.75  # of the parallax between neighbours
READINGS, MISSING, BLOCKED, FILLED, LAYERS = range(5)
EDGE_REACH, BORDER_REACH, PARALLAX, LARGEST_PATCH = range(4)


class Canvas(NamedTuple):
    source: DeviceCamera
    target: DeviceCamera
    pose: Plane
    numbers: Plane
    layers: Plane  # z-buffers of the target's size, one under the other


@kernel
def invert(y: int, x: int, sensor: Sensor, inverse: Plane) -> None:
    z = mend(sensor, y, x, reading(sensor, y, x))
    store(inverse, y, x, where(z > 0, 1 / z, NAN))


@kernel
def tilt(inverse: Plane, y: int, x: int, dy: int, dx: int) -> Vec:
    """The rise of 1/z per pixel along one axis: the gentler side's, if steep only if it lasts."""
    centre = load(inverse, y, x)
    back, ahead = rises(inverse, y, x, dy, dx)
    gentler = where(abs(back) < abs(ahead), back, ahead)
    lasting = (abs(gentler) < SAME_SURFACE * centre) | (abs(back - ahead) < 0.5 * abs(gentler))
    return where(lasting & (back * ahead > 0), gentler, 0)


@kernel
def draw_patch(
    canvas: Canvas,
    y: int,
    x: int,
    plane: tuple[Vec, Vec, Vec],
    sides: tuple[Vec, Vec, Vec, Vec],
    layer: Vec,
) -> None:
    """`plane` is 1/z and its rises across and down; `sides` reach left, right, up and down."""
    inverse, across, down = plane
    left, right, above, below = sides
    source = canvas.source
    target = canvas.target
    u, v, w = reproject(source, canvas.pose, target, y, x, inverse)
    right_u, right_v, right_w = reproject(source, canvas.pose, target, y, x + 1, inverse + across)
    lower_u, lower_v, lower_w = reproject(source, canvas.pose, target, y + 1, x, inverse + down)
    au = right_u - u
    av = right_v - v
    bu = lower_u - u
    bv = lower_v - v
    area = au * bv - bu * av
    reach_a = maximum(left, right)
    reach_b = maximum(above, below)
    reach_u = reach_a * abs(au) + reach_b * abs(bu)
    reach_v = reach_a * abs(av) + reach_b * abs(bv)
    sound = (area > 0) & (reach_u + reach_v < load_one(canvas.numbers, 0, LARGEST_PATCH))
    sound = sound & (columns(x) < source.width)
    first = maximum(-floor(reach_u - u), 0)
    last = where(sound, minimum(u + reach_u, target.width - 1), -1)
    row = maximum(-floor(reach_v - v), 0)
    bottom = where(first <= last, minimum(v + reach_v, target.height - 1), -1)
    per_area = 1 / area
    while anywhere(row <= bottom):
        column = first
        while anywhere((column <= last) & (row <= bottom)):
            a = ((column - u) * bv - (row - v) * bu) * per_area
            b = ((row - v) * au - (column - u) * av) * per_area
            inside = (a >= -left) & (a <= right) & (b >= -above) & (b <= below)
            z = 1 / (w + a * (right_w - w) + b * (lower_w - w))
            drawn = inside & (column <= last) & (row <= bottom) & (z > 0)
            scatter_min(canvas.layers, row + layer * target.height, column, z, drawn)
            column += 1
        row += 1


@kernel
def in_view(canvas: Canvas, y: int, x: int, inverse: Vec) -> bool:
    column, row, _ = reproject(canvas.source, canvas.pose, canvas.target, y, x, inverse)
    return anywhere(
        in_image(canvas.target, column, row, load_one(canvas.numbers, 0, LARGEST_PATCH))
    )


@kernel
def reach(canvas: Canvas, step: Vec, overlap: Vec, on_border: Vec) -> Vec:
    """How far a patch goes towards a neighbour, which lies off its plane by the share `step`."""
    plain = where(abs(step) < LEVEL, 0.5, load_one(canvas.numbers, 0, EDGE_REACH))
    plain += where(abs(step) < SAME_SURFACE, overlap, 0)
    return where(on_border, load_one(canvas.numbers, 0, BORDER_REACH), plain)


@kernel
def roughness(step: Vec) -> Vec:
    return where(abs(step) < SAME_SURFACE, abs(step), 0)


@kernel
def draw_readings(y: int, x: int, inverse: Plane, canvas: Canvas) -> None:
    centre = load(inverse, y, x)
    if in_view(canvas, y, x, centre):
        across = tilt(inverse, y, x, 0, 1)
        down = tilt(inverse, y, x, 1, 0)
        z = 1 / centre
        left = (load(inverse, y, x - 1) + across) * z - 1
        right = (load(inverse, y, x + 1) - across) * z - 1
        above = (load(inverse, y - 1, x) + down) * z - 1
        below = (load(inverse, y + 1, x) - down) * z - 1
        worst = maximum(roughness(left), roughness(right))
        worst = maximum(worst, maximum(roughness(above), roughness(below)))
        crack = worst * centre * load_one(canvas.numbers, 0, PARALLAX)
        overlap = minimum(LEAST_OVERLAP + OVERLAP * crack, MOST_OVERLAP)
        sides = (
            reach(canvas, left, overlap, columns(x) == 0),
            reach(canvas, right, overlap, columns(x) == canvas.source.width - 1),
            reach(canvas, above, overlap, splat(y) == 0),
            reach(canvas, below, overlap, splat(y) == canvas.source.height - 1),
        )
        draw_patch(canvas, y, x, (centre, across, down), sides, splat(READINGS))


@kernel
def draw_gaps(y: int, x: int, sensor: Sensor, inverse: Plane, canvas: Canvas) -> None:
    """Pixels with no valid reading, at their nearest neighbour's depth.

    One that is out of range is drawn far off if it has none, and if too near at its own depth too.
    """
    z = reading(sensor, y, x)
    if anywhere(~(z > 0)):
        _, nearest = extremes(inverse, y, x)
        level = where(nearest > 0, nearest, where(z < 0, SMALLEST, NAN))
        level = where(z > 0, NAN, otherwise(load(inverse, y, x), level))
        layer = where(z < 0, BLOCKED, where(known(load(inverse, y, x)), FILLED, MISSING))
        side = load_one(canvas.numbers, 0, EDGE_REACH)
        for _turn in range(2):
            if anywhere(known(level)) and in_view(canvas, y, x, level):
                flat = (level, splat(0), splat(0))
                draw_patch(canvas, y, x, flat, (side, side, side, side), layer)
            level = where((z < 0) & (z > -INF), -1 / z, NAN)


@kernel
def resolve(y: int, x: int, layers: Plane, height: int, depth: Plane, filled: Plane) -> None:
    """Each pixel's depth as a sensor would give it, with -inf where it is blocked."""
    z = load(layers, y + READINGS * height, x)
    behind = otherwise(z * (1 + SAME_SURFACE), INF)
    z = where(load(layers, y + MISSING * height, x) < behind, NAN, z)
    z = where(load(layers, y + BLOCKED * height, x) < behind, -INF, z)
    store(depth, y, x, z)
    store(filled, y, x, where((z > 0) & (load(layers, y + FILLED * height, x) < behind), 1, 0))
