"""The camera's motion since the last frame, by projective point-to-plane ICP on a grid of samples.

In 1/z a plane is N . P = 1, so N . P - 1 is a point's distance from it along the ray, as a share
of the range. Motion is a turn (half its rotation vector, for Cayley's formula) and a shift.
"""

import math
from typing import NamedTuple

import numpy as np

from dsr_ros.compute.backend import Backend, kernel
from dsr_ros.compute.common import NAN, clamp, otherwise
from dsr_ros.compute.lanes import (
    Plane,
    Vec,
    columns,
    floor,
    gather,
    gather_pair,
    known,
    load,
    load_one,
    splat,
    store,
    where,
)
from dsr_ros.compute.memory import Step
from dsr_ros.geometry.projection import DeviceCamera, in_image, move, project, ray_at, upload
from dsr_ros.pipeline.frame import Estimate

SAMPLES = 2500
TOLERANCES = (
    0.08,
    0.04,
    0.03,
    0.02,
    0.01,
    0.005,
    0.003,
    0.002,
)  # of each round, as shares of the range
CURVED = 0.02  # a sample whose surroundings leave their plane by this share is not used
UNMODELLED = 0.001  # error, as a share of the range, that even a perfect sensor's samples get
DAMPING = 1e-4
INERTIA = 0.9  # the share of the last motion that the next search starts from
LEAST_AGREEMENT = 0.25  # of the samples; below it the motion is unknown

RESIDUAL, AGREES, USABLE, TERMS = range(6, 10)  # the first six terms are the Jacobian's


class Samples(NamedTuple):
    u: Plane  # the ray
    v: Plane
    inverse: Plane
    across: Plane  # the slope of 1/z along u and v
    down: Plane
    spread: Plane  # the expected error, as a share of the range


@kernel
def sample(
    y: int, x: int, cells: Estimate, camera: DeviceCamera, stride: int, out: Samples
) -> None:
    reach = (stride + 2) // 3
    row = clamp(splat(y * stride + stride // 2), reach, camera.height - 1 - reach)
    column = clamp(columns(x) * stride + stride // 2, reach, camera.width - 1 - reach)
    centre = gather(cells.inverse, row, column)
    left = gather(cells.inverse, row, column - reach)
    right = gather(cells.inverse, row, column + reach)
    above = gather(cells.inverse, row - reach, column)
    below = gather(cells.inverse, row + reach, column)
    u, v = ray_at(camera, row, column)
    next_u, next_v = ray_at(camera, row + reach, column + reach)
    bend = abs(left + right - 2 * centre) + abs(above + below - 2 * centre)
    slope = (abs(right - left) + abs(below - above)) / (8 * reach)
    store(out.u, y, x, u)
    store(out.v, y, x, v)
    store(out.inverse, y, x, where(bend < CURVED * centre, centre, NAN))
    store(out.across, y, x, 0.5 * (right - left) / (next_u - u))
    store(out.down, y, x, 0.5 * (below - above) / (next_v - v))
    store(out.spread, y, x, (gather(cells.noise, row, column) + slope) / centre + UNMODELLED)


@kernel
def bilinear(plane: Plane, row: Vec, column: Vec) -> Vec:
    top = floor(row)
    left = floor(column)
    upper, upper_right = gather_pair(plane, top, left)
    lower, lower_right = gather_pair(plane, top + 1, left)
    upper += (upper_right - upper) * (column - left)
    lower += (lower_right - lower) * (column - left)
    return upper + (lower - upper) * (row - top)


@kernel
def linearise(
    y: int,
    x: int,
    samples: Samples,
    history: Plane,
    camera: DeviceCamera,
    pose: Plane,
    tolerance: float,
    terms: Plane,
    rows: int,
) -> None:
    """Each sample's row of the weighted least-squares problem, a term under the other."""
    u = load(samples.u, y, x)
    v = load(samples.v, y, x)
    inverse = load(samples.inverse, y, x)
    then_u, then_v, predicted = move(pose, u, v, inverse)
    column, row = project(camera, then_u, then_v)
    seen = in_image(camera, column, row, 0.0)
    residual = bilinear(history, where(seen, row, 0), where(seen, column, 0)) / predicted - 1
    a = load(samples.across, y, x)
    b = load(samples.down, y, x)
    usable = seen & known(residual * a * b)
    spread = load(samples.spread, y, x)
    outlying = residual / (tolerance + 2 * spread)
    agreement = 1 / (1 + outlying * outlying)
    weight = agreement / spread
    c = inverse - a * u - b * v
    lever = weight / inverse
    store(terms, y, x, where(usable, lever * (v * c - b), 0))
    store(terms, y + rows, x, where(usable, lever * (a - u * c), 0))
    store(terms, y + 2 * rows, x, where(usable, lever * (u * b - v * a), 0))
    store(terms, y + 3 * rows, x, where(usable, weight * a, 0))
    store(terms, y + 4 * rows, x, where(usable, weight * b, 0))
    store(terms, y + 5 * rows, x, where(usable, weight * c, 0))
    store(terms, y + RESIDUAL * rows, x, where(usable, weight * residual, 0))
    store(terms, y + AGREES * rows, x, where(usable, agreement, 0))
    store(terms, y + USABLE * rows, x, where(usable, 1, 0))


@kernel
def multiply(y: int, x: int, terms: Plane, rows: int, products: Plane) -> None:
    """Row y is for one pair of terms: their products, summed down each column of samples.

    Only the pairs that are used are worked out, and each in one order.
    """
    total = splat(0)
    one, other = y // TERMS, y % TERMS
    for row in range(rows if one <= other <= RESIDUAL or one == other else 0):
        total += load(terms, one * rows + row, x) * load(terms, other * rows + row, x)
    store(products, y, x, total)


@kernel
def add_up(y: int, x: int, products: Plane, width: int, system: Plane) -> None:
    total = splat(0)
    pair = min(y, y % TERMS * TERMS + y // TERMS)
    for column in range(width):
        total += load_one(products, pair, column)
    store(system, y, x, total)


@kernel
def entry(system: Plane, row: int, column: int) -> Vec:
    return load_one(system, row * TERMS + column, 0)


@kernel
def solve(y: int, x: int, system: Plane, motion: Plane) -> None:
    """One damped Gauss-Newton step, by Gauss-Jordan elimination. Both planes are one column."""
    for first in range(2):
        trace = splat(1e-20)
        for i in range(3 * first, 3 * first + 3):
            trace += entry(system, i, i)
        for i in range(3 * first, 3 * first + 3):
            store(system, i * TERMS + i, x, entry(system, i, i) + DAMPING * trace)
    for pivot in range(6):
        for row in range(6):
            if row != pivot:
                factor = entry(system, row, pivot) / entry(system, pivot, pivot)
                for column in range(pivot, RESIDUAL + 1):
                    value = entry(system, row, column) - factor * entry(system, pivot, column)
                    store(system, row * TERMS + column, x, value)
    for i in range(6):
        step = otherwise(entry(system, i, RESIDUAL) / entry(system, i, i), 0)
        store(motion, i, x, load_one(motion, i, 0) - step * (0.5 if i < 3 else 1.0))


@kernel
def to_pose(y: int, x: int, motion: Plane, pose: Plane) -> None:
    """Row y of the 3x4 pose that takes this frame's points to the last frame's."""
    own = load_one(motion, y, 0)
    after = load_one(motion, (y + 1) % 3, 0)
    before = load_one(motion, (y + 2) % 3, 0)
    gain = 2 / (1 + own * own + after * after + before * before)
    value = where(columns(x) == y, 1 - gain * (after * after + before * before), 0)
    value = where(columns(x) == (y + 1) % 3, gain * (own * after - before), value)
    value = where(columns(x) == (y + 2) % 3, gain * (own * before + after), value)
    store(pose, y, x, where(columns(x) == 3, load_one(motion, 3 + y, 0), value))


@kernel
def conclude(y: int, x: int, system: Plane, motion: Plane, trusted: Plane) -> None:
    """Say whether the motion was found, and turn it into the next frame's first guess."""
    found = entry(system, AGREES, AGREES) > LEAST_AGREEMENT * entry(system, USABLE, USABLE)
    store(trusted, y, x, where(found, 1, 0))
    for i in range(6):
        store(motion, i, x, where(found, INERTIA * load_one(motion, i, 0), 0))


class Motion:
    """After `steps`, `pose` leads from `cells` to `history`; `trusted` is 1 if it is known."""

    def __init__(
        self, backend: Backend, camera: DeviceCamera, cells: Estimate, history: Plane
    ) -> None:
        stride = max(2, round(math.sqrt(camera.height * camera.width / SAMPLES)))
        grid = rows, width = max(1, camera.height // stride), max(1, camera.width // stride)
        self.backend, bind, plane = backend, backend.bind, backend.plane
        self.pose, self.trusted, self._motion = plane((3, 4)), plane((1, 1)), plane((6, 1))
        samples = Samples(*(plane(grid, NAN) for _ in Samples._fields))
        terms, products = plane((TERMS * rows, width)), plane((TERMS * TERMS, width))
        system = plane((TERMS * TERMS, 1))
        posing = bind(to_pose, (3, 4), self._motion, self.pose)
        self.steps: list[Step] = [bind(sample, grid, cells, camera, stride, samples), posing]
        for tolerance in TOLERANCES:
            self.steps += [
                bind(linearise, grid, samples, history, camera, self.pose, tolerance, terms, rows),
                bind(multiply, products.shape, terms, rows, products),
                bind(add_up, system.shape, products, width, system),
                bind(solve, (1, 1), system, self._motion),
                posing,
            ]
        self.steps.append(bind(conclude, (1, 1), system, self._motion, self.trusted))

    def reset(self) -> None:
        upload(self.backend, self._motion, np.zeros((6, 1)))
