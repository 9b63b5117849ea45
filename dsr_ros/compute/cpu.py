"""Run kernels on the CPU: a vector of pixels at a time, on threads that share out the rows."""

import os
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import groupby
from typing import Any

import numpy as np

from dsr_ros.compute.backend import TILE, Backend, check_tiles, kernel
from dsr_ros.compute.cpu_lanes import lane_sum, or_zero
from dsr_ros.compute.lanes import Plane, splat
from dsr_ros.compute.memory import Shape, Step
from dsr_ros.compute.scheduler import Scheduler, Task
from dsr_ros.compute.simd import LANES

_ROWS = 8  # to a job, where there are no tiles


@cache
def _by_rows(site: Any) -> Any:
    @kernel
    def sweep(job: int, _: int, shape: Shape, sums: Plane, args: tuple) -> None:
        total = splat(0)
        for y in range(job * _ROWS, min((job + 1) * _ROWS, shape[0])):
            for x in range(0, shape[1], LANES):
                total += or_zero(site(y, x, *args))
        sums[job, 0] = lane_sum(total)

    return sweep


@kernel
def _any_active(tiles: Plane, row: int, left: int, right: int) -> bool:
    """Of the tiles under these columns of pixels."""
    active = False
    for column in range(left // TILE, min((right + TILE - 1) // TILE, tiles.shape[1])):
        active |= tiles[row, column] > 0
    return active


@cache
def _by_tiles(site: Any) -> Any:
    """Down each tile, so that whatever depends on the column alone is worked out once."""

    @kernel
    def sweep(
        job: int, _: int, shape: Shape, sums: Plane, args: tuple, tiles: Plane, scale: int
    ) -> None:
        total, rows = splat(0), TILE // scale
        for x in range(0, shape[1], LANES):
            if _any_active(tiles, job, x * scale, (x + LANES) * scale):
                for y in range(job * rows, min((job + 1) * rows, shape[0])):
                    total += or_zero(site(y, x, *args))
        sums[job, 0] = lane_sum(total)

    return sweep


@kernel
def _add_up(_: int, __: int, sums: Plane, total: Plane) -> None:
    """In the jobs' order, so that the total does not depend on the threads."""
    for job in range(len(sums)):
        total[0, 0] += sums[job, 0]


@kernel
def _zero(job: int, jobs: int, octets: Plane) -> None:
    for y in range(len(octets) * job // jobs, len(octets) * (job + 1) // jobs):
        for x in range(octets.shape[1]):
            octets[y, x] = 0


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Program:
    """A step of tasks and of other steps. Tasks that follow each other run in one native call."""

    def __init__(self, scheduler: Scheduler, parts: Sequence[Task | Step]) -> None:
        self.scheduler, self.parts = scheduler, parts

    def __call__(self) -> None:
        for call in self.calls:
            call()

    @cached_property
    def calls(self) -> list[Step]:
        calls: list[Any] = []
        for native, parts in groupby(self.parts, lambda part: isinstance(part, Task)):
            group: list[Any] = list(parts)
            calls += [self.scheduler.replay(group)] if native else group
        return calls


class CpuBackend(Backend):
    xp = np
    tile_pixels = 600_000

    def __init__(self, threads: int = 1) -> None:
        self.threads, self._scheduler = threads, Scheduler(threads)

    def __str__(self) -> str:
        return f"{self.threads} thread{'s' * (self.threads > 1)}"

    def address(self, array: np.ndarray) -> int:
        return array.ctypes.data

    def bind(
        self,
        function: Any,
        shape: Shape,
        *args: Any,
        total: Plane = None,
        tiles: Plane = None,
        scale: int = 1,
    ) -> Step:
        last: tuple
        if tiles is None:
            sweep, rows, last = _by_rows(function), _ROWS, ()
        else:
            check_tiles(tiles, shape, scale)
            sweep, rows, last = _by_tiles(function), TILE // scale, (tiles, scale)
        sums = np.zeros((-(-shape[0] // rows), 1))
        tasks = [Task(function.__name__, sweep, len(sums), (tuple(shape), sums, args, *last))]
        if total is not None:
            tasks.append(Task(function.__name__, _add_up, 1, (sums, total)))
        return _Program(self._scheduler, tasks)

    def bind_jobs(self, function: Any, jobs: int, *args: Any) -> Step:
        """A step that runs a kernel of `(job, jobs, ...)` for jobs of some microseconds each."""
        return _Program(self._scheduler, [Task(function.__name__, function, jobs, args)])

    def zero(self, array: np.ndarray) -> Step:
        plane = array if array.ndim == 2 else np.frombuffer(array.data, np.uint8)[None]
        return self.bind_jobs(_zero, -(-len(plane) // _ROWS), plane.view(np.uint8))

    def capture(self, steps: Sequence[Step]) -> Step:
        """One step that does what the steps do, in as few calls as can be."""
        nested = (step.parts if isinstance(step, _Program) else [step] for step in steps)
        return _Program(self._scheduler, [part for parts in nested for part in parts])
