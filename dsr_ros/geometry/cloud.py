"""Depth images as point clouds."""

from functools import lru_cache
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.common import INF
from dsr_ros.compute.cpu import CpuBackend
from dsr_ros.compute.lanes import Plane
from dsr_ros.errors import DsrError
from dsr_ros.geometry.alignment import UNSEEN, check_color, copy_rgb
from dsr_ros.geometry.camera import Camera
from dsr_ros.geometry.projection import DeviceCamera
from dsr_ros.geometry.rig import GuessedRig, Rig
from dsr_ros.limits import MAX_SIDE


def point_cloud(
    depth: Any, rig: Rig, color: Any = None, step: int = 1
) -> tuple[np.ndarray, np.ndarray | None]:
    """The valid pixels of depth on `rig.output`'s grid: Nx3 float32 metres, and Nx3 uint8 RGB.

    `color` is the colour camera's own image. Of each `step` x `step` block only the nearest pixel
    is kept, so that thin obstacles stay.
    """
    source = _source(depth, rig, color, step)
    points = np.empty((source.most_points, 3), np.float32)
    colors = np.empty((source.most_points, 0 if color is None else 3), np.uint8)
    count = source.collect(points, colors)
    return points[:count], None if color is None else colors[:count]


def packed_cloud(depth: Any, rig: Rig, color: Any = None, step: int = 1) -> np.ndarray:
    """`point_cloud` as PCL holds it: x, y, z, and any colour as the bytes B, G, R, A of a float."""
    source = _source(depth, rig, color, step)
    rows = np.empty((source.most_points, 3 if color is None else 4), np.float32)
    return rows[: source.collect(rows, rows.view(np.uint8)[:, 12:])]


def warm_up(dtype: DTypeLike) -> None:
    """Compile, or load from the cache, all that clouds and aligned colour need."""
    camera = Camera(2, 2, 2, 2, 0.5, 0.5, (0.01,))
    rig = Rig(camera, camera.pinhole, view="depth")
    point_cloud(np.ones(camera.shape, dtype), rig, np.ones(camera.shape, np.uint8))


class _Source(NamedTuple):
    depth: Plane
    unit: float
    ray_x: Plane  # one row, for a perfect lens
    ray_y: Plane  # one column, likewise
    rgb: Plane
    step: int

    @property
    def most_points(self) -> int:
        height, width = self.depth.shape
        return -(-height // self.step) * -(-width // self.step)

    def collect(self, points: np.ndarray, colors: np.ndarray) -> int:
        """Fill the first rows of both, and return how many."""
        nearest, count = np.empty((2, self.depth.shape[1]), np.float32), np.zeros((1, 1), np.int64)
        CpuBackend().bind_jobs(_collect, 1, self, points, colors, nearest, count)()
        return count.item()


def _source(depth: Any, rig: Rig, color: Any, step: int) -> _Source:
    if isinstance(rig, GuessedRig):
        raise DsrError("points need the camera's intrinsics: pass rig= with the frame")
    if not (isinstance(step, Integral) and step >= 1):
        raise DsrError(f"step must be a whole number from 1 up, not {step!r}")
    depth, step = _on_host(depth), min(int(step), MAX_SIDE)
    if depth.shape != rig.output.shape:
        raise DsrError(f"the depth's shape is {depth.shape}, not {rig.output.shape}")
    unit = rig.metres_per_unit(depth.dtype)
    depth = np.ascontiguousarray(depth, np.uint16 if depth.dtype.kind == "u" else np.float32)
    rgb = np.empty((0, 0), np.uint8) if color is None else _aligned_rgb(color, depth, rig)
    return _Source(depth, float(unit), *_rays(rig.output), rgb, step)


def _on_host(image: Any) -> np.ndarray:
    return image.get() if hasattr(image, "get") else np.asarray(image)


def _aligned_rgb(color: Any, depth: np.ndarray, rig: Rig) -> Plane:
    color = _on_host(color)
    check_color(color)
    image = rig.color_view.align(color, depth, rig.metres_per_unit(depth.dtype), UNSEEN)
    rgb = np.empty((*depth.shape, 3), np.uint8)
    copy_rgb(image.reshape(*depth.shape, -1), rgb)
    return rgb.reshape(len(rgb), -1)


@lru_cache(2)
def _rays(camera: Camera) -> tuple[Plane, Plane]:
    if camera.lens.perfect:
        rays = camera.unproject(np.arange(camera.width), np.arange(camera.height)[:, None])
        x, y = (np.broadcast_to(ray, camera.shape) for ray in rays)
        return x[:1].astype(np.float32, order="C"), y[:, :1].astype(np.float32, order="C")
    device = DeviceCamera.of(CpuBackend(), camera)
    return device.ray_x, device.ray_y


@kernel
def _find_nearest(depth: Plane, top: int, step: int, nearest: Plane) -> None:
    """For each column of a row of blocks: its least depth, and under that the row that has it."""
    for x in range(depth.shape[1]):
        nearest[0, x], nearest[1, x] = INF, top
    for y in range(top, min(top + step, len(depth))):
        for x in range(depth.shape[1]):
            z = np.float32(depth[y, x])
            nearer = (z > 0) & (z < nearest[0, x])
            nearest[0, x] = z if nearer else nearest[0, x]
            nearest[1, x] = np.float32(y) if nearer else nearest[1, x]


@kernel
def _add(source: _Source, y: int, x: int, points: Plane, colors: Plane, index: int) -> int:
    """Write a pixel's point at `index`, and return the next index: the same, if it has none."""
    z = np.float32(source.depth[y, x]) * source.unit
    u = source.ray_x[min(y, len(source.ray_x) - 1), x]
    v = source.ray_y[y, min(x, source.ray_y.shape[1] - 1)]
    if not ((z > 0) & (z < INF) & (u == u)):
        return index
    points[index, 0], points[index, 1], points[index, 2] = u * z, v * z, z
    if colors.shape[1]:
        red, green, blue = source.rgb[y, 3 * x], source.rgb[y, 3 * x + 1], source.rgb[y, 3 * x + 2]
        if colors.shape[1] == 4:
            red, blue, colors[index, 3] = blue, red, 255
        colors[index, 0], colors[index, 1], colors[index, 2] = red, green, blue
    return index + 1


@kernel
def _collect(
    _: int, __: int, source: _Source, points: Plane, colors: Plane, nearest: Plane, count: Plane
) -> None:
    (height, width), step, index = source.depth.shape, source.step, 0
    for top in range(0, height, step):
        if step == 1:
            for x in range(width):
                index = _add(source, top, x, points, colors, index)
            continue
        _find_nearest(source.depth, top, step, nearest)
        for left in range(0, width, step):
            least, column = nearest[0, left], left
            for x in range(left + 1, min(left + step, width)):
                column = x if nearest[0, x] < least else column
                least = min(least, nearest[0, x])
            index = _add(source, int(nearest[1, column]), column, points, colors, index)
    count[0, 0] = index
