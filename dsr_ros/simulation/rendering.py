"""A ray caster for boxes, balls and cylinders, each a unit solid under an affine map."""

from dataclasses import dataclass
from itertools import product

import numba
import numpy as np

from dsr_ros.geometry import Camera

BOX, BALL, CYLINDER, ROOM = range(4)  # a room is a box seen from inside
_CORNERS = np.array(list(product((-1, 1), repeat=3)), float)


@dataclass(frozen=True)
class Solid:
    kind: int
    centre: np.ndarray
    axes: np.ndarray  # 3x3: its columns are the half-axes; a cylinder runs along the last
    color: np.ndarray  # RGB, 0 to 255
    texture: np.ndarray  # HxWx3 factors on the colour, repeated over the surface
    texels: float  # to a metre


def render(
    solids: list[Solid], camera: Camera, pose: np.ndarray, light: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Depth (float32 metres) and RGB (float32) of a pinhole camera whose 4x4 pose is given."""
    depth, color = np.full(camera.shape, np.inf, np.float32), np.zeros((*camera.shape, 3), "f4")
    focal, middle = np.array([camera.fx, camera.fy]), np.array([camera.cx, camera.cy])
    size = np.array([camera.width, camera.height])
    turn, eye = pose[:3, :3], pose[:3, 3]
    to_ray = (
        np.array([[1, 0, -camera.cx], [0, 1, -camera.cy], [0, 0, 1]]) / np.r_[focal, 1][:, None]
    )
    for solid in reversed(solids):  # the room comes last, when most of it is hidden
        corners = (_CORNERS @ solid.axes.T + solid.centre - eye) @ turn
        low, high = 0 * size, size
        if (corners[:, 2] > 0).all():
            seen = corners[:, :2] / corners[:, 2:] * focal + middle
            low, high = (at.clip(0, size).astype(int) for at in (seen.min(0), seen.max(0) + 1))
        inverse, lengths = np.linalg.inv(solid.axes), np.linalg.norm(solid.axes, axis=0)
        rays = inverse @ (eye - solid.centre), inverse @ turn @ to_ray
        look = solid.color, solid.texture, lengths * solid.texels
        _cast(solid.kind, (low, high), rays, light @ solid.axes / lengths, look, (depth, color))
    return depth, color


@numba.njit(error_model="numpy", inline="always")
def _slab(start: float, way: float) -> tuple[float, float]:
    return -start / way - 1 / abs(way), -start / way + 1 / abs(way)


@numba.njit(error_model="numpy", inline="always")
def _round(square: float, cross: float, start: float) -> tuple[float, float]:
    root = np.sqrt(cross * cross - square * (start - 1))
    return (-cross - root) / square, (-cross + root) / square


@numba.njit(cache=True, error_model="numpy")
def _cast(kind, window, rays, light, look, images):  # type: ignore[no-untyped-def]
    """Draw one solid. In its own coordinates, a pixel's ray is `start + t * matrix @ (x, y, 1)`."""
    (low, high), (start, matrix), (depth, color) = window, rays, images
    pigment, texture, texels = look
    a, b, c = start
    for y in range(low[1], high[1]):
        for x in range(low[0], high[0]):
            u = matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2]
            v = matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2]
            w = matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2]
            if kind == BALL:
                near, far = _round(
                    u * u + v * v + w * w, a * u + b * v + c * w, a * a + b * b + c * c
                )
            elif kind == CYLINDER:
                near, far = _round(u * u + v * v, a * u + b * v, a * a + b * b)
            else:
                (near, far), (near_v, far_v) = _slab(a, u), _slab(b, v)
                near, far = max(near, near_v), min(far, far_v)
            if not near < far:
                continue
            near_w, far_w = _slab(c, w)
            near, far = max(near, near_w), min(far, far_w)
            t = far if kind == ROOM else near
            if not (near < far and 0 < t < depth[y, x]):
                continue
            p, q, r = a + t * u, b + t * v, c + t * w
            first, second, shade = p * texels[0], q * texels[1], r * light[2]
            if kind == BALL:
                shade += p * light[0] + q * light[1]
            elif abs(r) < 1 - 1e-9:
                along_p = abs(p) > abs(q)
                first, second = second if along_p else first, r * texels[2]
                shade = p * light[0] + q * light[1]
                if kind != CYLINDER:
                    shade = p * light[0] if along_p else q * light[1]
            row, column = int(np.floor(first)), int(np.floor(second))
            down, across, side = first - row, second - column, len(texture)
            top, left, bottom, right = (
                row % side,
                column % side,
                (row + 1) % side,
                (column + 1) % side,
            )
            for k in range(3):
                upper = texture[top, left, k] * (1 - across) + texture[top, right, k] * across
                lower = texture[bottom, left, k] * (1 - across) + texture[bottom, right, k] * across
                tint = upper + (lower - upper) * down
                color[y, x, k] = pigment[k] * tint * (0.75 + 0.3 * shade)
            depth[y, x] = t
