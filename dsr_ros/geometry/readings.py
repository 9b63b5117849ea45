"""Coarse depth in the working domain: the shape of its surfaces."""

from typing import NamedTuple

from dsr_ros.compute.backend import Backend, kernel
from dsr_ros.compute.common import extremes, slope
from dsr_ros.compute.lanes import Plane, known, load, maximum, splat, store, where
from dsr_ros.compute.memory import Step

SAME_SURFACE = 0.03  # neighbours that differ by a greater share of their depth lie across a jump


@kernel
def describe(
    y: int, x: int, depth: Plane, slope_x: Plane, slope_y: Plane, span: Plane, plane_residual: Plane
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
    store(plane_residual, y, x, worst)


class Surface(NamedTuple):
    """Coarse depth in the working domain, and what each cell's 3x3 readings look like."""

    depth: Plane
    slope_x: Plane
    slope_y: Plane
    span: Plane  # greatest minus least
    plane_residual: Plane  # the farthest that one lies from the cell's plane

    @classmethod
    def of(
        cls, backend: Backend, depth: Plane, tiles: Plane = None, scale: int = 1
    ) -> tuple["Surface", list[Step]]:
        """With `tiles` of output pixels, only the cells in the active ones are described."""
        planes = [backend.plane(depth.shape) for _ in range(4)]
        return cls(depth, *planes), [
            backend.bind(describe, depth.shape, depth, *planes, tiles=tiles, scale=scale)
        ]
