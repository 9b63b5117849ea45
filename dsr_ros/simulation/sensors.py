"""A broad random family of depth and colour cameras, modelled on how each kind goes wrong."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from dsr_ros.datasets.holes import fill_holes, has_depth

SAMPLINGS = ("point", "area", "bilinear", "median", "nearest")


@dataclass(frozen=True)
class _Kind:
    """How often one kind of camera has each fault."""

    share: float
    samplings: tuple[float, ...]
    blur: float  # optics that mix the returns of neighbouring surfaces
    fattening: float  # a matching window that takes the nearer surface
    ragged: float
    noise: float
    correlated: float
    steps: float  # of disparity
    dropouts: float
    shadows: float


_KINDS = (
    _Kind(
        0.32, (0.45, 0.37, 0.06, 0.06, 0.06), 0, 0, 0, 0.1, 0.3, 0, 0.1, 0.1
    ),  # a fine one, shrunk
    _Kind(0.26, (0.1, 0.75, 0.1, 0, 0.05), 0.8, 0, 0, 1, 0.15, 0, 0.6, 0.1),  # time of flight
    _Kind(0.28, (0.7, 0.1, 0.05, 0.15, 0), 0, 0.8, 0.15, 1, 0.85, 0.8, 0.15, 0.7),  # triangulation
    _Kind(0.14, (0.3, 0.3, 0.15, 0.1, 0.15), 0.4, 0.3, 0.2, 0.7, 0.5, 0.4, 0.3, 0.3),  # anything
)


def sense(truth: np.ndarray, scale: int, rng: Generator) -> np.ndarray:
    """What one random camera reads of `truth` (metres), at 1/scale of its size. NaN: nothing."""
    if not has_depth(truth).any():
        return np.full([side // scale for side in truth.shape], np.nan, np.float32)
    kind = _KINDS[rng.choice(len(_KINDS), p=[kind.share for kind in _KINDS])]
    depth = _misplace_edges(fill_holes(truth), scale, kind, rng)
    if rng.random() < kind.blur:
        depth = cv2.GaussianBlur(depth, (0, 0), scale * rng.uniform(0.1, 0.5))
    depth = _add_noise(
        _sample(depth, scale, rng.choice(SAMPLINGS, p=kind.samplings), rng), kind, rng
    )
    return np.where(_holes(depth, kind, rng), np.nan, depth).astype(np.float32)


def photograph(color: np.ndarray, rng: Generator) -> np.ndarray | None:
    """What one random colour camera makes of an image; None if there is no such camera."""
    if rng.random() < 0.05:
        return None
    if rng.random() < 0.03:  # taken at another moment
        color = _shift(color, *rng.integers(-16, 17, 2))
    if rng.random() < 0.15:
        color = cv2.GaussianBlur(color, (0, 0), rng.uniform(0.4, 1.8))
    if rng.random() < 0.08:
        color = cv2.cvtColor(cv2.cvtColor(color, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    exposure = _log_uniform(rng, 0.1, 3.5) if rng.random() < 0.15 else rng.uniform(0.7, 1.2)
    light = color * np.float32(exposure)
    if rng.random() < 0.25:
        light += rng.standard_normal(light.shape, np.float32) * _log_uniform(rng, 1, 10)
    color = light.clip(0, 255).astype(np.uint8)
    if rng.random() < 0.12:
        _, file = cv2.imencode(".jpg", color, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 95))])
        return cv2.imdecode(file, cv2.IMREAD_COLOR)
    return color


def displace(color: np.ndarray, rng: Generator) -> np.ndarray | None:
    """A sharp image that may be a pixel or two off its depth, or missing."""
    if rng.random() < 0.08:
        return None
    return _shift(color, *rng.integers(-2, 3, 2)) if rng.random() < 0.3 else color


def smooth_noise(shape: tuple[int, ...], grain: float, rng: Generator) -> np.ndarray:
    """Noise of unit variance, correlated over `grain` pixels."""
    noise = cv2.GaussianBlur(rng.standard_normal(shape, np.float32), (0, 0), grain)
    return noise / (noise.std() + 1e-9)


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def _shift(image: np.ndarray, dx: float, dy: float) -> np.ndarray:
    move = np.array([[1, 0, dx], [0, 1, dy]], np.float32)
    size, edge = image.shape[1::-1], cv2.BORDER_REPLICATE
    return cv2.warpAffine(image, move, size, flags=cv2.INTER_NEAREST, borderMode=edge)


def _at_jumps(moved: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Cameras misplace edges, not slopes: a network taught otherwise pushes real planes back."""
    return np.where(np.abs(moved / depth - 1) > 0.03, moved, depth)


def _misplace_edges(depth: np.ndarray, scale: int, kind: _Kind, rng: Generator) -> np.ndarray:
    if rng.random() < 0.07:  # imperfect calibration
        depth = _shift(depth, *rng.integers(-2, 3, 2))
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


def _add_noise(depth: np.ndarray, kind: _Kind, rng: Generator) -> np.ndarray:
    if rng.random() < kind.noise:
        typical = depth.mean() * rng.uniform(0.7, 1.4)
        level = _log_uniform(rng, 0.0012, 0.009) * (depth / typical) ** rng.choice([0, 0.5, 1])
        grain = rng.uniform(0.5, 1.6) if rng.random() < kind.correlated else 0.1
        depth = depth * np.exp(level * smooth_noise(depth.shape, grain, rng))
        if rng.random() < kind.steps:
            step = _log_uniform(rng, 0.002, 0.012) / typical
            depth = 1 / (np.maximum(np.round(1 / depth / step), 1) * step)
    return np.round(depth, 3).clip(0.001) if rng.random() < 0.3 else depth


def _holes(depth: np.ndarray, kind: _Kind, rng: Generator) -> np.ndarray:
    holes = np.zeros(depth.shape, bool)
    if rng.random() < kind.dropouts:
        holes |= rng.random(depth.shape) < _log_uniform(rng, 0.003, 0.06)
    if rng.random() < 0.12:  # dark or shiny patches
        holes |= smooth_noise(depth.shape, rng.uniform(1, 3), rng) > rng.uniform(1, 2)
    if rng.random() < kind.shadows:  # on the far side of a jump
        jump = 1 + _log_uniform(rng, 0.03, 0.2)
        dx, dy = [(1, 0), (-1, 0), (0, 1), (0, -1)][rng.integers(4)]
        for reach in range(1, rng.choice([2, 2, 3, 4])):
            holes |= depth > _shift(depth, dx * reach, dy * reach) * jump**reach
    if rng.random() < 0.05:  # the driver's own filter for mixed pixels
        holes |= cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, np.ones((2, 2))) > 0.1 * depth
    return holes
