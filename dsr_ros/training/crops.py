"""Random crops of real and generated scenes, with the coarse depth that a model must enlarge."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from dsr_ros.datasets import Scene
from dsr_ros.datasets.holes import fill_holes
from dsr_ros.datasets.resample import bicubic
from dsr_ros.simulation import sensors
from dsr_ros.simulation.photographs import displace, photograph

Pair = tuple[np.ndarray, np.ndarray | None, np.ndarray]  # coarse depth, colour, true depth

_DISPARITY_OFFSET = 100  # levels: 8-bit scenes come without their calibration
_TRIES = 3
_CLEANED = 0.85  # the share of crops that keep only part of their noise, as after cleaning
_MOST_LEFT = 0.005  # of the range
_KINDS = {
    "fine": 0.33,
    "stereo": 0.17,
    "structured light": 0.17,
    "time of flight": 0.28,
    "lidar": 0.05,
}


def as_metric(scene: Scene) -> Scene:
    """Turn 8-bit disparity into plausible depth without its terraces, which no camera has."""
    if not scene.disparity:
        return scene
    levels = fill_holes(scene.depth)
    smooth = levels
    for _ in range(12):
        smooth = cv2.bilateralFilter(smooth, 5, 1.0, 2).clip(levels - 0.6, levels + 0.6)
    depth = np.where(np.isnan(scene.depth), np.nan, 500 / (smooth + _DISPARITY_OFFSET))
    return replace(scene, depth=depth, disparity=False)


def as_disparity(scene: Scene) -> Scene:
    """Turn depth into disparity on the 8-bit scale, as benchmarks have it."""
    if scene.disparity:
        return scene
    inverse = 1 / scene.depth
    return replace(scene, depth=inverse * (230 / np.nanmax(inverse)), disparity=True)


def crop(scene: Scene, size: int, scale: int, rng: Generator) -> Scene:
    """A random square, more often one with edges, zoomed and mirrored at random."""
    height, width = scene.depth.shape
    zoom = rng.uniform(0.85, 1.8) if scene.sensed is None and rng.random() < 0.4 else 1
    side = min(round(size * zoom), height, width)

    def corner() -> tuple[int, int]:
        y, x = (rng.integers((extent - side) // scale + 1) * scale for extent in (height, width))
        return y, x

    def edges(at: tuple[int, int]) -> int:
        part = scene.depth[at[0] : at[0] + side : 4, at[1] : at[1] + side : 4]
        return int(np.sum(np.abs(part[1:, 1:] / part[:-1, :-1] - 1) > 0.04))

    y, x = max((corner() for _ in range(rng.integers(1, _TRIES + 1))), key=edges)
    down, across = rng.choice([-1, 1], 2)
    turned = rng.random() < 0.5

    def cut(image: np.ndarray, step: int, method: int) -> np.ndarray:
        part = image[y // step : (y + side) // step, x // step : (x + side) // step]
        part = cv2.resize(part, (size // step,) * 2, interpolation=method)[::down, ::across]
        return np.ascontiguousarray(part.swapaxes(0, 1) if turned else part)

    nearest = cv2.INTER_NEAREST_EXACT
    color = cut(scene.color, 1, cv2.INTER_AREA if side > size else cv2.INTER_LINEAR)
    depth = cut(scene.depth, 1, nearest)
    if side != size:  # smooth surfaces keep no steps from the resizing
        smooth = cut(scene.depth, 1, cv2.INTER_LINEAR)
        depth = np.where(np.abs(smooth / depth - 1) < 0.004, smooth, depth)
    sensed = None if scene.sensed is None else cut(scene.sensed, scale, nearest)
    color = np.ascontiguousarray(color[..., rng.permutation(3)])
    return replace(scene, color=color, depth=depth, sensed=sensed)


def draw(scene: Scene, size: int, scale: int, inputs: str, rng: Generator) -> Pair:
    """A crop as its real sensor saw it, or else a random `sensor` or `bicubic` shrinking."""
    part = crop(scene, size, scale, rng)
    if part.sensed is not None:
        return part.sensed, part.color, part.depth
    if inputs == "bicubic":  # benchmarks count disparity in whole levels, some in coarse steps
        step = int(rng.choice([1, 4, 12], p=[0.92, 0.04, 0.04]))
        truth = ((fill_holes(part.depth) / step).round() * step).clip(1)
        return bicubic(truth, 1 / scale), displace(part.color, rng), truth
    typical = np.nanmean(part.depth) if np.isfinite(part.depth).any() else 1
    truth = typical * (part.depth / typical) ** np.float32(rng.uniform(0.7, 1.4))  # more relief
    kind = sensors.choose(_KINDS, rng)
    coarse = sensors.observe(truth, scale, kind, rng)
    grey = cv2.resize(part.color[..., 1], coarse.shape[::-1], interpolation=cv2.INTER_AREA)
    noise = kind.noise(rng)
    left = rng.uniform(0.1, 0.6) if rng.random() < _CLEANED else 1.0
    left = min(left, _MOST_LEFT / (noise.height + 1e-9))
    noisy = noise.add(coarse, grey, typical, rng)
    return coarse + np.float32(left) * (noisy - coarse), photograph(part.color, rng), truth
