"""What the published networks see: depth enlarged bicubically, from 0 to 1, and maybe RGB."""

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.channels import store_channels
from dsr_ros.compute.common import NAN, locate, locate_row, otherwise, own_cell
from dsr_ros.compute.lanes import Plane, Vec, known, load, load_cells, splat, store, where
from dsr_ros.geometry.domain import LEVELS

_PER_LEVEL = 1 / 255


@kernel
def grow(y: int, x: int, depth: Plane, grown: Plane) -> None:
    """Give a hole's rim its neighbours' mean, so that the network sees no edge there."""
    total = count = splat(0)
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            total += otherwise(load(depth, y + dy, x + dx), 0)
            count += where(known(load(depth, y + dy, x + dx)), 1, 0)
    store(grown, y, x, otherwise(load(depth, y, x), total / count))


@kernel
def keys(distance: Vec) -> Vec:
    t = abs(distance)
    inner = (t - 1) * (3 * t * t - 2 * t - 2)
    return 0.5 * where(t < 1, inner, where(t < 2, (1 - t) * (t - 2) * (t - 2), 0))


@kernel
def enlarge(y: int, x: int, depth: Plane, scale: int, tensor: Plane) -> None:
    cy, v = locate_row(y, scale)
    cx, offset, u = locate(x, scale)
    centre = load_cells(depth, cy, cx, offset)
    value = centre
    for dy in range(-2, 3):
        for dx in range(-2, 3):
            rise = otherwise(load_cells(depth, cy + dy, cx + dx, offset) - centre, 0)
            value += rise * keys(splat(v - dy)) * keys(u - dx)
    store(tensor, y, x, otherwise(value * (1 / LEVELS), 0.5))


@kernel
def join_rgb(
    y: int, x: int, depth: Plane, luma: Plane, cb: Plane, cr: Plane, tensor: Plane
) -> None:
    grey = load(luma, y, x)
    r = grey + load(cr, y, x)
    b = grey + load(cb, y, x)
    g = (grey - 0.299 * r - 0.114 * b) * (1 / 0.587)
    store_channels(
        tensor, y, x, (load(depth, y, x), r * _PER_LEVEL, g * _PER_LEVEL, b * _PER_LEVEL)
    )


@kernel
def take(y: int, x: int, tensor: Plane, depth: Plane, scale: int, result: Plane) -> None:
    valid = known(own_cell(depth, y, x, scale))
    store(result, y, x, where(valid, load(tensor, y, x) * LEVELS, NAN))
