"""A broad random family of depth cameras, modelled on how each kind goes wrong."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from dsr_ros.datasets.holes import JUMP, fill_holes, has_depth
from dsr_ros.simulation import noise
from dsr_ros.simulation.fields import log_uniform, shifted, smooth_noise


@dataclass(frozen=True)
class Kind:
    """A kind of camera: its noise, and how often it has each fault."""

    noise: Callable[[Generator], noise.Noise]
    samplings: dict[str, float]  # the odds of each way to make one reading of a cell's depths
    blur: float = 0  # optics that mix the returns of neighbouring surfaces
    fattening: float = 0  # a matching window that takes the nearer surface
    ragged: float = 0
    dropouts: float = 0.1
    shadows: float = 0.1


_MATCHING = {"point": 0.7, "area": 0.1, "bilinear": 0.05, "median": 0.15}
KINDS = {
    "fine": Kind(
        noise.faint,
        {"point": 0.45, "area": 0.37, "bilinear": 0.06, "median": 0.06, "nearest": 0.06},
    ),
    "stereo": Kind(noise.stereo, _MATCHING, fattening=0.7, ragged=0.15, dropouts=0.15, shadows=0.7),
    "structured light": Kind(
        noise.structured_light, _MATCHING, fattening=0.7, ragged=0.25, dropouts=0.15, shadows=0.7
    ),
    "time of flight": Kind(
        noise.time_of_flight,
        {"point": 0.2, "area": 0.65, "bilinear": 0.1, "nearest": 0.05},
        blur=0.7,
        dropouts=0.6,
    ),
    "lidar": Kind(noise.lidar, {"area": 1}, blur=1, dropouts=0, shadows=0),
}


def observe(truth: np.ndarray, scale: int, kind: Kind, rng: Generator) -> np.ndarray:
    """What a random camera of this kind would read, at 1/scale of the size, if it had no noise."""
    if not has_depth(truth).any():
        return np.full([side // scale for side in truth.shape], np.nan, np.float32)
    depth = _misplace_edges(fill_holes(truth), scale, kind, rng)
    if rng.random() < kind.blur:
        depth = cv2.GaussianBlur(depth, (0, 0), scale * rng.uniform(0.1, 0.5))
    sampling = rng.choice(list(kind.samplings), p=list(kind.samplings.values()))
    depth = _sample(depth, scale, sampling, rng)
    return np.where(_holes(depth, kind, rng), np.nan, depth).astype(np.float32)


def choose(odds: dict[str, float], rng: Generator) -> Kind:
    return KINDS[rng.choice(list(odds), p=list(odds.values()))]


def _at_jumps(moved: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Cameras misplace edges, not slopes: a network taught otherwise pushes real planes back."""
    return np.where(np.abs(moved / depth - 1) > JUMP, moved, depth)


def _misplace_edges(depth: np.ndarray, scale: int, kind: Kind, rng: Generator) -> np.ndarray:
    if rng.random() < 0.07:  # imperfect calibration
        depth = shifted(depth, *rng.integers(-2, 3, 2))
    if rng.random() < kind.fattening:
        side = int(rng.choice([3, 5], p=[0.8, 0.2]))
        shape = cv2.MORPH_RECT if rng.random() < 0.5 else cv2.MORPH_ELLIPSE
        depth = _at_jumps(cv2.erode(depth, cv2.getStructuringElement(shape, (side, side))), depth)
    if rng.random() < kind.ragged:
        y, x = np.indices(depth.shape, np.float32)
        reach = rng.uniform(0.4, 1 + scale / 8)
        x, y = (axis + reach * smooth_noise(depth.shape, 2, rng) for axis in (x, y))
        warped = cv2.remap(depth, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
        depth = _at_jumps(warped, depth)
    return depth


def _sample(depth: np.ndarray, scale: int, sampling: str, rng: Generator) -> np.ndarray:
    height, width = (side // scale for side in depth.shape)
    depth = depth[: height * scale, : width * scale]
    cells = depth.reshape(height, scale, width, scale)
    if sampling == "point":  # one of the pixels that touch the cell's centre
        y, x = (scale - rng.integers(2, size=2)) // 2
        return cells[:, y, :, x]
    if sampling == "median":
        return np.median(cells, axis=(1, 3))
    if sampling == "nearest":
        return cells.min(axis=(1, 3))
    method = cv2.INTER_AREA if sampling == "area" else cv2.INTER_LINEAR
    return cv2.resize(depth, (width, height), interpolation=method)


def _holes(depth: np.ndarray, kind: Kind, rng: Generator) -> np.ndarray:
    holes = np.zeros(depth.shape, bool)
    if rng.random() < kind.dropouts:
        holes |= rng.random(depth.shape) < log_uniform(rng, 0.003, 0.06)
    if rng.random() < 0.12:  # dark or shiny patches
        holes |= smooth_noise(depth.shape, rng.uniform(1, 3), rng) > rng.uniform(1, 2)
    if rng.random() < kind.shadows:  # on the far side of a jump
        jump = 1 + log_uniform(rng, 0.03, 0.2)
        dx, dy = [(1, 0), (-1, 0), (0, 1), (0, -1)][rng.integers(4)]
        for reach in range(1, rng.choice([2, 2, 3, 4])):
            holes |= depth > shifted(depth, dx * reach, dy * reach) * jump**reach
    if rng.random() < 0.05:  # the driver's own filter for mixed pixels
        holes |= cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, np.ones((2, 2))) > 0.1 * depth
    return holes
