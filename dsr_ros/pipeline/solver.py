"""The IRLS-CG driver. Step counts are fixed and scalars stay on the device, so it never waits."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from dsr_ros.compute.backend import Backend, Step
from dsr_ros.compute.common import NAN, fill
from dsr_ros.compute.lanes import Plane
from dsr_ros.models.refinement import Refinement
from dsr_ros.pipeline.operators import (
    Choice,
    Fraction,
    System,
    Window,
    advance,
    backward,
    begin,
    forward,
    update_direction,
)


class Solver:
    """Refines `start` (NaN in holes) into `result` (0 in holes).

    `plane_residual`, which is `scale` times coarser, is held against `Refinement.edge`. With
    `tiles`, the first plane must hold every pixel that this lets through, and the second their
    windows; `result` is written only in the second. It overwrites the `spare` arrays, which
    saves memory, and needs no more of them than that they are finite.
    """

    def __init__(
        self,
        backend: Backend,
        start: Plane,
        plane_residual: Plane,
        scale: int,
        tiles: tuple[Plane, Plane] | None = None,
        spare: Sequence = (),
    ) -> None:
        self.backend, self.start, self.plane_residual, self.scale = (
            backend,
            start,
            plane_residual,
            scale,
        )
        self.tiles = tiles or (None, None)
        plane = partial(backend.plane, start.shape)
        free = [each for memory in spare for each in backend.planes_in(memory, start.shape)]

        def scratch() -> Plane:
            return free.pop() if free else plane()

        self.gains, self.links = (plane(NAN), scratch()), (plane(), plane())
        self.halves = scratch(), scratch()
        self.result, self.direction, self.residual = plane(), plane(), scratch()

    def operator(self, guide: Plane, settings: Refinement) -> tuple[Window, System]:
        gain = self._gain(settings)
        window = Window(
            self.start, guide, *self.gains, settings.depth_spread, settings.color_spread
        )
        weights = gain * settings.affinity, gain * settings.variation, settings.smoothing
        return window, System(*self.halves, *self.links, *weights)

    def steps(self, guide: Plane, settings: Refinement) -> list[Step]:
        def run(function: object, *args: object, total: Plane = None) -> None:
            tiles = self.tiles[function in (begin, forward)]  # these two prepare neighbours too
            steps.append(
                self.backend.bind(function, self.start.shape, *args, total=total, tiles=tiles)
            )

        sums = self.backend.dense((2 * settings.rounds * settings.steps + 2, 1, 1), 0, np.float64)
        zero, unused, *free = sums
        steps: list[Step] = [self.backend.zero(sums)]
        x, p, r = self.result, self.direction, self.residual
        window, system = self.operator(guide, settings)
        choice = Choice(self.plane_residual, self.scale, self._gain(settings) * settings.edge)

        run(begin, window, choice, x, p)
        for _ in range(settings.rounds):
            run(forward, window, system, x, 1, total=unused)
            length = Fraction(zero, zero)  # of the last step: r'z over p'H p
            for step in range(settings.steps):
                rz, curvature = free.pop(), free.pop()
                run(backward, window, system, p if step else x, r, length, int(step == 0), total=rz)
                run(update_direction, window, system, r, p, Fraction(rz, length.numerator))
                run(forward, window, system, p, 0, total=curvature)
                length = Fraction(rz, curvature)
                run(advance, x, p, length)
        if self.tiles[0] is not None:
            run(fill, window.depth_gain, NAN)  # the next frame may leave these tiles out
        return steps

    def _gain(self, settings: Refinement) -> float:
        return float(self.scale**settings.growth)
