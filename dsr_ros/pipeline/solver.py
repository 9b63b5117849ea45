"""The IRLS-CG driver. Step counts are fixed and scalars stay on the device, so it never waits."""

from functools import partial

import numpy as np

from dsr_ros.compute.backend import Backend, Step
from dsr_ros.compute.common import NAN, fill
from dsr_ros.compute.lanes import Plane
from dsr_ros.models.refinement import Refinement
from dsr_ros.pipeline.operators import advance, backward, begin, forward, turn


class Solver:
    """Refines `start` (NaN in holes) into `result` (0 in holes).

    `bend`, which is `scale` times coarser, is held against `Refinement.edge`. With `tiles`, the
    first plane must hold every pixel that this lets through, and the second their windows;
    `result` is written only in the second.
    """

    def __init__(
        self,
        backend: Backend,
        start: Plane,
        bend: Plane,
        scale: int,
        tiles: tuple[Plane, Plane] | None = None,
    ) -> None:
        self.backend, self.start, self.bend, self.scale = backend, start, bend, scale
        self.tiles = tiles or (None, None)
        plane = partial(backend.plane, start.shape)
        self.gains = plane(NAN), plane()
        self.halves, self.links = (plane(), plane()), (plane(), plane())
        self.result, self.direction, self.residual = plane(), plane(), plane()

    def steps(self, guide: Plane, settings: Refinement) -> list[Step]:
        def run(function: object, *args: object, total: Plane = None) -> None:
            tiles = self.tiles[function in (begin, forward)]  # these two prepare neighbours too
            steps.append(
                self.backend.bind(function, self.start.shape, *args, total=total, tiles=tiles)
            )

        sums = self.backend.dense((2 * settings.rounds * settings.steps + 2, 1, 1), 0, np.float64)
        zero, unused, *free = sums
        steps: list[Step] = [self.backend.zero(sums)]
        gain = float(self.scale**settings.growth)
        x, p, r, l1 = self.result, self.direction, self.residual, gain * settings.affinity
        window = self.start, guide, *self.gains
        operator = *window, *self.halves, *self.links
        weights = l1, gain * settings.variation, settings.smoothing
        spreads = settings.depth_spread, settings.color_spread

        run(begin, *window, x, p, self.bend, self.scale, gain * settings.edge, *spreads)
        for _ in range(settings.rounds):
            run(forward, *operator, x, *weights, 1, total=unused)
            fit = curvature = zero
            for step in range(settings.steps):
                last_fit, fit = fit, free.pop()
                vector, restart = (p, 0) if step else (x, 1)
                run(backward, *operator, vector, r, l1, last_fit, curvature, restart, total=fit)
                run(turn, self.gains[0], *self.links, r, p, l1, fit, last_fit)
                curvature = free.pop()
                run(forward, *operator, p, *weights, 0, total=curvature)
                run(advance, x, p, fit, curvature)
        run(fill, self.gains[0], NAN)  # the next frame may leave these tiles out
        return steps
