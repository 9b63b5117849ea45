"""What users could run instead.

librealsense does the whole job, on the same moving frames. The others get one frame whose depth
is already registered, off their clock.
"""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from itertools import repeat

import cv2
import numpy as np

from dsr_ros.datasets.holes import fill_holes
from dsr_ros.datasets.scene import known
from dsr_ros.evaluation import librealsense
from dsr_ros.evaluation.bench.cases import Case
from dsr_ros.evaluation.bench.timing import Times, times
from dsr_ros.evaluation.filters import FILTERS, resized
from dsr_ros.geometry import register
from dsr_ros.messages import Settings
from dsr_ros.upsampler import Upsampler

NAMES = ("librealsense", "weighted median", "joint bilateral", "global smoother", "paper", "MSG")
_MSG_PIXELS = 3_000_000  # beyond this its activations take many GB


def time_peer(name: str, case: Case, scale: int, settings: Settings, seconds: float) -> Times | str:
    """The times of a peer's frames, or else what it needs."""
    if name == "librealsense":
        return _librealsense(case, seconds) if librealsense.installed() else "pyrealsense2"
    coarse = replace(case.rig, output_fraction=case.rig.output_fraction / scale)
    depth, color = register(case.depth, coarse), case.rig.align(case.color)
    call: Callable[[], object]
    if name in FILTERS:
        call = partial(FILTERS[name], depth, color)
    elif scale == 1:
        return "scale 2 or more"
    elif name == "paper":
        call = partial(Upsampler(name, settings.device, threads=settings.threads), depth, color)
    elif find_spec("torch") and color.size <= 3 * _MSG_PIXELS:
        call = _msg(depth, color, scale, settings)
    else:
        return "PyTorch, and an output under 3 MP"
    return times(repeat(call), seconds)


def _librealsense(case: Case, seconds: float) -> Times:
    """Disparity, spatial, temporal, depth and, unless the depth is on the output's grid, align."""
    rig, unit = case.rig, case.rig.metres_per_unit(case.depth.dtype)
    if case.depth.dtype != np.uint16:
        steps = (np.nan_to_num(known(depth, 1000 * unit)).clip(0, 65535) for depth in case.depths)
        case, unit = replace(case, depths=[depth.astype(np.uint16) for depth in steps]), 0.001
    align = rig.view == "color" and (rig.depth != rig.color or any(rig.translation))
    with closing(librealsense.Chain(rig, unit, ("spatial", "temporal"), align)) as chain:
        return times((partial(chain.process, chain.deliver(*f)) for f in case.frames()), seconds)


def _msg(depth: np.ndarray, color: np.ndarray, scale: int, settings: Settings) -> Callable:
    """Eager PyTorch, with untrained weights, which take as long as trained ones."""
    import torch

    from dsr_ros.models.modules import build

    torch.set_num_threads(settings.threads or 1)
    device = "cuda" if settings.device != "cpu" and torch.cuda.is_available() else "cpu"
    network = build("msg", scale, {}).to(device).eval()
    enlarged = resized(fill_holes(depth), color.shape, cv2.INTER_CUBIC)
    image = np.dstack([enlarged / enlarged.max(), color / np.float32(255)]).transpose(2, 0, 1)
    image = np.pad(image, [(0, 0), *((0, -side % network.multiple) for side in color.shape[:2])])

    def call() -> np.ndarray:
        with torch.inference_mode():
            return network(torch.from_numpy(image)[None].to(device)).cpu().numpy()

    return call
