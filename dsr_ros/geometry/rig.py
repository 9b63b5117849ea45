"""A depth camera and a colour camera, and the output that is wanted of them."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from dsr_ros.errors import DsrError
from dsr_ros.geometry.alignment import ColorView
from dsr_ros.geometry.camera import Camera

IDENTITY = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)
_OVERSAMPLING = 1.15
VIEWS = ("color", "depth")


def choose_scale(ratio: float, scales: Collection[int]) -> int:
    """The largest of `scales` that loses few samples when focal lengths differ by `ratio`."""
    return max((s for s in scales if s <= _OVERSAMPLING * ratio), default=min(scales))


def default_unit(dtype: DTypeLike) -> float:
    """Metres per depth value, by REP 118: millimetres in 16 bits, and metres in floats."""
    return 0.001 if np.dtype(dtype).kind == "u" else 1.0


@dataclass(frozen=True)
class Rig:
    """The calibration of a pair, and the output that is wanted of it.

    A point p of the depth camera lies at `rotation @ p + translation` in the colour camera.
    """

    depth: Camera
    color: Camera
    rotation: tuple[float, ...] = IDENTITY  # row-major; any 3x3 array will do
    translation: tuple[float, ...] = (0.0, 0.0, 0.0)  # metres
    unit: float | None = None  # metres per depth value; None: `default_unit`
    radial: bool = False  # the input is range along the ray; the output is always z
    min_range: float = 0.0  # metres; readings outside the two are invalid
    max_range: float = math.inf
    rectify: bool = False  # output through a perfect lens, not on the camera's own grid
    output_fraction: float = 1.0  # of the camera's width and height
    view: str = "color"  # the camera whose pose, size and field of view the output has

    def __post_init__(self) -> None:
        for name, count in (("rotation", 9), ("translation", 3)):
            values = np.ravel(getattr(self, name)).astype(float)
            if values.size != count or not np.isfinite(values).all():
                raise DsrError(f"{name} needs {count} finite numbers, not {values.tolist()}")
            object.__setattr__(self, name, tuple(values.tolist()))
        matrix = np.reshape(self.rotation, (3, 3))
        if not np.allclose(matrix @ matrix.T, np.eye(3), atol=1e-2) or np.linalg.det(matrix) < 0:
            raise DsrError(f"{self.rotation} is not a rotation matrix")
        if self.unit is not None and not 0 < self.unit < math.inf:
            raise DsrError(f"the depth unit must be above zero, not {self.unit}")
        if not 0 <= self.min_range < self.max_range:
            raise DsrError(f"no depth lies between {self.min_range} and {self.max_range} m")
        if not 0 < self.output_fraction <= 1:
            raise DsrError(f"output_fraction must be in (0, 1], not {self.output_fraction}")
        if self.view not in VIEWS:
            raise DsrError(f"view must be {' or '.join(VIEWS)}, not {self.view!r}")

    def metres_per_unit(self, dtype: DTypeLike) -> float:
        """What a depth value of 1 stands for, in images of this type."""
        return self.unit or default_unit(dtype)

    @cached_property
    def output(self) -> Camera:
        """The camera that describes the upsampled depth."""
        camera = self.depth if self.view == "depth" else self.color
        camera = camera.pinhole if self.rectify else camera
        height, width = (max(1, round(side * self.output_fraction)) for side in camera.shape)
        return camera.resized(width, height)

    @property
    def depth_to_color(self) -> np.ndarray:
        """The 3x4 matrix [rotation | translation]."""
        return np.column_stack([np.reshape(self.rotation, (3, 3)), self.translation])

    @property
    def depth_to_output(self) -> np.ndarray:
        return np.eye(3, 4) if self.view == "depth" else self.depth_to_color

    @property
    def output_to_color(self) -> np.ndarray:
        return self.depth_to_color if self.view == "depth" else np.eye(3, 4)

    def scale(self, scales: Collection[int]) -> int:
        """Which of a model's scales suits this rig."""
        return choose_scale(self.output.focal / self.depth.focal, scales)

    def coarse(self, scale: int) -> Camera:
        """The output's camera at 1/scale of its size, which depth is registered into."""
        height, width = (math.ceil(side / scale) for side in self.output.shape)
        return self.output.zoomed(1 / scale, 1 / scale, width, height)

    def view_kept(self) -> float:
        """The share of the depth camera's pixels that the output sees, for a distant scene."""
        x, y = self.depth.resized(64, 64).rays()
        x, y, z = np.tensordot(self.depth_to_output[:, :3], [x, y, np.ones_like(x)], 1)
        u, v = self.output.resized(1, 1).project(x / z, y / z)
        return float(np.mean((z > 0) & (np.abs(u) <= 0.5) & (np.abs(v) <= 0.5)))

    @cached_property
    def color_view(self) -> ColorView:
        """How the output's pixels lie in the colour image."""
        return ColorView(self.output, self.color, self.output_to_color)

    def align(self, color: np.ndarray, depth: np.ndarray | None = None) -> np.ndarray:
        """The colour image that matches the output pixel for pixel.

        In the depth view that depends on the output's `depth`, without which the scene is taken
        to be distant. Where the colour camera's view ends, its border goes on.
        """
        unit = 1.0 if depth is None else self.metres_per_unit(depth.dtype)
        return self.color_view.align(color, depth, unit)

    @property
    def color_map(self) -> tuple[np.ndarray, np.ndarray]:
        """The place (u, v) of each output pixel in the colour image, for a distant scene."""
        return self.color_view.distant_places


class GuessedRig(Rig):
    """Two images of the same view that came with no calibration. The focal length is a guess."""
