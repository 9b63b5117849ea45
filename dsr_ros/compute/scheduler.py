"""Work through a table of tasks on several threads, in one call into machine code for each.

A task is a kernel's jobs. Any thread may claim any job, and a task starts when the one before is
done. So nothing waits for a thread that is late or has no core, unless it holds a job.
"""

import ctypes
import os
import threading
import weakref
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from queue import SimpleQueue
from typing import Any, NamedTuple

import numpy as np

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.cpu_lanes import (
    fetch_add,
    invoke,
    lock,
    nanoseconds,
    peek,
    sleep_on,
    unlock,
    wake_all,
)
from dsr_ros.compute.lanes import Plane
from dsr_ros.compute.loader import entry_address
from dsr_ros.compute.words import type_of, words_of

_SPIN = 50_000  # nanoseconds before a waiting thread sleeps: about what waking it takes
_JOBS_PER_THREAD = 8  # less work is not worth waking a thread for
_LINE = 16  # words between counters, so that they share no cache line
_DONE = 0  # in a task's first line of counters; each thread's claims follow
_FAILED = 1  # in the first task's: the number of one that failed, counted from 1
_SLEEPERS, _MUTEX, _CONDITION = range(3)  # the rows of a bell

_Entry = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)


class Task:
    """A kernel of `(job, jobs, *args)`, to be run once for each job."""

    def __init__(self, name: str, function: Any, jobs: int, args: tuple) -> None:
        self.name, self.args, self.words = name, args, words_of(args)
        self.row = entry_address(function, tuple(map(type_of, args))), self.words.ctypes.data, jobs


class _Run(NamedTuple):
    table: Plane  # each task's `row`
    counters: Plane  # a row for each task
    bell: Plane  # what threads sleep on


@kernel
def _claim(run: _Run, task: int, thread: int, threads: int) -> int:
    """A job from the thread's own share, or else from another's; -1 if none is left.

    Its share is the same part of the image in every task, which is then in its core's cache.
    """
    jobs = run.table[task, 2]
    for turn in range(threads):
        owner = (thread + turn) % threads
        first, stop, claims = jobs * owner // threads, jobs * (owner + 1) // threads, owner + 1
        if first + peek(run.counters, task, claims * _LINE) < stop:
            job = first + fetch_add(run.counters, task, claims * _LINE, 1)
            if job < stop:
                return job
    return -1


@kernel
def _is_done(run: _Run, task: int) -> bool:
    return peek(run.counters, task, _DONE) == run.table[task, 2]


@kernel
def _wait(run: _Run, task: int) -> None:
    start = nanoseconds()
    while nanoseconds() - start < _SPIN:
        if _is_done(run, task):
            return
    lock(run.bell, _MUTEX)
    fetch_add(run.bell, _SLEEPERS, 0, 1)
    while not _is_done(run, task):
        sleep_on(run.bell, _CONDITION, _MUTEX)
    fetch_add(run.bell, _SLEEPERS, 0, -1)
    unlock(run.bell, _MUTEX)


@kernel
def _work(thread: int, threads: int, run: _Run) -> None:
    for task in range(len(run.table)):
        done, job = 0, _claim(run, task, thread, threads)
        while job >= 0:
            failed = invoke(run.table[task, 0], run.table[task, 1], job, run.table[task, 2])
            if failed and not run.counters[0, _FAILED]:
                run.counters[0, _FAILED] = task + 1
            done, job = done + 1, _claim(run, task, thread, threads)
        if fetch_add(run.counters, task, _DONE, done) + done < run.table[task, 2]:
            _wait(run, task)
        elif done and peek(run.bell, _SLEEPERS, 0):
            lock(run.bell, _MUTEX)  # so that every sleeper has gone to sleep
            unlock(run.bell, _MUTEX)
            wake_all(run.bell, _CONDITION)


def _help(calls: SimpleQueue) -> None:
    while call := calls.get():
        call()
        del call  # an idle thread keeps no buffers alive


class _Helpers:
    """Threads of this process, which sleep between runs and end with this object."""

    def __init__(self, count: int) -> None:
        self.process, self.bell = os.getpid(), np.zeros((3, _LINE), np.int64)
        libc = ctypes.CDLL(None)
        libc.pthread_mutex_init(self.bell[_MUTEX].ctypes, None)
        libc.pthread_cond_init(self.bell[_CONDITION].ctypes, None)
        self.queues: list[SimpleQueue] = [SimpleQueue() for _ in range(count)]
        for queue in self.queues:
            weakref.finalize(self, queue.put, None)
            threading.Thread(target=_help, name="dsr", args=[queue], daemon=True).start()


class Scheduler:
    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._helpers: _Helpers | None = None

    @cached_property
    def _entry(self) -> Callable:
        """Loaded at the first run, so that merely making a back end compiles nothing."""
        return _Entry(entry_address(_work, (type_of(_Run(*np.zeros((3, 1, 1), np.int64))),)))

    def replay(self, tasks: Sequence[Task]) -> Callable[[], None]:
        """A function that runs the tasks in order. Once it has begun, nothing interrupts it."""
        table = np.array([task.row for task in tasks], np.int64)
        threads = min(self.threads, 1 + int(table[:, 2].sum()) // _JOBS_PER_THREAD)
        return partial(self._run, tasks, table, threads)

    def _run(self, tasks: Sequence[Task], table: Plane, threads: int) -> None:
        helpers = self._helpers
        if not helpers or helpers.process != os.getpid():  # a fork leaves threads behind
            helpers = self._helpers = _Helpers(self.threads - 1)
        # New counters each time: a helper may wake when this run is over, and find nothing left.
        run = _Run(table, np.zeros((len(tasks), (1 + threads) * _LINE), np.int64), helpers.bell)
        memory = words_of(run)
        words = ctypes.c_void_p(memory.ctypes.data)  # NumPy's own would be converted by bytecode
        words.owners = run, memory  # type: ignore[attr-defined]
        own, *others = (partial(self._entry, words, thread, threads) for thread in range(threads))
        waking = [partial(helpers.queues[i].put, call) for i, call in enumerate(others)]
        # No bytecode runs between these calls, so no signal's exception can leave helpers at work.
        list(map(partial.__call__, [*waking, own]))
        if failed := run.counters[0, _FAILED]:
            raise IndexError(f"the kernel {tasks[failed - 1].name} went out of bounds")
