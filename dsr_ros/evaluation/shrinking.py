"""Ways to make the coarse input from a scene's true depth."""

import zlib
from dataclasses import replace

import cv2
import numpy as np

from dsr_ros.datasets import Scene
from dsr_ros.datasets.holes import fill_holes
from dsr_ros.datasets.resample import bicubic
from dsr_ros.errors import DsrError
from dsr_ros.evaluation.filters import resized
from dsr_ros.simulation.sensors import KINDS, observe

_RESIZES = {
    "nearest": cv2.INTER_NEAREST_EXACT,
    "area": cv2.INTER_AREA,
    "bilinear": cv2.INTER_LINEAR,
}
WAYS = (*_RESIZES, "bicubic", "sensor", "real")
_TYPICAL_RANGE = 2.0  # metres, at which a scene without calibration is shown to a sensor


def cropped(scene: Scene, scale: int) -> Scene:
    """The scene without the rows and columns that fill no whole coarse pixel."""
    height, width = (side - side % scale for side in scene.depth.shape)
    if not height or not width:
        raise DsrError(f"{scene.name} is too small to shrink by {scale}")
    color, depth = (np.ascontiguousarray(a[:height, :width]) for a in (scene.color, scene.depth))
    return replace(scene, color=color, depth=depth)


def shrink(scene: Scene, scale: int, way: str, keep_holes: bool = False) -> np.ndarray:
    """The coarse depth of a cropped scene. The same scene always gives the same input.

    Holes in a data set's truth are the scanner's, so they are filled first. Those in a recording
    are the sensor's own, and `keep_holes` passes them on.
    """
    if way == "real":
        if scene.sensed is None:
            raise DsrError(f"{scene.name} has no real low-resolution input; choose another way")
        return scene.sensed
    dense = fill_holes(scene.depth)
    shape = len(dense) // scale, dense.shape[1] // scale
    if way == "sensor":
        rng = np.random.default_rng(zlib.crc32(scene.name.encode(errors="replace")))
        if scene.disparity:
            product = np.float32(_TYPICAL_RANGE * np.median(dense))
            coarse = product / _sense(product / dense, scene.color, scale, rng)
        else:
            coarse = _sense(dense, scene.color, scale, rng)
    else:
        coarse = (
            resized(dense, shape, _RESIZES[way]) if way in _RESIZES else bicubic(dense, 1 / scale)
        )
    if keep_holes:
        coarse[np.isnan(resized(scene.depth, shape, cv2.INTER_NEAREST_EXACT))] = np.nan
    return coarse


def _sense(
    depth: np.ndarray, color: np.ndarray, scale: int, rng: np.random.Generator
) -> np.ndarray:
    """What a random camera of any kind reads."""
    kind = KINDS[rng.choice(list(KINDS))]
    coarse = observe(depth, scale, kind, rng)
    grey = resized(cv2.cvtColor(color, cv2.COLOR_RGB2GRAY), coarse.shape, cv2.INTER_AREA)
    return kind.noise(rng).add(coarse, grey, float(np.median(depth)), rng)
