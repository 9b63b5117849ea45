"""Each method as a user would run it: on a camera's frames in order, to the output's grid."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from dsr_ros.datasets.capture import Capture
from dsr_ros.datasets.scene import known
from dsr_ros.evaluation import librealsense
from dsr_ros.evaluation.filters import FILTERS, INTERPOLATIONS, with_holes
from dsr_ros.evaluation.methods import Timed, timed
from dsr_ros.geometry import Rig, register
from dsr_ros.stream import Stream

Run = Callable[[Sequence[Capture]], Iterator[Timed]]  # metres, NaN where unknown; from no history

PLAIN = "plain registration"
_BILATERAL_DEPTH = 0.02  # sigma, as a share of the range
_BILATERAL_ANGLE = 0.01  # sigma in radians: 6 pixels of a VGA camera
_CHAINS = {
    "librealsense spatial": ("spatial",),
    "librealsense spatial + temporal": ("spatial", "temporal"),
}
DENOISERS = ("bilateral", "librealsense")


def ratio(rig: Rig) -> float:
    """Output pixels to one of the sensor's, along a side; at least 1."""
    return max(1.0, rig.output.focal / rig.depth.focal)


def to_output(metres: np.ndarray, rig: Rig) -> np.ndarray:
    """z in metres on the sensor's grid, registered to the output's."""
    return register(metres, replace(rig, unit=None, radial=False))


def coarse(capture: Capture) -> np.ndarray:
    """The depth registered at the sensor's own resolution, which the classical filters enlarge."""
    fraction = capture.rig.output_fraction / ratio(capture.rig)
    return to_output(capture.metres, replace(capture.rig, output_fraction=fraction))


def guide(capture: Capture) -> np.ndarray:
    """The colour image on the output's grid."""
    rig = replace(capture.rig, unit=None) if capture.rig.view == "depth" else capture.rig
    depth = to_output(capture.metres, rig) if rig.view == "depth" else None
    return rig.align(capture.color, depth)


def denoisers(names: Sequence[str]) -> dict[str, Run]:
    """Plain registration, and those of `DENOISERS` that are named."""
    runs: dict[str, Run] = {PLAIN: _plain}
    if "bilateral" in names:
        runs["bilateral"] = _bilateral
    if "librealsense" in names:
        runs |= {name: partial(_librealsense, filters) for name, filters in _CHAINS.items()}
    return runs


def enlargers(names: Sequence[str], rig: Rig) -> dict[str, Run]:
    """Those of `FILTERS` that are named, but no interpolation where nothing is to be enlarged."""
    fitting = (n for n in names if n in FILTERS and (ratio(rig) > 1 or n not in INTERPOLATIONS))
    return {name: partial(_enlarge, name) for name in fitting}


def streamed(stream: Stream, captures: Sequence[Capture]) -> Iterator[Timed]:
    stream.reset()
    for capture in captures:
        color = capture.color if capture.has_color else None
        call = partial(stream, capture.depth, color, rig=capture.rig, stamp=capture.stamp)
        result, ms = timed(call)
        yield known(result.depth, capture.unit), ms


def _plain(captures: Sequence[Capture]) -> Iterator[Timed]:
    return ((to_output(capture.metres, capture.rig), math.nan) for capture in captures)


def _bilateral(captures: Sequence[Capture]) -> Iterator[Timed]:
    def smooth(depth: np.ndarray, focal: float) -> np.ndarray:
        logarithm = np.log(np.nan_to_num(depth, nan=1e-3))  # holes are too near to count
        space = max(1.0, _BILATERAL_ANGLE * focal)
        result = np.exp(cv2.bilateralFilter(logarithm, -1, _BILATERAL_DEPTH, space))
        return np.where(np.isnan(depth), depth, result)

    for capture in captures:
        result, ms = timed(partial(smooth, capture.metres, capture.rig.depth.focal))
        yield to_output(result, capture.rig), ms


def _librealsense(filters: Sequence[str], captures: Sequence[Capture]) -> Iterator[Timed]:
    first = captures[0]
    unit = first.unit if first.depth.dtype == np.uint16 else 0.001
    with closing(librealsense.Chain(first.rig, unit, filters)) as chain:
        for capture in captures:
            steps = np.rint(capture.metres / unit)
            depth = np.where(steps < 1 << 16, steps, 0).astype(np.uint16)
            frame = chain.deliver(depth, capture.color)
            result, ms = timed(partial(chain.process, frame))
            yield to_output(known(result, unit), capture.rig), ms


def _enlarge(name: str, captures: Sequence[Capture]) -> Iterator[Timed]:
    for capture in captures:
        depth = coarse(capture)
        result, ms = timed(partial(FILTERS[name], depth, guide(capture)))
        yield known(with_holes(result, depth)), ms
