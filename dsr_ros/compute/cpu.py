"""Run kernels on the CPU: a vector of pixels at a time, on threads that share out the rows."""

import contextlib
import hashlib
import inspect
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from types import FunctionType
from typing import Any

import numba
import numpy as np

from dsr_ros.compute import cpu_lanes, lanes, primitives, simd
from dsr_ros.compute.backend import JIT_OPTIONS, TILE, Backend, Shape, Step, kernel, tile_shape
from dsr_ros.compute.cpu_lanes import add_total, claim
from dsr_ros.compute.lanes import Plane, splat
from dsr_ros.compute.simd import LANES

_ROWS = 8  # that a thread claims at a time
_PIXELS_PER_THREAD, _JOBS_PER_THREAD = 16_000, 6  # less work is not worth waking a thread for

site: Any = None  # each kernel gets its own copy of a sweep, in which this names the kernel


@kernel
def _next_job(progress: Plane, thread: int, count: int) -> int:
    """A job from the thread's own share, or else from another's; -1 if none is left.

    Its share is the same part of the image in every step, which is then in its core's cache.
    """
    threads = len(progress)
    for turn in range(threads):
        owner = (thread + turn) % threads
        job = count * owner // threads + claim(progress, owner)
        if job < count * (owner + 1) // threads:
            return job
    return -1


@kernel
def _next_run(tiles: Plane, row: int, start: int) -> tuple[int, int]:
    """The pixels from the first active tile at or after pixel `start`, to the next idle one."""
    first = start // TILE
    while first < tiles.shape[1] and not tiles[row, first] > 0:
        first += 1
    last = first
    while last < tiles.shape[1] and tiles[row, last] > 0:
        last += 1
    return first * TILE, last * TILE


def _sweep(
    thread: int, progress: Plane, count: int, shape: Shape, tiles: Plane, total: Plane, args: tuple
) -> None:
    job = _next_job(progress, thread, count)
    while job >= 0:
        left, right = _next_run(tiles, job * _ROWS // TILE, 0)
        while left < right:
            for y in range(job * _ROWS, min((job + 1) * _ROWS, shape[0])):
                for x in range(left, min(right, shape[1]), LANES):
                    site(y, x, *args)
            left, right = _next_run(tiles, job * _ROWS // TILE, right)
        job = _next_job(progress, thread, count)


def _sweep_and_sum(
    thread: int, progress: Plane, count: int, shape: Shape, tiles: Plane, total: Plane, args: tuple
) -> None:
    job = _next_job(progress, thread, count)
    while job >= 0:
        partial = splat(0)
        left, right = _next_run(tiles, job * _ROWS // TILE, 0)
        while left < right:
            for y in range(job * _ROWS, min((job + 1) * _ROWS, shape[0])):
                for x in range(left, min(right, shape[1]), LANES):
                    partial += site(y, x, *args)
            left, right = _next_run(tiles, job * _ROWS // TILE, right)
        add_total(total, partial)
        job = _next_job(progress, thread, count)


def _work_off(thread: int, progress: Plane, count: int, args: tuple) -> None:
    job = _next_job(progress, thread, count)
    while job >= 0:
        site(job, count, *args)
        job = _next_job(progress, thread, count)


@cache
def _foundations() -> str:
    return "".join(map(inspect.getsource, (cpu_lanes, lanes, primitives, simd)))


@cache
def _fingerprint(function: Any) -> str:
    """A digest of a kernel's code, with the constants and the kernels that it names."""
    code = function.py_func.__code__
    parts = [code.co_code, code.co_consts, code.co_names]
    for value in map(function.py_func.__globals__.get, code.co_names):
        if hasattr(value, "py_func"):
            parts.append(_fingerprint(value))
        elif isinstance(value, int | float | tuple):
            parts.append(value)
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _field_names(kind: Any) -> list:
    members: Any = kind if isinstance(kind, tuple | numba.types.BaseTuple) else ()
    return [getattr(kind, "fields", ()), *map(_field_names, members)]


@cache
def _compile(function: Any, sweep: Any, signature: tuple) -> Callable:
    """Numba's disk cache watches one file only, so the name tells of all the code used."""
    copy = FunctionType(sweep.__code__, {**globals(), "site": function})
    used = _fingerprint(function), _field_names(signature), _foundations()
    digest = hashlib.sha256(repr(used).encode()).hexdigest()
    copy.__qualname__ = f"{function.__name__}_{digest[:12]}"
    dispatcher = numba.njit(nogil=True, **JIT_OPTIONS)(copy)
    with contextlib.suppress(RuntimeError):  # nowhere to write
        dispatcher.enable_caching()
    return dispatcher.compile(signature)


def _type_of(value: Any) -> Any:
    if isinstance(value, tuple):
        return numba.types.BaseTuple.from_types(tuple(map(_type_of, value)), type(value))
    if isinstance(value, np.ndarray):
        return _plane_type(value.dtype)
    return numba.int64 if isinstance(value, int) else numba.float32


@cache
def _plane_type(dtype: np.dtype) -> Any:
    return numba.types.Array(numba.from_dtype(dtype), 2, "A")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class CpuBackend(Backend):
    xp = np
    tile_pixels = 310_000

    def __init__(self, threads: int = 1) -> None:
        self.threads = threads
        self._helpers = [ThreadPoolExecutor(1, "dsr") for _ in range(threads - 1)]

    def __str__(self) -> str:
        return f"{self.threads} thread{'s' * (self.threads > 1)}"

    def address(self, array: np.ndarray) -> int:
        return array.ctypes.data

    def bind(
        self, function: Any, shape: Shape, *args: Any, total: Plane = None, tiles: Plane = None
    ) -> Step:
        down, across = tile_shape(shape)
        tiles = np.ones((down, across), np.float32) if tiles is None else tiles[:down, :across]
        if tiles.shape != (down, across):
            raise ValueError(f"{tiles.shape} tiles do not cover {shape} pixels")
        sweep, total = (_sweep, np.zeros((1, 1))) if total is None else (_sweep_and_sum, total)
        values = -(-shape[0] // _ROWS), tuple(shape), tiles, total, args
        return self._shared(function, sweep, values, shape[0] * shape[1] // _PIXELS_PER_THREAD)

    def bind_jobs(self, function: Any, count: int, *args: Any) -> Step:
        """A step that runs a kernel of `(job, count, ...)` for jobs of some microseconds each."""
        return self._shared(function, _work_off, (count, args), count // _JOBS_PER_THREAD)

    def _shared(self, function: Any, sweep: Any, values: tuple, most_threads: int) -> Step:
        helpers = list(enumerate(self._helpers[: max(most_threads - 1, 0)], 1))
        progress = self.dense((1 + len(helpers), 16), 0, np.int64)  # in separate cache lines
        values = progress, *values
        compiled = _compile(function, sweep, tuple(map(_type_of, (0, *values))))

        def step() -> None:
            progress.fill(0)
            calls = [helper.submit(compiled, thread, *values) for thread, helper in helpers]
            compiled(0, *values)
            for call in calls:
                if not call.cancel():  # a thread that woke too late finds no jobs left
                    call.result()

        return step
