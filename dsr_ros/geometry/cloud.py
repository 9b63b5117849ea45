"""Depth images as point clouds."""

import contextlib
from collections.abc import Callable
from functools import cache, lru_cache
from numbers import Integral
from typing import Any

import numba
import numpy as np
from numpy.typing import DTypeLike

from dsr_ros.compute.cpu import CpuBackend
from dsr_ros.errors import DsrError
from dsr_ros.geometry.alignment import UNSEEN, check_color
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
    if isinstance(rig, GuessedRig):
        raise DsrError("points need the camera's intrinsics: pass rig= with the frame")
    if not (isinstance(step, Integral) and step >= 1):
        raise DsrError(f"step must be a whole number from 1 up, not {step!r}")
    depth, step = _on_host(depth), min(int(step), MAX_SIDE)
    if depth.shape != rig.output.shape:
        raise DsrError(f"the depth's shape is {depth.shape}, not {rig.output.shape}")
    unit = rig.metres_per_unit(depth.dtype)
    depth = np.ascontiguousarray(depth, np.uint16 if depth.dtype.kind == "u" else np.float32)
    blocks = -(-depth.shape[0] // step) * -(-depth.shape[1] // step)
    points = np.empty((blocks, 3), np.float32)
    image, colors = np.empty((0, 0, 3), np.uint8), np.empty((0, 3), np.uint8)
    if color is not None:
        image, colors = _aligned_rgb(color, depth, rig), np.empty((blocks, 3), np.uint8)
    count = _compiled(depth.dtype)(depth, unit, *_rays(rig.output), image, step, points, colors)
    return points[:count], None if color is None else colors[:count]


def warm_up(dtype: DTypeLike) -> None:
    """Compile, or load from the cache, all that clouds and aligned colour need."""
    camera = Camera(2, 2, 2, 2, 0.5, 0.5, (0.01,))
    rig = Rig(camera, camera.pinhole, view="depth")
    point_cloud(np.ones(camera.shape, dtype), rig, np.ones(camera.shape, np.uint8))


def _on_host(image: Any) -> np.ndarray:
    return image.get() if hasattr(image, "get") else np.asarray(image)


def _aligned_rgb(color: Any, depth: np.ndarray, rig: Rig) -> np.ndarray:
    color = _on_host(color)
    check_color(color)
    image = rig.color_view.align(color, depth, rig.metres_per_unit(depth.dtype), UNSEEN)
    return np.broadcast_to(image.reshape(*depth.shape, -1), (*depth.shape, 3))


@lru_cache(2)
def _rays(camera: Camera) -> tuple[np.ndarray, ...]:
    if camera.lens.perfect:
        rays = camera.unproject(np.arange(camera.width), np.arange(camera.height)[:, None])
        return tuple(np.broadcast_to(ray.astype(np.float32), camera.shape) for ray in rays)
    device = DeviceCamera.of(CpuBackend(), camera)
    return device.ray_x, device.ray_y


def _collect(
    depth: np.ndarray,
    unit: float,
    ray_x: np.ndarray,
    ray_y: np.ndarray,
    image: np.ndarray,
    step: int,
    points: np.ndarray,
    colors: np.ndarray,
) -> int:
    """Fill `points`, and `colors` unless it is empty. Returns how many there are."""
    height, width = depth.shape
    nearest, rows = np.empty(width, np.float32), np.empty(width, np.uint32)
    count = 0
    for top in range(0, height, step):
        nearest[:] = np.inf
        for y in range(top, min(top + step, height)):
            for x in range(width):
                z = np.float32(depth[y, x])
                nearer = (z > 0) & (z < nearest[x])
                nearest[x], rows[x] = (z if nearer else nearest[x]), (y if nearer else rows[x])
        for left in range(0, width, step):
            column = np.uint32(left)  # unsigned indices are not tested for wrapping round
            for x in range(left + 1, min(left + step, width)):
                column = np.uint32(x) if nearest[np.uint32(x)] < nearest[column] else column
            z, row, point = nearest[column] * np.float32(unit), rows[column], np.uint32(count)
            if z < np.inf and np.isfinite(ray_x[row, column]):
                points[point, 0] = ray_x[row, column] * z
                points[point, 1] = ray_y[row, column] * z
                points[point, 2] = z
                if len(colors):
                    for channel in range(3):
                        colors[point, channel] = image[row, column, channel]
                count += 1
    return count


@cache
def _compiled(dtype: np.dtype) -> Callable:
    array, real, byte = numba.types.Array, numba.float32, numba.uint8
    depth, rays = array(numba.from_dtype(dtype), 2, "C", True), array(real, 2, "A", True)
    inputs = depth, real, rays, rays, array(byte, 3, "A", True), numba.int64
    dispatcher = numba.njit(nogil=True, error_model="numpy")(_collect)
    with contextlib.suppress(RuntimeError):  # nowhere to write
        dispatcher.enable_caching()
    return dispatcher.compile((*inputs, real[:, ::1], byte[:, ::1]))
