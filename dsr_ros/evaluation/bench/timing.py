"""Time a call, its stages, and what the machine could do at best."""

import re
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dsr_ros.compute.backend import Backend, kernel
from dsr_ros.compute.lanes import Plane, load, store
from dsr_ros.evaluation.bench.cases import Case
from dsr_ros.upsampler import Upsampler

_MATRIX, _COPIED_BYTES = 2048, 1 << 27
_CHAINS, _LINKS = 12, 512


def times(call: Callable[[], object], seconds: float) -> np.ndarray:
    """Milliseconds for each of as many calls as fit in `seconds`, after one to warm up."""
    call()
    marks = [time.perf_counter()]
    while len(marks) < 2 or marks[-1] - marks[0] < seconds:
        call()
        marks.append(time.perf_counter())
    return 1000 * np.diff(marks)


def _finished(backend: Backend, call: Callable[[], object]) -> None:
    with backend.active():
        call()


@dataclass(frozen=True)
class Timing:
    median: float  # ms
    slow: float  # the 99th percentile
    stages: dict[str, float]
    megabytes: float  # the process's peak on the host
    scale: int
    multiplications: float


def measure(options: dict[str, Any], case: Case, seconds: float) -> Timing:
    """Run this in a new process, whose peak memory is then this case's."""
    upsampler = Upsampler(**options)
    stream = upsampler.stream()
    whole = times(partial(stream, case.depth, case.color, rig=case.rig), seconds)
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1.024e-3

    backend, pipeline = upsampler.runtime.backend, stream.pipeline
    assert pipeline is not None
    out = np.empty(case.rig.output.shape, case.depth.dtype)
    with backend.active():
        steps = [
            ("copies", partial(pipeline.workspace.transfer.put, case.depth, case.color)),
            *(
                (name, upsampler.runtime.capture(steps))
                for name, steps in pipeline.program(stream.options()).stages.items()
            ),
            ("copies", partial(pipeline.workspace.transfer.take, out)),
        ]
    rounds = []
    for _ in range(min(len(whole), 15)):
        spent: dict[str, float] = defaultdict(float)
        for stage, step in steps:
            start = time.perf_counter()
            _finished(backend, step)
            spent[stage] += 1000 * (time.perf_counter() - start)
        rounds.append(spent)
    stages = {stage: float(np.median([spent[stage] for spent in rounds])) for stage in rounds[0]}
    scale = case.rig.scale(upsampler.scales)
    work = upsampler.runtime.multiplications(scale) * out.size
    median, slow = np.percentile(whole, [50, 99])
    return Timing(median, slow, stages, peak, scale, work)


def machine_rates(backend: Backend) -> tuple[float, float]:
    """The device's multiply-adds, and the bytes of a host copy, in a millisecond at best."""
    source, target = np.ones((2, _COPIED_BYTES), np.uint8)
    copying = times(partial(np.copyto, target, source), 0.2).min()
    with backend.active():
        if backend.xp is np:  # where BLAS can be slower than the convolutions
            plane = backend.plane((512, 512))
            work, step = plane.size * _CHAINS * _LINKS, backend.bind(_churn, plane.shape, plane)
        else:
            matrix = backend.xp.ones((_MATRIX,) * 2, np.float16)
            work, step = _MATRIX**3, partial(backend.xp.matmul, matrix, matrix)
    return work / times(partial(_finished, backend, step), 0.5).min(), _COPIED_BYTES / copying


@kernel
def _churn(y: int, x: int, plane: Plane) -> None:
    """Nothing but multiply-adds, in enough separate chains to keep a core full."""
    v = load(plane, y, x)
    a = v + 1
    b = v + 2
    c = v + 3
    d = v + 4
    e = v + 5
    f = v + 6
    g = v + 7
    h = v + 8
    i = v + 9
    j = v + 10
    k = v + 11
    m = v + 12
    for _ in range(_LINKS):
        a = a * v + v
        b = b * v + v
        c = c * v + v
        d = d * v + v
        e = e * v + v
        f = f * v + v
        g = g * v + v
        h = h * v + v
        i = i * v + v
        j = j * v + v
        k = k * v + v
        m = m * v + v
    store(plane, y, x, a + b + c + d + e + f + g + h + i + j + k + m)
