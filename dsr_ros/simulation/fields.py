"""Random numbers and images that the simulators share."""

import cv2
import numpy as np
from numpy.random import Generator


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def smooth_noise(
    shape: tuple[int, ...], grain: float, rng: Generator, stretch: float = 1
) -> np.ndarray:
    """Of unit variance, correlated over `grain` pixels down and `stretch` times that across."""
    zoom = max(1, int(grain / 1.5))  # wide grain is made small, and enlarged
    down, across = grain / zoom, grain * stretch / zoom
    taps = [cv2.getGaussianKernel(2 * int(3 * s) + 3, s, cv2.CV_32F) for s in (across, down)]
    rim = max(map(len, taps)) // 2 + 2
    white = rng.standard_normal([side // zoom + 2 * rim for side in shape], np.float32)
    along_x, along_y = (each / np.linalg.norm(each) for each in taps)
    noise = cv2.sepFilter2D(white, -1, along_x, along_y)
    noise = cv2.resize(noise, None, None, zoom, zoom, cv2.INTER_CUBIC)
    return noise[rim * zoom :, rim * zoom :][: shape[0], : shape[1]]


def shifted(image: np.ndarray, dx: float, dy: float) -> np.ndarray:
    move = np.array([[1, 0, dx], [0, 1, dy]], np.float32)
    size, edge = image.shape[1::-1], cv2.BORDER_REPLICATE
    return cv2.warpAffine(image, move, size, flags=cv2.INTER_NEAREST, borderMode=edge)
