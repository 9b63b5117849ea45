"""What a sensor's values mean: which are readings, which are out of range, which are dropouts."""

import math
from typing import NamedTuple

import numpy as np

from dsr_ros.compute.backend import Backend, kernel
from dsr_ros.compute.common import INF, NAN, exp, log, otherwise
from dsr_ros.compute.lanes import (
    Plane,
    Vec,
    anywhere,
    gather,
    known,
    load,
    load_one,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    where,
)
from dsr_ros.geometry.domain import LARGEST, SMALLEST
from dsr_ros.geometry.projection import DeviceCamera, ray, upload

SATURATED = 65535  # in 16 bits
AGREEMENT = math.exp(0.06)  # the most that a dropout's neighbours may differ by, as a ratio
MOST_MISSING = 2  # in the 3x3 pixels around a dropout, itself included
NEAR, FAR, CEILING = range(3)


class Sensor(NamedTuple):
    """A depth image for kernels."""

    values: Plane  # its margin holds no readings
    limits: Plane  # of z, and of the values
    cosines: Plane  # of each ray with the axis, if the values are ranges along the rays
    radial: int

    @classmethod
    def of(cls, backend: Backend, values: Plane, radial: bool = False) -> "Sensor":
        cosines = backend.plane(values.shape if radial else (1, 1))
        sensor = cls(values, backend.plane((1, 3)), cosines, int(radial))
        sensor.limit(backend, 0, math.inf)
        return sensor

    def limit(self, backend: Backend, near: float, far: float) -> None:
        """Set the range of valid readings, in the values' unit."""
        ceiling = SATURATED if self.values.dtype == np.uint16 else LARGEST
        upload(backend, self.limits, [[min(near, LARGEST), min(far, LARGEST), ceiling]])


class Cells(NamedTuple):
    """Readings on a grid."""

    depth: Plane  # z in the input's unit; NaN where there is none, and in the margin
    blocked: Plane  # 1 where something is too near or too far, so that no depth may be filled in
    filled: Plane  # 1 where the depth is a dropout's, from its neighbours

    @classmethod
    def blank(cls, backend: Backend, shape: tuple[int, int]) -> "Cells":
        return cls(
            backend.plane(shape, NAN), *(backend.plane(shape, 0, np.uint8) for _ in range(2))
        )


@kernel
def find_cosines(y: int, x: int, camera: DeviceCamera, cosines: Plane) -> None:
    u, v = ray(camera, y, x)
    store(cosines, y, x, 1 / sqrt(1 + u * u + v * v))


@kernel
def interpret(sensor: Sensor, value: Vec, cosine: Vec) -> Vec:
    """z, if it is valid; NaN if there is none; and below zero where it is out of range.

    That is -z for a known depth that is too near, and otherwise -inf.
    """
    z = value * cosine
    z = where(z < load_one(sensor.limits, 0, NEAR), -z, z)
    z = where(z > load_one(sensor.limits, 0, FAR), -INF, z)
    measured = (value > SMALLEST) & (value < load_one(sensor.limits, 0, CEILING))
    return where(measured, z, where(abs(value) == INF, -INF, NAN))


@kernel
def reading(sensor: Sensor, y: int, x: int) -> Vec:
    cosine = load(sensor.cosines, y, x) if sensor.radial else splat(1)
    return interpret(sensor, load(sensor.values, y, x), cosine)


@kernel
def reading_at(sensor: Sensor, row: Vec, column: Vec) -> Vec:
    cosine = gather(sensor.cosines, row, column) if sensor.radial else splat(1)
    return interpret(sensor, gather(sensor.values, row, column), cosine)


@kernel
def count_missing(sensor: Sensor, y: int, x: int) -> Vec:
    """Of the 3x3 pixels. One that is out of range is enough to rule out a dropout."""
    count = splat(0)
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            z = reading(sensor, y + dy, x + dx)
            count += where(z > 0, 0, where(z < 0, MOST_MISSING + 1, 1))
    return count


@kernel
def mend(sensor: Sensor, y: int, x: int, z: Vec) -> Vec:
    """A `reading` with holes of one or two pixels filled, if they touch no other hole and the
    readings around agree. They get the geometric mean of the pairs of opposite neighbours."""
    if not anywhere(~known(z)):
        return z
    if not anywhere(
        ~known(z) & ((reading(sensor, y, x - 1) > 0) | (reading(sensor, y, x + 1) > 0))
    ):
        return z  # which is quicker to tell in large holes
    small = ~known(z) & (count_missing(sensor, y, x) <= MOST_MISSING)
    if not anywhere(small):
        return z
    low = splat(INF)
    high = splat(0)
    for place in range(9):
        row = y + place // 3 - 1
        column = x + place % 3 - 1
        near = reading(sensor, row, column)
        low = minimum(near, low)
        high = maximum(near, high)
        if place != 4 and anywhere(small & ~known(near)):
            small = small & (known(near) | (count_missing(sensor, row, column) <= MOST_MISSING))
    product = splat(1)
    count = splat(0)
    for pair in range(4):
        dy = pair // 3 - 1
        dx = pair % 3 - 1
        both = (reading(sensor, y + dy, x + dx) / low) * (reading(sensor, y - dy, x - dx) / low)
        product *= otherwise(both, 1)
        count += where(known(both), 2, 0)
    return where(small & (high < AGREEMENT * low), low * exp(log(product) / count), z)


@kernel
def read(y: int, x: int, sensor: Sensor, cells: Cells, marked: int) -> None:
    """With `marked`, `cells.filled` already tells of dropouts that were filled before."""
    z = reading(sensor, y, x)
    mended = mend(sensor, y, x, z)
    earlier = load(cells.filled, y, x) if marked else splat(0)
    store(cells.depth, y, x, where(mended > 0, mended, NAN))
    store(cells.blocked, y, x, where(z < 0, 1, 0))
    store(cells.filled, y, x, where(known(mended) & ~known(z), 1, earlier))
