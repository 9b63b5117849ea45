"""What earlier frames measured where this one has holes."""

from typing import NamedTuple

from dsr_ros.compute.backend import Backend, kernel
from dsr_ros.compute.common import INF, NAN, extremes, fill, otherwise
from dsr_ros.compute.lanes import (
    Mask,
    Plane,
    Vec,
    anywhere,
    columns,
    gather,
    known,
    load,
    load_one,
    scatter_min,
    splat,
    store,
    where,
)
from dsr_ros.compute.memory import Shape, Step
from dsr_ros.geometry.projection import DeviceCamera, nearest_pixel, reproject
from dsr_ros.pipeline.surroundings import same_surface

OLDEST = 12  # frames for which a reading is kept in a lasting hole


class Readings(NamedTuple):
    inverse: Plane
    age: Plane  # in frames

    @classmethod
    def blank(cls, backend: Backend, shape: Shape) -> "Readings":
        return cls(backend.plane(shape, NAN), backend.plane(shape))


class Past(NamedTuple):
    """The last frame's readings and those that it recalled."""

    readings: Readings
    camera: DeviceCamera
    pose: Plane  # from this frame to the last
    trusted: Plane  # 1 if the pose is known
    kept: Plane  # 1 if the readings are the last frame's


@kernel
def usable(past: Past) -> bool:
    return anywhere(load_one(past.trusted, 0, 0) * load_one(past.kept, 0, 0) > 0)


@kernel
def invert_pose(y: int, x: int, pose: Plane, inverse: Plane) -> None:
    value = shift = splat(0)
    for i in range(3):
        value = where(columns(x) == i, load_one(pose, i, y), value)
        shift -= load_one(pose, i, y) * load_one(pose, i, 3)
    store(inverse, y, x, where(columns(x) == 3, shift, value))


@kernel
def warp(y: int, x: int, past: Past, forward: Plane, inverse: Plane, z_buffer: Plane) -> None:
    if usable(past):
        then = load(past.readings.inverse, y, x)
        u, v, now = reproject(past.camera, forward, past.camera, y, x, then)
        row, column = nearest_pixel(past.camera, u, v)
        in_hole = ~known(gather(inverse, row, column)) & (row >= 0)
        scatter_min(z_buffer, row, column, 1 / now, in_hole & (now > 0))


@kernel
def look_up(y: int, x: int, past: Past, inverse: Plane, z_buffer: Plane, now: Readings) -> None:
    """The z-buffer has cracks and steps, so it only says where to look in the last frame."""
    value = load(inverse, y, x)
    age = splat(0)
    if anywhere(~known(value)) and usable(past):
        z, _ = extremes(z_buffer, y, x)
        _, beside = extremes(inverse, y, x)
        guess = where(z < INF, 1 / z, beside)
        found = ~known(value)
        for _round in range(2):
            u, v, predicted = reproject(past.camera, past.pose, past.camera, y, x, guess)
            row, column = nearest_pixel(past.camera, u, v)
            then = gather(past.readings.inverse, row, column)
            guess *= then / predicted
            age = where(known(value), 0, gather(past.readings.age, row, column) + 1)
            found = same_surface(predicted, then) & (age <= OLDEST)
        value = otherwise(value, where(found, guess, NAN))
    store(now.inverse, y, x, value)
    store(now.age, y, x, age)


@kernel
def contradicts(past: Past, y: int, x: int, inverse: Vec) -> Mask:
    """Whether the last frame saw only other surfaces around the place of a cell's reading."""
    u, v, predicted = reproject(past.camera, past.pose, past.camera, y, x, inverse)
    row, column = nearest_pixel(past.camera, u, v)
    other = known(predicted)
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            then = gather(past.readings.inverse, row + dy, column + dx)
            other = other & known(then) & ~same_surface(predicted, then)
    return other


@kernel
def keep(y: int, x: int, now: Readings, past: Readings) -> None:
    store(past.inverse, y, x, load(now.inverse, y, x))
    store(past.age, y, x, load(now.age, y, x))


class Recall:
    """After `steps`, `now` holds this frame's 1/z, with earlier readings in its holes.

    `past` stays the last frame's until the steps of `keeping` have run.
    """

    def __init__(self, backend: Backend, inverse: Plane, past: Past) -> None:
        shape, bind = inverse.shape, backend.bind
        self.past, self.now = past, Readings.blank(backend, shape)
        forward, z_buffer = backend.plane((3, 4)), backend.plane(shape, NAN)
        self.steps: list[Step] = [
            bind(invert_pose, (3, 4), past.pose, forward),
            bind(fill, shape, z_buffer, NAN),
            bind(warp, shape, past, forward, inverse, z_buffer),
            bind(look_up, shape, past, inverse, z_buffer, self.now),
        ]
        self.keeping = [
            bind(keep, shape, self.now, past.readings),
            bind(fill, (1, 1), past.kept, 1.0),
        ]
