"""The IRLS-CG driver. Step counts are fixed and scalars stay on the device, so it never waits."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from dsr_ros.compute.backend import Backend
from dsr_ros.compute.common import NAN, copy
from dsr_ros.compute.lanes import Plane
from dsr_ros.compute.memory import Allocator, Step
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
    reweight,
    update_direction,
)


class Tiles(NamedTuple):
    """Where the solver works; None for everywhere."""

    active: Plane = None  # the tiles that hold an active pixel
    windows: Plane = None  # those that hold any part of such a pixel's window


EVERYWHERE = Tiles()


class Solver:
    """Refines `start`, which is NaN in holes, in place.

    `plane_residual`, which is `scale` times coarser, is held against `Refinement.edge`.
    """

    def __init__(
        self,
        backend: Backend,
        start: Plane,
        plane_residual: Plane,
        scale: int,
        scratch: Allocator | None = None,
    ) -> None:
        self.backend, self.start, self.scale = backend, start, scale
        self.plane_residual = plane_residual
        plane, shape = (scratch or backend).plane, start.shape
        self.gains, self.halves = (plane(shape, NAN), plane(shape)), (plane(shape), plane(shape))
        self.iterate, self.direction = plane(shape), plane(shape)

    @cached_property
    def residual(self) -> Plane:
        """Only a round's third step needs one. For its second, the direction is the residual."""
        return self.backend.plane(self.start.shape)

    @cached_property
    def anchor(self) -> Plane:
        """Only later rounds need one. The first takes its weights from the start."""
        return self.backend.plane(self.start.shape, NAN)

    def operator(self, guide: Plane, settings: Refinement) -> tuple[Window, System]:
        gain = self._gain(settings)
        window = Window(
            self.start, guide, *self.gains, settings.depth_spread, settings.color_spread
        )
        weights = gain * settings.affinity, gain * settings.variation, settings.smoothing
        return window, System(*self.halves, self.start, *weights)

    def choice(self, settings: Refinement) -> Choice:
        return Choice(self.plane_residual, self.scale, self._gain(settings) * settings.edge)

    def steps(self, guide: Plane, settings: Refinement, tiles: Tiles = EVERYWHERE) -> list[Step]:
        def run(function: object, *args: object, total: Plane = None) -> None:
            cover = tiles.windows if function in (begin, reweight) else tiles.active
            steps.append(
                self.backend.bind(function, self.start.shape, *args, total=total, tiles=cover)
            )

        sums = self.backend.dense((2 * settings.rounds * settings.steps + 2, 1, 1), 0, np.float64)
        zero, unused, *free = sums
        steps: list[Step] = [self.backend.zero(sums)]
        x, p = self.iterate, self.direction
        window, system = self.operator(guide, settings)

        run(begin, window, self.choice(settings), x, p, system.shared)
        for round_ in range(settings.rounds):
            if round_:
                system = system._replace(anchor=self.anchor)
                run(reweight, self.start, x, self.anchor)
            run(forward, window, system, x, total=unused)
            length = Fraction(zero, zero)  # of the last step: r'z over p'H p
            for step in range(settings.steps):
                rz, curvature = free.pop(), free.pop()
                z = self.residual if step > 1 else p
                run(backward, window, system, p if step else x, z, length, int(step == 0), total=rz)
                if 0 < step < settings.steps - 1:
                    run(copy, system.own, self.residual)
                run(update_direction, window, system, p, Fraction(rz, length.numerator))
                run(forward, window, system, p, total=curvature)
                length = Fraction(rz, curvature)
                last = (round_ + 1, step + 1) == (settings.rounds, settings.steps)
                run(advance, window, x, p, length, self.start if last else x)
        return steps

    def _gain(self, settings: Refinement) -> float:
        return float(self.scale**settings.growth)
