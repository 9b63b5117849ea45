"""Any camera's lens as two tables, for compiled code."""

from functools import lru_cache
from typing import NamedTuple

import numba
import numpy as np

from dsr_ros.geometry import Camera

compiled = numba.njit(cache=True, nogil=True, error_model="numpy")
_inlined = numba.njit(inline="always", error_model="numpy")

_SAMPLES = 256  # on a side of the table of pixels
_WIDEST = 4.0  # the largest x / z or y / z that is covered


class Lens(NamedTuple):
    rays: np.ndarray  # (H, W, 2): each pixel's x / z and y / z
    pixels: np.ndarray  # (N, N, 2): where rays land, on an even grid out to `extent` each way
    extent: float


@lru_cache(4)
def lens_of(camera: Camera) -> Lens:
    rays = np.dstack(camera.rays())
    extent = min(1.05 * float(np.nanmax(np.abs(rays))), _WIDEST)
    x, y = np.meshgrid(*[np.linspace(-extent, extent, _SAMPLES)] * 2)
    return Lens(rays.astype(np.float32), np.dstack(camera.project(x, y)).astype(np.float32), extent)


@_inlined
def between(a: float, b: float, c: float, d: float, across: float, down: float) -> float:
    """Bilinear interpolation in the square whose rows are a, b and c, d."""
    upper = a + (b - a) * across
    return upper + (c + (d - c) * across - upper) * down


@_inlined
def project(pixels: np.ndarray, extent: float, x: float, y: float, z: float) -> tuple[float, float]:
    """The pixel (u, v) that sees a point; NaN if it lies behind the camera or far to a side."""
    middle = (_SAMPLES - 1) / 2
    gain = middle / (extent * z)
    s, t = x * gain + middle, y * gain + middle
    if not (z > 0 and 0 <= s < _SAMPLES - 1 and 0 <= t < _SAMPLES - 1):
        return np.nan, np.nan
    j, i, p = int(s), int(t), pixels
    u = between(p[i, j, 0], p[i, j + 1, 0], p[i + 1, j, 0], p[i + 1, j + 1, 0], s - j, t - i)
    v = between(p[i, j, 1], p[i, j + 1, 1], p[i + 1, j, 1], p[i + 1, j + 1, 1], s - j, t - i)
    return u, v


@_inlined
def moved(pose: np.ndarray, x: float, y: float, z: float) -> tuple[float, float, float]:
    """A point after the 4x4 rigid motion `pose`."""
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z + pose[0, 3],
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z + pose[1, 3],
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z + pose[2, 3],
    )
