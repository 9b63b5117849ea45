"""Samples and loss for the cleaning network. Its truth is the sensor's reading without noise."""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as fn

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.cpu import CpuBackend
from dsr_ros.compute.lanes import Plane, load, store
from dsr_ros.datasets import Scene
from dsr_ros.datasets.holes import fill_holes
from dsr_ros.models import cleaner
from dsr_ros.models.modules import Network
from dsr_ros.pipeline.bands import Bands, roughness_at
from dsr_ros.simulation import sensors
from dsr_ros.simulation.fields import log_uniform, smooth_noise
from dsr_ros.training.chunks import Chunks, Sample

_KINDS = {
    "stereo": 0.4,
    "structured light": 0.26,
    "time of flight": 0.2,
    "lidar": 0.04,
    "fine": 0.1,
}
_COARSE_KINDS = {"stereo": 0.08, "structured light": 0.12, "time of flight": 0.4, "fine": 0.4}
_VIEWS = 4  # of each scene, by different cameras
_NOISE_WINDOW = 10  # cells, over which the true noise is measured
_FAINTEST, _USUAL = 2e-4, 3e-3  # noise as a share of the range
_SLOPES = {1: 0.6, 4: 1.0}  # the weight of the error's differences over these distances
_UNRELATED = 0.08  # a reference this far from a reading is of another surface
_OBSTACLE = 5.0  # the weight of a faint thing, against its ground
_FREE_SPACE = 2.0  # the extra charge for depth that is farther than the truth by over a noise


@kernel
def _units(y: int, x: int, inverse: Plane, corners: Plane, unit: Plane) -> None:
    store(unit, y, x, roughness_at(corners, y, x, load(inverse, y, x)))


class Encoder:
    """Turns noisy and true depth of one size into samples, by the kernels that inference uses."""

    def __init__(self, shape: tuple[int, int]) -> None:
        backend = CpuBackend()
        self.bands, self.unit = Bands(backend, shape), backend.plane(shape)
        self.tensor, feeding = self.bands.tensor(1)
        measuring = backend.bind(_units, shape, self.bands.levels.read, self.bands.unit, self.unit)
        self.steps = [*self.bands.steps, feeding, measuring]

    def __call__(
        self, read: np.ndarray, truth: np.ndarray, emphasis: np.ndarray | float = 1
    ) -> Sample:
        """The features; the bands; and the right correction, its weight and the log of noise."""
        inverse = self.bands.levels.read
        inverse[...] = 1 / read
        for step in self.steps:
            step()
        correction = 1 / truth - inverse
        known = np.isfinite(correction)
        correction = np.where(known, correction, 0)
        total, count = (
            cv2.blur(cv2.blur(plane, (2 * _NOISE_WINDOW + 1,) * 2), (_NOISE_WINDOW + 1,) * 2)
            for plane in (np.abs(correction), known.astype(np.float32))
        )
        noise = 1.25 * total / (count + 1e-6) + _FAINTEST * inverse
        weight = known * emphasis * self.unit / (noise**0.7 * (_USUAL * inverse) ** 0.3)
        levels = np.stack(self.bands.levels)
        target = np.stack([correction / self.unit, weight, np.log(noise / self.unit)])
        bands = (levels[:-1] - levels[1:]) / self.unit
        return [
            self.tensor.transpose(2, 0, 1).copy(),
            *(cv2.patchNaNs(t.reshape(len(t), -1), 0).reshape(t.shape) for t in (bands, target)),
        ]


def quarters(sample: Sample, size: int) -> list[Sample]:
    """The squares of a sample that hold enough readings to learn from."""
    _, height, width = sample[0].shape
    corners = [
        (y, x) for y in range(0, height - size + 1, size) for x in range(0, width - size + 1, size)
    ]
    parts = [[tensor[:, y : y + size, x : x + size] for tensor in sample] for y, x in corners]
    return [part for part in parts if np.mean(part[-1][1] > 0) > 0.1]


class CleaningChunks(Chunks):
    @cached_property
    def _encode(self) -> Encoder:
        return Encoder((2 * self.size, 2 * self.size))

    def samples(self, scene: Scene, rng: Generator) -> list[Sample]:
        make = simulate if scene.sensed is None else replay
        views = (make(scene, 2 * self.size, rng) for _ in range(_VIEWS))
        return [part for view in views for part in quarters(self._encode(*view), self.size)]


def simulate(scene: Scene, size: int, rng: Generator) -> tuple[np.ndarray, ...]:
    """A square of a scene as a random camera reads it, with and without noise; and its emphasis."""
    large = min(scene.depth.shape) > size
    step = int(rng.choice([1, 1, 2, 3, 4, 6, 8] if large else [1] * 7 + [2, 3]))
    kind = sensors.choose(_KINDS if step < 4 else _COARSE_KINDS, rng)
    noise = kind.noise(rng)
    depth, grey = _window([scene.depth, scene.color[..., 1]], size * step, rng)
    if np.isnan(depth).all():
        return (_padded(depth[:size, :size], size),) * 2
    truth = sensors.observe(depth, step, kind, rng)
    depth, grey = (image[::step, ::step][: len(truth), : truth.shape[1]] for image in (depth, grey))
    typical = float(np.nanmean(depth)) if np.isfinite(depth).any() else 1.0
    if rng.random() < 0.5:  # real holes where the scene has them
        truth[np.isnan(depth)] = np.nan
    truth, grey = _padded(truth, size, mirrored=step < 3 or rng.random() < 0.5), _padded(grey, size)
    truth[_blind_spots(truth.shape, rng)] = np.nan
    rise = _faint_things(truth.shape, rng)
    relief = log_uniform(rng, 0.02, 1) if rng.random() < 0.35 else 1  # planes stay planes
    inverse = 1 + relief * (typical / truth - 1)
    if rng.random() < 0.3:
        inverse = _rounded(inverse.astype(np.float32), rng)
    inverse = (inverse + max(noise.height, 5 * _FAINTEST) * rise).astype(np.float32)
    truth = typical / inverse
    return noise.add(truth, grey, typical, rng), truth, _emphasis(rise)


def replay(scene: Scene, size: int, rng: Generator) -> tuple[np.ndarray, ...]:
    """`simulate`, for a scene with a real sensor's reading. The same faint things go into both."""
    assert scene.sensed is not None
    read, truth = (
        _padded(p, size) for p in _window([scene.sensed, scene.depth], size, rng, turns=0)
    )
    error = np.abs(read / truth - 1)
    if not (agrees := error < _UNRELATED).any():
        return read, np.full_like(read, np.nan)
    rise = _faint_things(read.shape, rng)
    nearer = 1 + np.float32(1.25 * error[agrees].mean() + _FAINTEST) * rise
    return read / nearer, np.where(agrees, truth, np.nan) / nearer, _emphasis(rise)


def _rounded(inverse: np.ndarray, rng: Generator) -> np.ndarray:
    """With its creases and small things rounded off, as by a matcher's window. Jumps stay."""
    filled = fill_holes(inverse)
    for _ in range(rng.integers(1, 5)):
        smooth = cv2.blur(filled, (5, 5))
        filled = np.where(np.abs(smooth - filled) < 0.008 * filled, smooth, filled)
    return np.where(np.isnan(inverse), inverse, filled)


def _emphasis(rise: np.ndarray) -> np.ndarray:
    return np.where(rise > 3, np.float32(_OBSTACLE), np.float32(1))


def _blind_spots(shape: tuple[int, ...], rng: Generator) -> np.ndarray:
    """Large holes with ragged rims, and borders that the depth camera does not see."""
    holes = np.zeros(shape, bool)
    if rng.random() < 0.4:
        field = smooth_noise(shape, rng.uniform(5, 30), rng)
        holes |= field + rng.uniform(0, 0.5) * smooth_noise(shape, 2, rng) > rng.uniform(0.4, 1.6)
    if rng.random() < 0.3:
        np.rot90(holes, int(rng.integers(4)))[: rng.integers(4, 48)] = True
    return holes


def _window(
    images: Sequence[np.ndarray], size: int, rng: Generator, turns: float = 0.3
) -> list[np.ndarray]:
    """The same random square of each image, or as much of one as they hold."""
    down, across = rng.choice([-1, 1], 2)
    images = [image[::down, ::across] for image in images]
    images = [image.T for image in images] if rng.random() < turns else images
    y, x = (rng.integers(max(side - size, 0) + 1) for side in images[0].shape)
    return [np.ascontiguousarray(image[y : y + size, x : x + size]) for image in images]


def _padded(image: np.ndarray, size: int, mirrored: bool = True) -> np.ndarray:
    """A square, filled up with the image's mirror images or else with a hole."""
    lacking = [(0, size - side) for side in image.shape]
    return (
        np.pad(image, lacking, "reflect")
        if mirrored
        else np.pad(image, lacking, constant_values=np.nan)
    )


def _faint_things(shape: tuple[int, ...], rng: Generator) -> np.ndarray:
    """Lines, blocks and ribs that stand only a few noises out, as are cheapest to erase."""
    rise: np.ndarray = np.zeros(shape, np.float32)
    for _ in range(rng.choice([0, 2, 5, 9, 12])):
        start, height = rng.integers(0, shape[0], 2), log_uniform(rng, 3, 10)
        if rng.random() < 0.6:
            way = rng.normal(0, 50, 2) * (rng.permutation(2) if rng.random() < 0.3 else 1)
            ends = start.tolist(), (start + way).astype(int).tolist()
            cv2.line(rise, *ends, height, int(rng.choice([1, 1, 1, 2, 3])))
        else:
            cv2.rectangle(
                rise, start.tolist(), (start + rng.integers(1, 24, 2)).tolist(), height, -1
            )
    if rng.random() < 0.3:  # what is thinner than a cell is hit only here and there
        rise *= (1.5 + 2 * smooth_noise(shape, rng.uniform(0.5, 3), rng)).clip(0, 1)
    elif rng.random() < 0.3:
        rise = cv2.GaussianBlur(rise, (0, 0), rng.uniform(0.5, 1.5))
    if rng.random() < 0.3:  # a patch of ribs, as on a basket or a keyboard
        y, x = np.indices(shape, np.float32) + rng.uniform(0, 6) * smooth_noise(shape, 25, rng)
        turn, period = rng.uniform(0, np.pi), log_uniform(rng, 4, 32)
        ribs = np.abs(np.sin(np.pi / period * (x * np.cos(turn) + y * np.sin(turn))))
        rise += log_uniform(rng, 2, 12) * ribs * (3 * smooth_noise(shape, 30, rng) - 2).clip(0, 1)
    return rise


def cleaning_loss(network: Network, output: Tensor, bands: Tensor, target: Tensor) -> Tensor:
    """The error and its slopes in noises, a charge for free space, and the estimates' errors."""
    correction, weight, log_noise = target.split(1, 1)
    error = network.depth(output, bands) - correction
    farther = (-error - log_noise.exp()).relu()
    total = (weight * (error.abs() + _FREE_SPACE * farther)).sum()
    for step, gain in _SLOPES.items():
        for axis in (2, 3):
            length = error.shape[axis] - step
            first, second = (error.narrow(axis, start, length) for start in (0, step))
            both = torch.minimum(*(weight.narrow(axis, start, length) for start in (0, step)))
            total = total + gain * (both * (first - second).abs()).sum()

    with torch.no_grad():
        known = (weight > 0).to(weight)
        share = fn.avg_pool2d(known, 2)
        noise, left = (
            fn.avg_pool2d(known * t, 2) / (share + 1e-6) for t in (log_noise, error.abs())
        )
        left += 0.03 * noise.exp()
    log_left = output[:, [cleaner.ERROR]].clamp(min=-6)
    estimates = (output[:, [cleaner.NOISE]] - noise).abs() + 0.5 * (
        left * (-log_left).exp() + log_left - noise
    )
    return (total + 0.4 * (share * estimates).sum()) / known.sum().clamp(min=1)
