"""What a stream returns for a frame."""

from functools import cached_property
from typing import Any

import numpy as np

from dsr_ros.geometry import Camera, Rig
from dsr_ros.geometry.cloud import point_cloud

INVALID, MEASURED, FILLED = range(3)


class Result:
    """It belongs to the caller, and later frames leave it alone.

    Every plane but `depth` is computed when it is first asked for.
    """

    def __init__(self, depth: Any, rig: Rig, uncertainty: Any, scale: int) -> None:
        self.depth, self.rig = depth, rig
        self._uncertainty, self._scale = uncertainty, scale  # as `Frame` has them

    @property
    def camera(self) -> Camera:
        """The camera of these images."""
        return self.rig.output

    def points(self, step: int = 1) -> np.ndarray:
        """float32 Nx3, in metres: each valid pixel, or the nearest of each step x step block."""
        return self.cloud(None, step)[0]

    def cloud(self, color: Any, step: int = 1) -> tuple[np.ndarray, np.ndarray | None]:
        """`points`, and their uint8 Nx3 RGB from the frame's colour image, if there is one."""
        return point_cloud(self.depth, self.rig, color, step)

    @cached_property
    def mask(self) -> Any:
        """uint8: 0 where invalid, 1 where measured, 2 where filled."""
        kinds = MEASURED + (self._uncertainty < 0).view("uint8")
        return self._for_pixels(kinds) * (self.depth > 0)

    @cached_property
    def sigma(self) -> Any:
        """float32, in the depth's unit: the expected error. NaN where invalid."""
        sigma = (self._for_pixels(abs(self._uncertainty)) * self.depth).astype(
            "float32", copy=False
        )
        sigma[sigma == 0] = np.nan
        return sigma

    def _for_pixels(self, cells: Any) -> Any:
        if isinstance(self.depth, np.ndarray) and not isinstance(cells, np.ndarray):
            cells = cells.get()
        height, width = self.depth.shape
        return cells.repeat(self._scale, 1).repeat(self._scale, 0)[:height, :width]
