"""One camera's intrinsics and lens."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from dsr_ros.errors import DsrError
from dsr_ros.geometry.lens import Lens
from dsr_ros.limits import check_size

_FIT_SAMPLES = 48  # along each side of the image


@dataclass(frozen=True)
class Camera:
    """Intrinsics of an image as delivered, with pixel centres on whole numbers.

    `distortion` is in OpenCV's order: up to k1 k2 p1 p2 k3 k4 k5 k6 (plumb_bob and
    rational_polynomial), or k1 to k4 with `fisheye` (equidistant). These lead from ray to pixel.
    With `inverse`, the same polynomials lead from pixel to ray, as in ifm's calibrations.
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()  # any array will do
    fisheye: bool = False
    inverse: bool = False

    def __post_init__(self) -> None:
        try:
            numbers = [float(n) for n in (self.fx, self.fy, self.cx, self.cy)]
            size = [float(self.width), float(self.height)]
            terms = np.ravel(() if self.distortion is None else self.distortion).astype(float)
        except (TypeError, ValueError, OverflowError) as error:
            raise DsrError(f"the calibration holds a value that is not a number: {self}") from error
        if not all(side.is_integer() for side in size):
            raise DsrError(f"an image's sides are whole numbers, not {self.width}x{self.height}")
        check_size("the camera's image", *map(int, size))
        if not np.isfinite([*numbers, *terms]).all():
            raise DsrError(f"the calibration holds a value that is not finite: {self}")
        if min(numbers[:2]) <= 0:
            raise DsrError(f"the camera is not calibrated: focal lengths {self.fx}, {self.fy}")
        distortion = terms.tolist()
        while distortion and distortion[-1] == 0:
            distortion.pop()
        if len(distortion) > (most := 4 if self.fisheye else 8):
            raise DsrError(f"this lens takes {most} distortion terms, not {len(distortion)}")
        lens = tuple(distortion), bool(self.fisheye), bool(self.inverse and distortion)
        for name, value in zip(vars(self), (*map(int, size), *numbers, *lens), strict=True):
            object.__setattr__(self, name, value)

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def focal(self) -> float:
        """The mean focal length."""
        return (self.fx * self.fy) ** 0.5

    @property
    def terms(self) -> tuple[float, ...]:
        """All eight distortion terms."""
        return self.distortion + (0.0,) * (8 - len(self.distortion))

    @property
    def lens(self) -> Lens:
        return Lens(self.terms, self.fisheye, self.inverse)

    @property
    def pinhole(self) -> Camera:
        """The same intrinsics behind a perfect lens."""
        return replace(self, distortion=(), fisheye=False, inverse=False)

    @property
    def forward(self) -> Camera:
        """This camera as OpenCV and CameraInfo describe one: an inverse lens gives way to a fit."""
        return _fit_forward(self) if self.inverse else self

    def resized(self, width: int, height: int) -> Camera:
        """The camera whose image is this one's, resized."""
        if (height, width) == self.shape:
            return self
        return self.zoomed(width / self.width, height / self.height, width, height)

    def zoomed(self, across: float, down: float, width: int, height: int) -> Camera:
        """The camera whose image is this one's, magnified about its top left corner."""
        cx, cy = (self.cx + 0.5) * across - 0.5, (self.cy + 0.5) * down - 0.5
        fx, fy = self.fx * across, self.fy * down
        return replace(self, width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy)

    def project(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pixels (u, v) where rays (x, y, 1) land; NaN where the lens model folds back."""
        x, y = self.lens.distort(x, y)
        return self.fx * x + self.cx, self.fy * y + self.cy

    def unproject(self, u: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rays (x, y, 1) of pixels; NaN where the lens model has none."""
        return self.lens.undistort((u - self.cx) / self.fx, (v - self.cy) / self.fy)

    def rays(self) -> tuple[np.ndarray, np.ndarray]:
        """The ray of every pixel."""
        v, u = np.indices(self.shape, dtype=np.float64)
        return self.unproject(u, v)


@lru_cache(8)
def _fit_forward(camera: Camera) -> Camera:
    samples = camera.resized(_FIT_SAMPLES, _FIT_SAMPLES)
    v, u = np.mgrid[: _FIT_SAMPLES + 1, : _FIT_SAMPLES + 1] - 0.5
    lens = camera.lens.fit_forward(*samples.pinhole.unproject(u.ravel(), v.ravel()))
    return replace(camera, distortion=lens.terms, inverse=False)
