"""The noise of each kind of depth camera. It is added to 1/z, which is what stereo measures."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from dsr_ros.simulation.fields import log_uniform, smooth_noise


@dataclass(frozen=True)
class Noise:
    """Heights are shares of the depth at a typical range, and widths are in pixels."""

    waves: tuple[tuple[float, float], ...] = ()  # the height and grain of each; grain 0.1 is white
    windows: tuple[tuple[float, int, int], ...] = ()  # height, and the sides of a box that averages
    stretch: float = 1  # of the grain, across the image
    growth: float = 2  # the error in metres grows with the range to this power
    patchiness: float = 0  # how much the height varies across the image, as a logarithm
    peakedness: float = 1  # above 1, high waves are higher than a normal distribution has them
    darkness: float = 0  # it grows with 1 / brightness to this power
    texture: float = 0  # bumps that follow the colour's edges
    stripes: float = 0  # offsets of bands of columns
    step: float = 0  # of disparity, which makes terraces
    resampled: float = 0  # from a grid of this pitch, by nearest neighbour
    whole_millimetres: bool = False

    @property
    def height(self) -> float:
        """Its standard deviation at the typical range, roughly."""
        return float(
            np.linalg.norm([*(part[0] for part in self.waves + self.windows), self.step / 3.5])
        )

    def add(
        self, depth: np.ndarray, grey: np.ndarray, typical: float, rng: Generator
    ) -> np.ndarray:
        """Noisy depth in metres, from depth and brightness (0 to 255) of one size."""
        inverse, shape = np.float32(typical) / depth, depth.shape
        error = np.zeros(shape, np.float32)
        for height, grain in self.waves:
            error += height * smooth_noise(shape, grain, rng, self.stretch if grain > 0.5 else 1)
        for height, across, down in self.windows:
            white = rng.standard_normal(shape, np.float32)
            error += height * (across * down) ** 0.5 * cv2.blur(white, (across, down))
        if self.peakedness != 1 and self.waves:
            error *= (np.abs(error) / self.height + 0.3) ** (self.peakedness - 1)
        if self.patchiness:
            error *= np.exp(self.patchiness * smooth_noise(shape, log_uniform(rng, 6, 50), rng))
        brightness = (grey.astype(np.float32) + 20) / np.float32(grey.mean() + 20)
        error *= brightness**-self.darkness * inverse.clip(0.3, 3) ** (2 - self.growth)
        if self.texture:
            edges = np.gradient(cv2.GaussianBlur(np.log(brightness), (0, 0), 2.5), axis=1)
            error += self.texture * np.tanh(8 * edges)
        if self.stripes:
            bands = np.cumsum(rng.random(shape[1]) < 1 / 30)
            error += self.stripes * rng.standard_normal(shape[1] + 1, np.float32)[bands]
        if self.resampled:
            error += self._misplacement(inverse, rng)
        inverse = inverse + error.clip(-0.2 * inverse, 0.2 * inverse)
        if self.step:
            inverse = np.maximum(np.round(inverse / self.step), 1) * self.step
        depth = (typical / inverse).astype(np.float32)
        return np.round(depth, 3).clip(0.001) if self.whole_millimetres else depth

    def _misplacement(self, inverse: np.ndarray, rng: Generator) -> np.ndarray:
        """The saw teeth on slopes that a driver's alignment leaves."""
        error = np.zeros_like(inverse)
        for axis, side in enumerate(inverse.shape):
            teeth = ((np.arange(side) / self.resampled + rng.random()) % 1 - 0.5) * self.resampled
            steps = np.nan_to_num(np.diff(inverse, axis=axis, append=np.float32("nan")))
            slope = cv2.medianBlur(steps, 5).clip(-0.01, 0.01)
            error += slope * np.expand_dims(teeth, 1 - axis).astype(np.float32)
        return error


def _with_driver(noise: Noise, rng: Generator, aligned: float = 0.4) -> Noise:
    pitch = rng.uniform(1.05, 1.7) if rng.random() < aligned else 0
    return replace(noise, resampled=pitch, whole_millimetres=rng.random() < 0.6)


def stereo(rng: Generator) -> Noise:
    """Wide waves, as a RealSense has."""
    height = log_uniform(rng, 0.001, 0.03)
    grain = rng.uniform(5, 11) if rng.random() < 0.5 else log_uniform(rng, 1.2, 8)
    noise = Noise(
        waves=(
            (height, grain),
            (height * max(0, rng.uniform(-0.9, 0.6)), min(2 * grain, 18)),
            (height * rng.uniform(0, 0.45), grain * rng.uniform(0.3, 0.6)),
            (height * log_uniform(rng, 0.01, 0.15), rng.uniform(0.1, 1.2)),
        ),
        stretch=log_uniform(rng, 0.85, 1.7),
        patchiness=rng.uniform(0, 0.5),
        peakedness=rng.uniform(0.7, 1.4),
        darkness=rng.uniform(-0.3, 0.5),
        texture=height * rng.uniform(-0.5, 0.5) * (rng.random() < 0.5),
        step=log_uniform(rng, 0.0004, 0.003) * (rng.random() < 0.7),
    )
    return _with_driver(noise, rng)


def structured_light(rng: Generator) -> Noise:
    """Terraces with ragged rims, and stripes, as a first Kinect has."""
    step = log_uniform(rng, 0.0015, 0.014)
    noise = Noise(
        waves=(
            (step * log_uniform(rng, 0.04, 0.45), rng.uniform(0.5, 2.3)),
            (step * rng.uniform(0, 0.3), rng.uniform(2, 7)),
            (step * log_uniform(rng, 0.01, 0.12), 0.1),
        ),
        windows=(  # the matcher's own, and streaks along columns and rows
            (step * rng.uniform(0.05, 0.4), int(rng.integers(3, 11)), int(rng.integers(3, 11))),
            (step * rng.uniform(0, 0.15), 1, int(rng.integers(3, 16))),
            (step * rng.uniform(0, 0.1), int(rng.integers(3, 12)), 1),
        ),
        patchiness=rng.uniform(0, 0.3),
        peakedness=rng.uniform(0.8, 1.3),
        stretch=log_uniform(rng, 0.7, 1.6),
        stripes=step * rng.uniform(0, 0.4),
        step=step,
    )
    return _with_driver(noise, rng)


def time_of_flight(rng: Generator) -> Noise:
    """Grain of single pixels, which grows on dark and far surfaces."""
    noise = Noise(
        waves=((log_uniform(rng, 0.0008, 0.01), rng.choice([0.1, 0.1, 0.5, 0.8])),),
        growth=rng.choice([0, 1, 1, 2]),
        patchiness=rng.choice([0, 0.2]),
        darkness=rng.choice([0, 0.5]),
    )
    return _with_driver(noise, rng, aligned=0.1)


def lidar(rng: Generator) -> Noise:
    """Low and smooth, as a phone's is after its own processing."""
    waves = ((log_uniform(rng, 0.0004, 0.003), rng.uniform(0.8, 3)),)
    return Noise(waves=waves, growth=1, whole_millimetres=True)


def faint(rng: Generator) -> Noise:
    """Little or none, as from a simulator or a scanner."""
    waves = ((log_uniform(rng, 0.0001, 0.001), 0.1),) if rng.random() < 0.25 else ()
    return Noise(waves=waves, growth=1, whole_millimetres=rng.random() < 0.3)
