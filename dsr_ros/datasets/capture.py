"""One moment of a recording, as the cameras delivered it."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np

from dsr_ros.datasets.scene import Scene, known
from dsr_ros.geometry import Camera, Rig, register

_HIDDEN = 1.05  # a point this many times farther than another on its line of sight is behind it


@dataclass(frozen=True)
class Capture:
    """A pair that need not be registered, with its calibration."""

    name: str
    stamp: float  # seconds
    depth: np.ndarray  # uint16 or float, in `unit`
    color: np.ndarray  # (H, W, 3) uint8 RGB
    rig: Rig
    has_color: bool = True  # if not, `color` is black

    @property
    def unit(self) -> float:
        """Metres per depth value."""
        return self.rig.metres_per_unit(self.depth.dtype)

    @property
    def mount(self) -> np.ndarray:
        """The 4x4 matrix that takes the depth camera's points into the colour camera."""
        return np.vstack([self.rig.depth_to_color, [0, 0, 0, 1]])

    @cached_property
    def metres(self) -> np.ndarray:
        """The sensor's z on its own grid, NaN where it has none."""
        rig = self.rig
        readings = {key: getattr(rig, key) for key in ("radial", "min_range", "max_range")}
        alone = Rig(rig.depth, rig.depth, **readings)
        return register(known(self.depth, self.unit), alone)

    def scene(self) -> Scene:
        """The sensor's depth on its own grid, with the colour registered to it.

        Depth that the colour camera does not see, because it is out of view or hidden, is unknown.
        """
        rig, depth = self.rig, self.metres
        if rig.depth == rig.color and np.array_equal(self.mount, np.eye(4)):
            return Scene(self.name, self.color, depth)

        shrink = min(1.0, rig.depth.fx / rig.color.fx)  # so that the colour does not alias
        size = max(1, round(rig.color.width * shrink)), max(1, round(rig.color.height * shrink))
        small = cv2.resize(self.color, size, interpolation=cv2.INTER_AREA)
        reach = np.nan_to_num(depth, nan=np.nanmax(depth, initial=1))  # holes need colour too
        x, y, z = np.tensordot(self.mount[:3, :3], _rays(rig.depth) * reach, 1)
        x, y, z = (axis + t for axis, t in zip((x, y, z), rig.translation, strict=True))
        places = np.nan_to_num(rig.color.resized(*size).project(x / z, y / z), nan=-1)
        u, v = places.clip(-1, size[0] + size[1]).astype(np.float32)
        color = cv2.remap(small, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

        column, row = np.rint(u).astype(int), np.rint(v).astype(int)
        seen = (column >= 0) & (column < size[0]) & (row >= 0) & (row < size[1])
        seen &= (z > 0) & np.isfinite(depth)
        cells, nearest = (row * size[0] + column)[seen], np.full(size[0] * size[1], np.inf)
        np.minimum.at(nearest, cells, z[seen])
        seen[seen] = z[seen] < _HIDDEN * nearest[cells]
        return Scene(self.name, color, np.where(seen, depth, np.float32(np.nan)))


@lru_cache(2)
def _rays(camera: Camera) -> np.ndarray:
    x, y = camera.rays()
    return np.stack([x, y, np.ones_like(x)])
