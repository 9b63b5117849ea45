"""The classical ways to enlarge depth to a colour image's size, which users could pick instead.

Each takes coarse depth in any unit and RGB, fills the holes from the nearest readings, and
returns float32. Their settings grow with the scale, and were chosen for the lowest mean absolute
error on simulated sensors' views of Middlebury scenes.
"""

from collections.abc import Callable

import cv2
import numpy as np
from PIL import Image

from dsr_ros.datasets.holes import fill_holes, has_depth

Filter = Callable[[np.ndarray, np.ndarray], np.ndarray]

INTERPOLATIONS = ("nearest", "bilinear", "bicubic")
_GAP = np.ones((3, 3), np.uint8)  # holes narrower than this stay filled


def resized(image: np.ndarray, shape: tuple[int, ...], way: int) -> np.ndarray:
    """`image` at the height and width of `shape`, by one of OpenCV's interpolations."""
    return cv2.resize(image, (shape[1], shape[0]), interpolation=way)


def with_holes(result: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """A filter's result with NaN in the wide holes of its input `depth`, which it has filled."""
    seen = cv2.morphologyEx(has_depth(depth).view(np.uint8), cv2.MORPH_CLOSE, _GAP)
    return np.where(resized(seen, result.shape, cv2.INTER_NEAREST_EXACT), result, np.nan)


def _nearest(depth: np.ndarray, color: np.ndarray) -> np.ndarray:
    return resized(fill_holes(depth), color.shape, cv2.INTER_NEAREST_EXACT)


def _bilinear(depth: np.ndarray, color: np.ndarray) -> np.ndarray:
    return resized(fill_holes(depth), color.shape, cv2.INTER_LINEAR)


def _bicubic(depth: np.ndarray, color: np.ndarray) -> np.ndarray:
    """Pillow has the kernel of the literature (a = -0.5); OpenCV's is sharper."""
    size = color.shape[1], color.shape[0]
    return np.array(Image.fromarray(fill_holes(depth)).resize(size, Image.Resampling.BICUBIC))


def _joint_bilateral(depth: np.ndarray, color: np.ndarray) -> np.ndarray:
    blocks, guide = _nearest(depth, color), color.astype(np.float32)
    return cv2.ximgproc.jointBilateralFilter(
        guide, blocks, d=-1, sigmaColor=10, sigmaSpace=0.8 * _scale(depth, color)
    )


def _weighted_median(depth: np.ndarray, color: np.ndarray) -> np.ndarray:
    radius = min(8, 1 + round(_scale(depth, color)))
    cv2.setRNGSeed(0)  # it clusters the colours from a random start
    return cv2.ximgproc.weightedMedianFilter(color, _nearest(depth, color), r=radius, sigma=25)


def _guided(depth: np.ndarray, color: np.ndarray) -> np.ndarray:
    radius = max(1, round(_scale(depth, color) / 4))
    return cv2.ximgproc.guidedFilter(color, _nearest(depth, color), radius=radius, eps=1)


def _global_smoother(depth: np.ndarray, color: np.ndarray) -> np.ndarray:
    strength = (_scale(depth, color) / 2) ** 2
    return cv2.ximgproc.fastGlobalSmootherFilter(color, _nearest(depth, color), strength, 4)


def _scale(depth: np.ndarray, color: np.ndarray) -> float:
    return color.shape[1] / depth.shape[1]


FILTERS: dict[str, Filter] = {
    "nearest": _nearest,
    "bilinear": _bilinear,
    "bicubic": _bicubic,
    "joint bilateral": _joint_bilateral,
    "weighted median": _weighted_median,
    "guided": _guided,
    "global smoother": _global_smoother,
}
