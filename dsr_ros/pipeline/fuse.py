"""Stage: average each cell with what earlier frames saw of the same surface.

The difference from history has a wide part, which is what cleaning left of the noise's waves, and
detail. Either counts only while it is within the noise, and history never fills a hole. Something
new is detail that does not count, so it keeps its whole height over the surface behind it.
"""

from typing import NamedTuple

from dsr_ros.compute.backend import Backend, kernel
from dsr_ros.compute.common import NAN, clamp, fill, otherwise
from dsr_ros.compute.lanes import (
    Plane,
    anywhere,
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
from dsr_ros.compute.memory import Allocator, Shape, Step
from dsr_ros.geometry.projection import DeviceCamera, in_image, reproject
from dsr_ros.pipeline.blocks import SAMPLES, between_corners, grids, sample_place
from dsr_ros.pipeline.frame import Estimate, Frame
from dsr_ros.pipeline.motion import Motion, bilinear

LONGEST = 12.0  # frames that history may count for
WIDE = 2.6  # noises: a cell that differs by this much has half its weight in the wide part
LAG = 1.2  # noises: the most that the wide part moves a surface by
OPEN, CLOSED = 1.3, 2.6  # noises of detail, between which its weight falls from all to none
NEARER = 0.85  # both are lower by this factor for a reading that is nearer than its history
QUIETER = 1.5  # history's noise counts up to this many times the new frame's
RETURNED = 0.5  # the share of what cleaning removed that history averages instead,
RELIEF = 3.0  # up to this many noises: real relief is in every frame, and so comes back


class Track(NamedTuple):
    inverse: Plane
    count: Plane  # of the frames that it stands for
    noise: Plane  # the mean over them, which something new cannot inflate


@kernel
def look_back(
    y: int,
    x: int,
    cells: Estimate,
    camera: DeviceCamera,
    pose: Plane,
    trusted: Plane,
    past: Track,
    difference: Track,
) -> None:
    """How many noises nearer each cell's history is than its reading."""
    now = load(cells.inverse, y, x)
    if not anywhere(known(now)):
        store(difference.inverse, y, x, NAN)
        return
    column, row, predicted = reproject(camera, pose, camera, y, x, now)
    seen = in_image(camera, column, row, 0.5) & (load_one(trusted, 0, 0) > 0)
    row = where(seen, clamp(row, 0, camera.height - 1.001), 0)
    column = where(seen, clamp(column, 0, camera.width - 1.001), 0)
    nearest_row = floor(row + 0.5)
    nearest_column = floor(column + 0.5)
    noise = gather(past.noise, nearest_row, nearest_column)
    noise = minimum(noise, QUIETER * load(cells.noise, y, x))
    rise = now * (bilinear(past.inverse, row, column) - predicted) / (predicted * noise)
    store(difference.inverse, y, x, where(seen, rise, NAN))
    store(difference.count, y, x, gather(past.count, nearest_row, nearest_column))
    store(difference.noise, y, x, noise)


@kernel
def sum_blocks(
    y: int, x: int, difference: Plane, shape: Shape, sums: Plane, weights: Plane
) -> None:
    total = weight = splat(0)
    for i in range(SAMPLES):
        for j in range(SAMPLES):
            row, column = sample_place(y, x, i, j, shape)
            value = gather(difference, row, column)
            square = value * value * (1 / (WIDE * WIDE))
            w = otherwise(1 / (1 + square * square * square), 0)
            total += w * otherwise(value, 0)
            weight += w
    store(sums, y, x, total)
    store(weights, y, x, weight)


@kernel
def pool_blocks(y: int, x: int, sums: Plane, weights: Plane, wide: Plane) -> None:
    """At the blocks' corners. Where few samples agree with their history, it fades to 0."""
    total = splat(0)
    weight = splat(SAMPLES)
    for dy in range(-1, 1):
        for dx in range(-1, 1):
            total += load(sums, y + dy, x + dx)
            weight += load(weights, y + dy, x + dx)
    store(wide, y, x, total / weight)


@kernel
def blend(
    y: int, x: int, difference: Track, corners: Plane, gentle: Plane, cells: Estimate, past: Track
) -> None:
    wide = between_corners(corners, y, x)
    detail = load(difference.inverse, y, x) - wide
    size = abs(detail) * where(detail < 0, 1 / NEARER, 1)
    agreement = otherwise(clamp((CLOSED - size) * (1 / (CLOSED - OPEN)), 0, 1), 0)
    count = load(difference.count, y, x)
    weight = where(known(detail), count / (count + 1), 0)
    wide = clamp(wide, -LAG, LAG)  # more is our own misalignment, or a slow movement
    shift = where(detail < 0, maximum(wide, 0), wide)  # something new is never pushed back
    change = weight * (shift + agreement * (otherwise(detail, 0) + wide - shift))
    cleaned = load(cells.inverse, y, x)
    noise = where(known(detail), load(difference.noise, y, x), load(cells.noise, y, x))
    removed = clamp(load(gentle, y, x) - cleaned, -RELIEF * noise, RELIEF * noise)
    fused = cleaned + change * noise + RETURNED * agreement * weight * (1 - weight) * removed
    fused += where(detail < 0, (1 - agreement) * maximum(removed, 0), 0)  # it is new, and no noise
    count = minimum(1 + agreement * count, LONGEST)
    store(past.noise, y, x, noise + (1 - weight) * (load(cells.noise, y, x) - noise))
    store(cells.inverse, y, x, fused)
    store(cells.error, y, x, load(cells.error, y, x) / sqrt(count))
    store(past.inverse, y, x, fused)
    store(past.count, y, x, count)


class History:
    def __init__(
        self,
        backend: Backend,
        camera: DeviceCamera,
        cells: Estimate,
        gentle: Plane,
        scratch: Allocator | None = None,
    ) -> None:
        shape, bind = cells.inverse.shape, backend.bind
        self.past, difference = (
            Track(*(source.plane(shape, start) for start in (NAN, 0, NAN)))
            for source in (backend, scratch or backend)
        )
        self.motion = motion = Motion(backend, camera, cells, self.past.inverse)
        self._forget = bind(fill, shape, self.past.inverse, NAN)
        blocks, corners = grids(shape)
        sums, weights, wide = backend.plane(blocks), backend.plane(blocks), backend.plane(corners)
        found = motion.pose, motion.trusted
        self.steps = [
            *motion.steps,
            bind(look_back, shape, cells, camera, *found, self.past, difference),
            bind(sum_blocks, blocks, difference.inverse, shape, sums, weights),
            bind(pool_blocks, corners, sums, weights, wide),
            bind(blend, shape, difference, wide, gentle, cells, self.past),
        ]

    def reset(self) -> None:
        self._forget()
        self.motion.reset()


def fuse(frame: Frame) -> list[Step]:
    if not frame.options.temporal:
        return []
    history = frame.remember(
        "history",
        lambda: History(frame.backend, frame.camera, frame.estimate, frame.gentle, frame.scratch),
    )
    frame.motion, frame.motion_found = history.motion.pose, history.motion.trusted
    return history.steps
