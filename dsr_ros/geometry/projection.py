"""Cameras on a device: from pixels to rays, between poses, and back to pixels, in kernels."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dsr_ros.compute.backend import Backend, kernel
from dsr_ros.compute.common import NAN
from dsr_ros.compute.lanes import (
    Mask,
    Plane,
    Vec,
    anywhere,
    columns,
    floor,
    gather,
    load,
    load_one,
    minimum,
    splat,
    store,
    where,
)
from dsr_ros.geometry.camera import Camera
from dsr_ros.geometry.lens import TANGENTIAL_ROUNDS, Lens

SAMPLES = 4096  # in a lens's table, evenly spaced in r^2 / (1 + r^2)
GAIN, SOLVED_GAIN = 0, 2  # rows of that table; under each are its differences
FX, FY, CX, CY, PER_FX, PER_FY, WIDEST_SQUARED, P1, P2, K1, K2, K3, K4, K5, K6 = range(15)


class DeviceCamera(NamedTuple):
    """A `Camera` for kernels. `update` changes its calibration under steps that are bound."""

    numbers: Plane
    table: Plane
    ray_x: Plane  # of a distorted camera, with one more row and column than its image
    ray_y: Plane
    height: int
    width: int
    distorted: int
    fisheye: int
    inverse: int

    @classmethod
    def of(cls, backend: Backend, camera: Camera, rays: bool = True) -> "DeviceCamera":
        """Without `rays`, kernels may `project` into it, but not ask for a `ray`."""
        height, width, distorted, *_ = layout = cls.layout(camera)
        shape = (height + 1, width + 1) if rays and distorted else (1, 1)
        table = backend.plane((4, SAMPLES if distorted else 1))
        rays_xy = (backend.plane(shape, NAN) for _ in range(2))
        device = cls(backend.plane((1, K6 + 1)), table, *rays_xy, *layout)  # type: ignore[call-arg]
        device.update(backend, camera)
        return device

    @staticmethod
    def layout(camera: Camera) -> tuple[int, ...]:
        """What `update` cannot change."""
        return *camera.shape, int(not camera.lens.perfect), int(camera.fisheye), int(camera.inverse)

    def update(self, backend: Backend, camera: Camera) -> None:
        lens, (k1, k2, _, _, *higher) = camera.lens, camera.terms
        intrinsics = camera.fx, camera.fy, camera.cx, camera.cy, 1 / camera.fx, 1 / camera.fy
        numbers = *intrinsics, lens.widest**2, *lens.tangential, k1, k2, *higher
        upload(backend, self.numbers, [numbers])
        if self.distorted:
            upload(backend, self.table, _table(lens))
            backend.bind(find_rays, self.ray_x.shape, self)()


def upload(backend: Backend, plane: Plane, values: object) -> None:
    plane[...] = backend.xp.asarray(np.asarray(values, np.float32))


def in_unit(pose: np.ndarray, metres_per_unit: float) -> np.ndarray:
    """A 3x4 pose whose translation is in the depth's unit, not in metres."""
    return pose / (1, 1, 1, metres_per_unit)


@lru_cache(8)
def _table(lens: Lens) -> np.ndarray:
    place = np.arange(SAMPLES + 1) / SAMPLES
    radius = np.sqrt(place / (1 - place + 1e-9))
    gains = lens.gain(radius), lens.solved_gain(radius)
    return np.array([row for gain in gains for row in (gain[:-1], np.diff(gain))], np.float32)


@kernel
def number(camera: DeviceCamera, index: int) -> Vec:
    return load_one(camera.numbers, 0, index)


@kernel
def look_up(camera: DeviceCamera, row: int, square: Vec) -> Vec:
    place = minimum(SAMPLES * square / (1 + square), SAMPLES - 1)
    index = floor(place)
    rise = gather(camera.table, splat(row + 1), index)
    return gather(camera.table, splat(row), index) + rise * (place - index)


@kernel
def cubic(camera: DeviceCamera, first: int, square: Vec) -> Vec:
    tail = number(camera, first + 1) + square * number(camera, first + 2)
    return 1 + square * (number(camera, first) + square * tail)


@kernel
def decentring(camera: DeviceCamera, u: Vec, v: Vec) -> tuple[Vec, Vec]:
    square = u * u + v * v
    shared = 2 * (number(camera, P1) * v + number(camera, P2) * u)
    return shared * u + number(camera, P2) * square, shared * v + number(camera, P1) * square


@kernel
def evaluate_lens(camera: DeviceCamera, u: Vec, v: Vec) -> tuple[Vec, Vec]:
    square = u * u + v * v
    gain = cubic(camera, K1, square) / cubic(camera, K4, square)
    if camera.fisheye:
        gain = look_up(camera, GAIN, square)
    gain = where(square <= number(camera, WIDEST_SQUARED), gain, NAN)
    du, dv = decentring(camera, u, v)
    return gain * u + du, gain * v + dv


@kernel
def solve_lens(camera: DeviceCamera, goal_u: Vec, goal_v: Vec) -> tuple[Vec, Vec]:
    u = goal_u
    v = goal_v
    tangential = anywhere(abs(number(camera, P1)) + abs(number(camera, P2)) > 0)
    for _ in range(TANGENTIAL_ROUNDS if tangential else 1):
        du, dv = decentring(camera, u, v)
        u = goal_u - du
        v = goal_v - dv
        gain = look_up(camera, SOLVED_GAIN, u * u + v * v)
        u *= gain
        v *= gain
    return u, v


@kernel
def through_lens(camera: DeviceCamera, u: Vec, v: Vec, solve: int) -> tuple[Vec, Vec]:
    if not camera.distorted:
        return u, v
    if solve:
        return solve_lens(camera, u, v)
    return evaluate_lens(camera, u, v)


@kernel
def pinhole_ray(camera: DeviceCamera, y: int, x: int) -> tuple[Vec, Vec]:
    u = (columns(x) - number(camera, CX)) * number(camera, PER_FX)
    return u, (splat(y) - number(camera, CY)) * number(camera, PER_FY)


@kernel
def pinhole_pixel(camera: DeviceCamera, u: Vec, v: Vec) -> tuple[Vec, Vec]:
    column = u * number(camera, FX) + number(camera, CX)
    return column, v * number(camera, FY) + number(camera, CY)


@kernel
def find_rays(y: int, x: int, camera: DeviceCamera) -> None:
    seen_u, seen_v = pinhole_ray(camera, y, x)
    u, v = through_lens(camera, seen_u, seen_v, 1 - camera.inverse)
    store(camera.ray_x, y, x, u)
    store(camera.ray_y, y, x, v)


@kernel
def ray(camera: DeviceCamera, y: int, x: int) -> tuple[Vec, Vec]:
    """The ray (u, v, 1) of pixel (y, x); NaN where the lens has none."""
    if camera.distorted:
        return load(camera.ray_x, y, x), load(camera.ray_y, y, x)
    return pinhole_ray(camera, y, x)


@kernel
def ray_at(camera: DeviceCamera, row: Vec, column: Vec) -> tuple[Vec, Vec]:
    """`ray`, for pixels anywhere in the image."""
    if camera.distorted:
        return gather(camera.ray_x, row, column), gather(camera.ray_y, row, column)
    u = (column - number(camera, CX)) * number(camera, PER_FX)
    return u, (row - number(camera, CY)) * number(camera, PER_FY)


@kernel
def project(camera: DeviceCamera, u: Vec, v: Vec) -> tuple[Vec, Vec]:
    """The column and row where the ray (u, v, 1) lands; NaN where the lens model folds back."""
    seen_u, seen_v = through_lens(camera, u, v, camera.inverse)
    return pinhole_pixel(camera, seen_u, seen_v)


@kernel
def in_image(camera: DeviceCamera, column: Vec, row: Vec, margin: float) -> Mask:
    """Whether a place is within `margin` pixels of the rectangle of pixel centres."""
    across = (column >= -margin) & (column <= camera.width - 1 + margin)
    return across & (row >= -margin) & (row <= camera.height - 1 + margin)


@kernel
def nearest_pixel(camera: DeviceCamera, column: Vec, row: Vec) -> tuple[Vec, Vec]:
    """The row and column to `gather` from; in the margin, for a place outside the image."""
    seen = in_image(camera, column, row, 0.5)
    return where(seen, floor(row + 0.5), -2), where(seen, floor(column + 0.5), -2)


@kernel
def pose_row(pose: Plane, row: int, u: Vec, v: Vec, inverse: Vec) -> Vec:
    turned = load_one(pose, row, 0) * u + load_one(pose, row, 1) * v + load_one(pose, row, 2)
    return turned + load_one(pose, row, 3) * inverse


@kernel
def move(pose: Plane, u: Vec, v: Vec, inverse: Vec) -> tuple[Vec, Vec, Vec]:
    """The ray and 1/z, after a 3x4 pose, of the point at 1/z = `inverse`; NaN if it is behind."""
    ahead = pose_row(pose, 2, u, v, inverse)
    share = where(ahead > 0, 1 / ahead, NAN)
    moved_u = pose_row(pose, 0, u, v, inverse) * share
    return moved_u, pose_row(pose, 1, u, v, inverse) * share, inverse * share


@kernel
def reproject(
    source: DeviceCamera, pose: Plane, target: DeviceCamera, y: int, x: int, inverse: Vec
) -> tuple[Vec, Vec, Vec]:
    """The column, row and 1/z in `target` of the pixel (y, x) of `source`, at 1/z = `inverse`."""
    u, v = ray(source, y, x)
    moved_u, moved_v, moved_inverse = move(pose, u, v, inverse)
    column, row = project(target, moved_u, moved_v)
    return column, row, moved_inverse
