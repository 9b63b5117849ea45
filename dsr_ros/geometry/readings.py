"""Coarse depth in the working domain: its dropouts, and the shape of its surfaces."""

from typing import NamedTuple

from dsr_ros.compute.backend import Backend, Step, kernel
from dsr_ros.compute.common import extremes, otherwise, slope
from dsr_ros.compute.lanes import (
    Plane,
    Vec,
    anywhere,
    known,
    load,
    maximum,
    splat,
    store,
    where,
)

AGREEMENT = 6.0  # the most that a dropout's neighbours may differ by


@kernel
def count_missing(depth: Plane, y: int, x: int) -> Vec:
    count = splat(0)
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            count += where(known(load(depth, y + dy, x + dx)), 0, 1)
    return count


@kernel
def fill_dropouts(y: int, x: int, depth: Plane, filled: Plane) -> None:
    """Fill holes of one or two pixels that touch no other, if the readings around agree."""
    value = load(depth, y, x)
    if anywhere(~known(value)):
        low, high = extremes(depth, y, x)
        small = ~known(value) & (high - low < AGREEMENT) & (count_missing(depth, y, x) <= 2)
        if anywhere(small):
            total = splat(0)
            pairs = splat(0)
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    near = load(depth, y + dy, x + dx)
                    small = small & (known(near) | (count_missing(depth, y + dy, x + dx) <= 2))
                    across = near + load(depth, y - dy, x - dx) - 2 * low
                    total += otherwise(across, 0)
                    pairs += where(known(across), 2, 0)
            value = where(small, low + total / pairs, value)
    store(filled, y, x, value)


@kernel
def describe(
    y: int, x: int, depth: Plane, slope_x: Plane, slope_y: Plane, span: Plane, bend: Plane
) -> None:
    centre = load(depth, y, x)
    across = slope(depth, y, x, 0, 1)
    down = slope(depth, y, x, 1, 0)
    worst = splat(0)
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            off_plane = load(depth, y + dy, x + dx) - centre - across * dx - down * dy
            worst = maximum(abs(off_plane), worst)
    low, high = extremes(depth, y, x)
    store(slope_x, y, x, across)
    store(slope_y, y, x, down)
    store(span, y, x, where(known(centre), high - low, 0))
    store(bend, y, x, worst)


class Surface(NamedTuple):
    """Coarse depth in the working domain, and what each cell's 3x3 readings look like."""

    depth: Plane
    slope_x: Plane
    slope_y: Plane
    span: Plane  # greatest minus least
    bend: Plane  # the farthest that one lies from the cell's plane

    @classmethod
    def of(cls, backend: Backend, depth: Plane) -> tuple["Surface", list[Step]]:
        planes = [backend.plane(depth.shape) for _ in range(4)]
        return cls(depth, *planes), [backend.bind(describe, depth.shape, depth, *planes)]
