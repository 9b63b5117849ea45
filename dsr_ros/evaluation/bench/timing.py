"""Time a stream's frames, their stages, and what the machine could do at best."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice, repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dsr_ros.compute.backend import Backend, kernel
from dsr_ros.compute.lanes import Plane, load, store
from dsr_ros.evaluation.bench.cases import Case
from dsr_ros.evaluation.methods import timed
from dsr_ros.messages import Settings
from dsr_ros.simulation.sequences import RATE
from dsr_ros.stream import Stream

_MATRIX, _COPIED_BYTES = 2048, 1 << 27
_CHAINS, _LINKS = 12, 512
_STAGE_ROUNDS = 15


class Times(NamedTuple):
    """Milliseconds for each call."""

    wall: np.ndarray
    cpu: np.ndarray  # of all threads together


def times(calls: Iterable[Callable[[], object]], seconds: float) -> Times:
    """Make as many calls as fit in `seconds`, after one to warm up. Fetching them is not timed."""
    calls = iter(calls)
    next(calls)()
    spent, end = [], time.perf_counter() + seconds
    for call in calls:
        start = time.process_time()
        spent.append((timed(call)[1], 1000 * (time.process_time() - start)))
        if time.perf_counter() >= end:
            break
    return Times(*np.transpose(spent))


def _finished(backend: Backend, call: Callable[[], object]) -> None:
    with backend.active():
        call()


@dataclass(frozen=True)
class Timing:
    frames: Times
    stages: dict[str, float]  # median milliseconds
    edge_share: float  # of the tiles
    megabytes: float  # the process's peak on the host, with one frame of input
    scale: int
    multiplications: float  # of the network that enlarges the tiles with edges


def measure(settings: Settings, case: Case, seconds: float, points: bool = False) -> Timing:
    """Run this in a new process, whose peak memory is then this case's."""
    stream, shares = settings.stream(), []

    def frame(number: int, depth: np.ndarray, color: np.ndarray) -> None:
        result = stream(depth, color, rig=case.rig, stamp=1 + number / RATE)
        if points:
            result.cloud(color, settings.points_step)

    def calls() -> Iterator[Callable[[], None]]:
        for number, pair in enumerate(case.frames()):
            yield partial(frame, number, *pair)
            shares.append(stream.edge_share())

    frames = times(calls(), seconds)
    peak = 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    peak -= sum(image.nbytes for image in case.depths[1:] + case.colors[1:])
    scale, output = case.rig.scale(stream.upsampler.scales), case.rig.output
    work = stream.upsampler.runtime.multiplications(scale) * output.width * output.height
    return Timing(
        frames=frames,
        stages=_stages(stream, case, min(len(frames.wall), _STAGE_ROUNDS)),
        edge_share=float(np.mean(shares)),
        megabytes=peak / 1e6,
        scale=scale,
        multiplications=work * float(np.mean(shares)),
    )


def _stages(stream: Stream, case: Case, count: int) -> dict[str, float]:
    runtime, pipeline = stream.upsampler.runtime, stream.pipeline
    assert pipeline is not None
    transfer, out = pipeline.workspace.transfer, np.empty(case.rig.output.shape, case.depth.dtype)
    with runtime.backend.active():
        stages = pipeline.program(stream.options()).stages
        steps = [(name, runtime.capture(steps)) for name, steps in stages.items() if steps]
    rounds = []
    for pair in islice(case.frames(), count):
        put, take = partial(transfer.put, *pair), partial(transfer.take, out)
        spent: dict[str, float] = defaultdict(float)
        everything: list[tuple[str, Callable]] = [("copies", put), *steps, ("copies", take)]
        for stage, step in everything:
            spent[stage] += timed(partial(_finished, runtime.backend, step))[1]
        rounds.append(spent)
    return {stage: float(np.median([spent[stage] for spent in rounds])) for stage in rounds[0]}


def machine_rates(backend: Backend) -> tuple[float, float]:
    """The device's multiply-adds, and the bytes of a host copy, in a millisecond at best."""
    source, target = np.ones((2, _COPIED_BYTES), np.uint8)
    copying = times(repeat(partial(np.copyto, target, source)), 0.2).wall.min()
    with backend.active():
        if backend.xp is np:  # where BLAS can be slower than the convolutions
            plane = backend.plane((512, 512))
            work, step = plane.size * _CHAINS * _LINKS, backend.bind(_churn, plane.shape, plane)
        else:
            matrix = backend.xp.ones((_MATRIX,) * 2, np.float16)
            work, step = _MATRIX**3, partial(backend.xp.matmul, matrix, matrix)
    computing = times(repeat(partial(_finished, backend, step)), 0.5).wall.min()
    return work / computing, _COPIED_BYTES / copying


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
