"""Generated scenes: slanted and curved surfaces, thin bars, and paint that ignores depth."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from dsr_ros.datasets import Scene
from dsr_ros.simulation.fields import smooth_noise

_SUBPIXEL_BITS = 4


def generate(size: int, rng: Generator, photos: Sequence[np.ndarray] = ()) -> Scene:
    """A square scene, in metres. Some of its surfaces wear parts of `photos`."""
    far = rng.uniform(2, 6)
    depth, color = _surface(size, far, rng), _paint(size, rng, photos)
    for _ in range(rng.integers(3, 14)):
        cover = _outline(size, rng)
        surface = _surface(size, far * np.exp(-rng.exponential(0.3)), rng)
        if rng.random() < 0.4:  # rounded towards its outline
            inside = cv2.distanceTransform((cover > 0.5).view(np.uint8), cv2.DIST_L2, 5)
            rim = 1 - inside / (inside.max() + 1)
            bulge = cv2.GaussianBlur(np.sqrt(1 - rim * rim), (0, 0), 1)
            surface *= 1 - rng.uniform(0.0005, 0.003) * min(inside.max(), 60) * bulge
        cover *= surface < depth
        depth = np.where(cover > 0.5, surface, depth)
        color = cv2.blendLinear(_paint(size, rng, photos), color, cover, 1 - cover)
    color = cv2.GaussianBlur(color, (0, 0), rng.uniform(0.3, 0.8))
    color = color + rng.standard_normal(color.shape, np.float32) * rng.uniform(0.3, 2)
    return Scene("generated", color.clip(0, 255).astype(np.uint8), depth)


def _ramp(size: int, rng: Generator, steepness: float) -> np.ndarray:
    axis = np.linspace(-0.5, 0.5, size, dtype=np.float32)
    across, down = (steepness * rng.standard_normal(2)).astype(np.float32)
    return across * axis + down * axis[:, None]


def _waves(size: int, rng: Generator) -> np.ndarray:
    knots = int(rng.integers(3, 24))
    field = rng.standard_normal((knots, knots), np.float32) / knots
    return cv2.resize(field, (size, size), interpolation=cv2.INTER_CUBIC)


def _surface(size: int, distance: float, rng: Generator) -> np.ndarray:
    disparity = 1 + _ramp(size, rng, rng.choice([0, 0.05, 0.15, 0.4]))
    if rng.random() < 0.3:
        disparity += _waves(size, rng) * rng.uniform(0.02, 0.15)
    return (max(distance, 0.4) / disparity.clip(0.3)).astype(np.float32)


def _outline(size: int, rng: Generator) -> np.ndarray:
    """How much of each pixel a random shape covers."""
    canvas = np.zeros((size, size), np.uint8)
    centre, radius = rng.uniform(0, size, 2), size * rng.uniform(0.03, 0.4)
    upright = rng.random() < 0.35
    turn = rng.normal(np.pi / 2 * rng.integers(2), 0.06) if upright else rng.uniform(0, np.pi)
    kind = rng.choice(["box", "blob", "bars", "wire"], p=[0.35, 0.3, 0.22, 0.13])

    def place(x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
        points = (x + 1j * y) * np.exp(1j * turn) + complex(*centre)
        return [(np.c_[points.real, points.imag] * 2**_SUBPIXEL_BITS).astype(np.int32)]

    corners = np.array([[-1, 1, 1, -1], [-1, -1, 1, 1]])
    angle = np.linspace(0, 2 * np.pi, 96)
    wobble = sum(rng.normal(0, 0.25 / k) * np.cos(k * angle + rng.uniform(0, 7)) for k in (2, 3, 7))
    loop = radius * (1 + wobble) * np.array([np.cos(angle), rng.uniform(0.4, 1) * np.sin(angle)])
    if kind == "wire":
        width = int(rng.integers(1, 5))
        cv2.polylines(canvas, place(*loop), False, 255, width, cv2.LINE_AA, _SUBPIXEL_BITS)
        return canvas / np.float32(255)
    if kind == "bars":
        half = rng.uniform(0.3, 5)
        rows = np.arange(rng.integers(1, 5)) * (2 * half + rng.uniform(4, 24))
        polygons = [(corners[0] * 2 * radius, corners[1] * half + row) for row in rows]
    else:
        polygons = [loop if kind == "blob" else corners * radius * rng.uniform(0.3, 1, (2, 1))]
    for polygon in polygons:
        cv2.fillPoly(canvas, place(*polygon), 255, cv2.LINE_AA, _SUBPIXEL_BITS)
    return canvas / np.float32(255)


def _paint(size: int, rng: Generator, photos: Sequence[np.ndarray]) -> np.ndarray:
    if photos and rng.random() < 0.4:
        photo = photos[int(rng.integers(len(photos)))]
        side = max(1, int(min(*photo.shape[:2], size) * rng.uniform(0.4, 1)))
        y, x = (rng.integers(extent - side + 1) for extent in photo.shape[:2])
        return cv2.resize(photo[y : y + side, x : x + side], (size, size)).astype(np.float32)

    def pigment() -> np.ndarray:
        return (rng.uniform(20, 220) + rng.normal(0, rng.choice([6, 35]), 3)).astype(np.float32)

    color = pigment() * (1 + _ramp(size, rng, 0.3) + _waves(size, rng) / 2)[..., None]
    if rng.random() < 0.4:
        grain = smooth_noise((size, size), rng.uniform(0.5, 3), rng)
        color += (grain * np.float32(rng.uniform(2, 20)))[..., None]
    for _ in range(rng.choice([0, 0, 1, 4])):
        color += (pigment() - color) * _outline(size, rng)[..., None]
    return color
