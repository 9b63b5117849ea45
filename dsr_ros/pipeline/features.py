"""What the progressive network sees. No feature depends on the depth's unit or on brightness."""

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.channels import store_channels
from dsr_ros.compute.common import extremes, locate, locate_row, log, otherwise, squash
from dsr_ros.compute.lanes import Plane, Vec, known, load, load_cells, splat, sqrt, unrolled, where
from dsr_ros.geometry.readings import Surface
from dsr_ros.models.progressive import QUIET
from dsr_ros.pipeline.color import Channels

NOISY = 1.5  # the knee for differences that keep their size
COLOR_NOISE = 12.0  # squared 8-bit levels
COLOR_EDGE = 16.0


@kernel
def spline(place: Vec, cell: int) -> Vec:
    """The quadratic B-spline's weight for the cell before (-1), own (0) or after (1)."""
    side = 0.5 + place * cell
    return 0.75 - place * place if cell == 0 else 0.5 * side * side


@kernel
def coarse_features(y: int, x: int, depth: Plane, tensor: Plane) -> None:
    centre = load(depth, y, x)
    low, high = extremes(depth, y, x)
    unit = 2 / (high - low + QUIET)
    right = otherwise(load(depth, y, x + 1) - centre, 0)
    below = otherwise(load(depth, y + 1, x) - centre, 0)
    size = 1 + 0.4 * log(1 + 5 * (high - low))
    channels = (
        where(known(centre), size, 0),
        otherwise((2 * centre - low - high) * unit * 0.5, 0),
        otherwise((load(depth, y, x - 1) - centre) * unit, 0),
        otherwise((load(depth, y - 1, x) - centre) * unit, 0),
        otherwise(right * unit, 0),
        otherwise(below * unit, 0),
        3 * squash(right, NOISY),
        3 * squash(below, NOISY),
    )
    store_channels(tensor, y, x, channels)


@kernel
def contrast(fine: Channels, y: int, x: int, dy: int, dx: int) -> Vec:
    a = load(fine.luma, y + dy, x + dx) - load(fine.luma, y, x)
    b = load(fine.cb, y + dy, x + dx) - load(fine.cb, y, x)
    c = load(fine.cr, y + dy, x + dx) - load(fine.cr, y, x)
    return 2 * squash(sqrt(a * a + b * b + c * c), COLOR_EDGE)


@kernel
def fine_features(
    y: int,
    x: int,
    surface: Surface,
    fine: Channels,
    cells: Channels,
    scale: int,
    tensor: Plane,
) -> None:
    """Three guesses at a pixel's depth from its 3x3 cells, and the colour's edges.

    The guesses are a spline, a mean that favours cells of like colour, and a linear regression
    of depth on colour. Small networks learn such products of their inputs poorly.
    """
    cy, v = locate_row(y, scale)
    cx, offset, u = locate(x, scale)
    centre = load_cells(surface.depth, cy, cx, offset)
    total = splat(1e-9)
    likeness = splat(1e-12)
    z = like_z = a = b = c = za = zb = zc = square = splat(0)
    for cell in unrolled(range(9)):
        dy, dx = cell // 3 - 1, cell % 3 - 1
        rise = load_cells(surface.depth, cy + dy, cx + dx, offset) - centre
        w = where(known(rise), (spline(splat(v), dy) + 0.1) * (spline(u, dx) + 0.1), 0)
        wz = otherwise(w * rise, 0)
        da = load_cells(cells.luma, cy + dy, cx + dx, offset) - load(fine.luma, y, x)
        db = load_cells(cells.cb, cy + dy, cx + dx, offset) - load(fine.cb, y, x)
        dc = load_cells(cells.cr, cy + dy, cx + dx, offset) - load(fine.cr, y, x)
        distance = da * da + db * db + dc * dc
        like = 1 / (distance + COLOR_NOISE)
        total += w
        likeness += w * like
        z += wz
        like_z += wz * like
        a += w * da
        b += w * db
        c += w * dc
        za += wz * da
        zb += wz * db
        zc += wz * dc
        square += w * distance
    share = 1 / total
    unit = 4 / (load_cells(surface.span, cy, cx, offset) + QUIET)
    mean = z * share
    variance = abs(square - (a * a + b * b + c * c) * share) * share
    covariance = ((mean * a - za) * a + (mean * b - zb) * b + (mean * c - zc) * c) * share * share
    channels = (
        mean * unit,
        (like_z / likeness - mean) * unit,
        4 * squash(covariance / (variance + COLOR_NOISE) * unit, 3.0),
        2 * squash(sqrt(variance), COLOR_EDGE),
        2 * squash(a * share, COLOR_EDGE),
        where(known(centre), contrast(fine, y, x, 0, 1), 0),
        where(known(centre), contrast(fine, y, x, 1, 0), 0),
    )
    store_channels(tensor, y, x, channels)
