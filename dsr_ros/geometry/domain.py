"""The working domain, in which depth has no unit: the ways in and out.

It is 100 ln(depth), where 1 is a per cent; or else depth scaled so that the frame's greatest
reading is 255.
"""

from dsr_ros.compute.backend import Backend, kernel
from dsr_ros.compute.common import INF, NAN, exp, fill, log
from dsr_ros.compute.lanes import (
    Plane,
    Vec,
    load,
    load_one,
    scatter_min,
    splat,
    store,
    where,
)
from dsr_ros.compute.memory import Step

LEVELS = 255.0
SMALLEST, LARGEST = 1e-30, 1e30  # no reading lies outside these


@kernel
def reading(inverse: Plane, y: int, x: int) -> Vec:
    value = 1 / load(inverse, y, x)
    return where((value > SMALLEST) & (value < LARGEST), value, NAN)


@kernel
def find_gain(y: int, x: int, inverse: Plane, gain: Plane) -> None:
    candidate = LEVELS / reading(inverse, y, x)
    scatter_min(gain, splat(0), splat(0), candidate, candidate < load_one(gain, 0, 0))


@kernel
def to_working(y: int, x: int, inverse: Plane, depth: Plane, gain: Plane, logarithmic: int) -> None:
    value = reading(inverse, y, x)
    store(depth, y, x, 100 * log(value) if logarithmic else value * load_one(gain, 0, 0))


@kernel
def from_working(y: int, x: int, depth: Plane, out: Plane, gain: Plane, logarithmic: int) -> None:
    value = load(depth, y, x)
    value = exp(value * 0.01) if logarithmic else value / load_one(gain, 0, 0)
    store(out, y, x, where(value > 0, value, NAN))


class Domain:
    def __init__(self, backend: Backend, logarithmic: bool) -> None:
        self.backend, self.logarithmic = backend, int(logarithmic)
        self.gain = backend.plane((1, 1))

    def enter(self, inverse: Plane, measure: bool = True) -> tuple[Plane, list[Step]]:
        """Depth in the working domain from 1/z, and the steps that make it.

        Without `measure`, the linear domain's gain is the caller's to set.
        """
        bind, shape = self.backend.bind, inverse.shape
        working = self.backend.plane(shape, NAN)
        steps = []
        if measure and not self.logarithmic:
            steps += [
                bind(fill, (1, 1), self.gain, INF),
                bind(find_gain, shape, inverse, self.gain),
            ]
        steps.append(bind(to_working, shape, inverse, working, self.gain, self.logarithmic))
        return working, steps

    def leave(self, depth: Plane, out: Plane) -> Step:
        """The step that writes depth in the input's unit."""
        args = depth, out, self.gain, self.logarithmic
        return self.backend.bind(from_working, out.shape, *args)
