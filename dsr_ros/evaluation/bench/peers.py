"""What users could run instead. They get depth already registered, off their clock."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import cv2
import numpy as np

from dsr_ros.datasets.holes import fill_holes
from dsr_ros.evaluation.bench.cases import Case
from dsr_ros.evaluation.filters import FILTERS, resized
from dsr_ros.geometry import register
from dsr_ros.upsampler import Upsampler

NAMES = ("weighted median", "joint bilateral", "global smoother", "paper", "MSG")
_MSG_PIXELS = 3_000_000  # beyond this its activations take many GB


def peer(name: str, case: Case, scale: int, options: dict[str, Any]) -> Callable[[], object] | None:
    """A call that does one frame; None if that peer cannot."""
    coarse = replace(case.rig, output_fraction=case.rig.output_fraction / scale)
    depth, color = register(case.depth, coarse), case.rig.align(case.color)
    if name in FILTERS:
        return partial(FILTERS[name], depth, color)
    if scale == 1:
        return None
    if name == "paper":
        return partial(Upsampler(name, options["device"], True, options["threads"]), depth, color)
    if not find_spec("torch") or color.size > 3 * _MSG_PIXELS:
        return None
    return _msg(depth, color, scale, options)


def _msg(depth: np.ndarray, color: np.ndarray, scale: int, options: dict[str, Any]) -> Callable:
    """Eager PyTorch, with untrained weights, which take as long as trained ones."""
    import torch

    from dsr_ros.models.modules import build

    torch.set_num_threads(options["threads"])
    device = "cuda" if options["device"] != "cpu" and torch.cuda.is_available() else "cpu"
    network = build("msg", scale, {}).to(device).eval()
    enlarged = resized(fill_holes(depth), color.shape, cv2.INTER_CUBIC)
    image = np.dstack([enlarged / enlarged.max(), color / np.float32(255)]).transpose(2, 0, 1)
    image = np.pad(image, [(0, 0), *((0, -side % network.multiple) for side in color.shape[:2])])

    def call() -> np.ndarray:
        with torch.inference_mode():
            return network(torch.from_numpy(image)[None].to(device)).cpu().numpy()

    return call
