"""Stage: average each cell with what earlier frames saw of the same surface.

History counts only where it agrees with the new frame to within the noise, so it can move a cell
by no more than that. It never fills a hole.
"""

from typing import NamedTuple

from dsr_ros.compute.backend import Backend, Step, kernel
from dsr_ros.compute.common import NAN, clamp, fill, otherwise
from dsr_ros.compute.lanes import (
    Plane,
    floor,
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
from dsr_ros.geometry.projection import DeviceCamera, in_image, reproject
from dsr_ros.pipeline.frame import Estimate, Frame
from dsr_ros.pipeline.motion import Motion, bilinear

LONGEST = 12.0  # frames that history may count for
GATE = 1.4  # noises: history that differs by more loses weight,
CLOSED = 1.8  # until it has none at this many gates
ALONE = 1.2  # gates, for one cell's difference; the mean over the cells around it gets 1
NEARER = 0.85  # the gate is narrower by this factor for a reading that is nearer than its history


class Track(NamedTuple):
    inverse: Plane
    count: Plane  # of the frames that it stands for


@kernel
def look_back(
    y: int,
    x: int,
    inverse: Plane,
    camera: DeviceCamera,
    pose: Plane,
    trusted: Plane,
    past: Track,
    difference: Track,
) -> None:
    """What must be added to each cell's 1/z to give its history's."""
    now = load(inverse, y, x)
    column, row, predicted = reproject(camera, pose, camera, y, x, now)
    seen = in_image(camera, column, row, 0.5) & (load_one(trusted, 0, 0) > 0)
    row = where(seen, clamp(row, 0, camera.height - 1.001), 0)
    column = where(seen, clamp(column, 0, camera.width - 1.001), 0)
    then = bilinear(past.inverse, row, column)
    store(difference.inverse, y, x, where(seen, now * (then / predicted - 1), NAN))
    store(difference.count, y, x, gather(past.count, floor(row + 0.5), floor(column + 0.5)))


@kernel
def blend(y: int, x: int, difference: Track, cells: Estimate, past: Track) -> None:
    error = load(cells.error, y, x)
    gate = GATE * load(cells.noise, y, x)
    own = load(difference.inverse, y, x)
    limit = CLOSED * ALONE * gate
    pooled = splat(0)
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            near = otherwise(load(difference.inverse, y + 2 * dy, x + 2 * dx), own)
            pooled += clamp(near, -limit, limit)
    gates = maximum(abs(own) * (1 / ALONE), abs(pooled) * (1.0 / 9)) / (
        gate * where(own < 0, NEARER, 1)
    )
    count = load(difference.count, y, x)
    agreement = clamp((CLOSED - gates) * (1 / (CLOSED - 1)), 0, 1)
    weight = where(known(own * agreement), agreement * count / (count + 1), 0)
    fused = load(cells.inverse, y, x) + weight * otherwise(own, 0)
    store(cells.inverse, y, x, fused)
    store(cells.error, y, x, error * sqrt(1 - weight))
    store(past.inverse, y, x, fused)
    store(past.count, y, x, minimum(1 / (1 - weight), LONGEST))


class History:
    def __init__(self, backend: Backend, camera: DeviceCamera, cells: Estimate) -> None:
        shape, bind = cells.inverse.shape, backend.bind
        self.past, difference = (
            Track(backend.plane(shape, NAN), backend.plane(shape)) for _ in "ab"
        )
        self.motion = motion = Motion(backend, camera, cells, self.past.inverse)
        self._forget = bind(fill, shape, self.past.inverse, NAN)
        found = motion.pose, motion.trusted
        self.steps = [
            *motion.steps,
            bind(look_back, shape, cells.inverse, camera, *found, self.past, difference),
            bind(blend, shape, difference, cells, self.past),
        ]

    def reset(self) -> None:
        self._forget()
        self.motion.reset()


def fuse(frame: Frame) -> list[Step]:
    if not frame.options.temporal:
        return []
    history = frame.remember(
        "history", lambda: History(frame.backend, frame.camera, frame.estimate)
    )
    frame.motion = history.motion.pose
    return history.steps
