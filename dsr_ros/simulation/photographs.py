"""A broad random family of colour cameras."""

import cv2
import numpy as np
from numpy.random import Generator

from dsr_ros.simulation.fields import log_uniform, shifted


def photograph(color: np.ndarray, rng: Generator) -> np.ndarray | None:
    """What one random colour camera makes of an image; None if there is no such camera."""
    if rng.random() < 0.05:
        return None
    if rng.random() < 0.03:  # taken at another moment
        color = shifted(color, *rng.integers(-16, 17, 2))
    if rng.random() < 0.15:
        color = cv2.GaussianBlur(color, (0, 0), rng.uniform(0.4, 1.8))
    if rng.random() < 0.08:
        color = cv2.cvtColor(cv2.cvtColor(color, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    exposure = log_uniform(rng, 0.1, 3.5) if rng.random() < 0.15 else rng.uniform(0.7, 1.2)
    light = color * np.float32(exposure)
    if rng.random() < 0.25:
        light += rng.standard_normal(light.shape, np.float32) * log_uniform(rng, 1, 10)
    color = light.clip(0, 255).astype(np.uint8)
    if rng.random() < 0.12:
        _, file = cv2.imencode(".jpg", color, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 95))])
        return cv2.imdecode(file, cv2.IMREAD_COLOR)
    return color


def displace(color: np.ndarray, rng: Generator) -> np.ndarray | None:
    """A sharp image that may be a pixel or two off its depth, or missing."""
    if rng.random() < 0.08:
        return None
    return shifted(color, *rng.integers(-2, 3, 2)) if rng.random() < 0.3 else color
