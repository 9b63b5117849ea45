"""One depth image, ready to be aligned with others and seen from their places."""

import cv2
import numpy as np

from dsr_ros.datasets.holes import JUMP
from dsr_ros.datasets.multiview.lens import Lens, between, compiled, lens_of, moved, project
from dsr_ros.geometry import Camera

_SMALL_WIDTH = 160  # pixels, of the image that is aligned
_STEEPEST = 0.2  # the least cosine between a usable normal and its ray
_LOOK_UPS = 3  # at most, to find the point of a scan that lies on a pixel's ray


class Scan:
    """Depth in metres, NaN where unknown, with the points and normals of a small copy of it."""

    def __init__(self, depth: np.ndarray, camera: Camera) -> None:
        self.depth, self.camera, self.lens = depth, camera, lens_of(camera)
        shrink = max(1, round(camera.width / _SMALL_WIDTH))
        size = max(1, camera.width // shrink), max(1, camera.height // shrink)
        self.small_camera = camera.resized(*size)
        self.small_lens = lens_of(self.small_camera)
        z = 1 / cv2.resize(1 / depth, size, interpolation=cv2.INTER_AREA)
        self.points = np.dstack([self.small_lens.rays * z[..., None], z])
        self.normals = _normals(cv2.GaussianBlur(self.points, (3, 3), 0))

    def seen_from(self, other: "Scan", motion: np.ndarray) -> np.ndarray:
        """This depth on the other's grid. `motion` (4x4) takes these points into its camera."""
        guess = _nearest_surface(self.depth, self.lens, other.lens, motion)
        return _look_up(self.depth, self.lens, other.lens, np.linalg.inv(motion), guess)


@compiled
def _normals(points: np.ndarray) -> np.ndarray:
    """NaN at holes, and where a surface is so steep that it is probably a depth edge."""
    normals, p = np.full_like(points, np.nan), points
    for i in range(1, p.shape[0] - 1):
        for j in range(1, p.shape[1] - 1):
            ax, bx = p[i, j + 1, 0] - p[i, j - 1, 0], p[i + 1, j, 0] - p[i - 1, j, 0]
            ay, by = p[i, j + 1, 1] - p[i, j - 1, 1], p[i + 1, j, 1] - p[i - 1, j, 1]
            az, bz = p[i, j + 1, 2] - p[i, j - 1, 2], p[i + 1, j, 2] - p[i - 1, j, 2]
            nx, ny, nz = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
            x, y, z = p[i, j, 0], p[i, j, 1], p[i, j, 2]
            length = np.sqrt(nx * nx + ny * ny + nz * nz)
            if abs(nx * x + ny * y + nz * z) > _STEEPEST * length * np.sqrt(x * x + y * y + z * z):
                normals[i, j, 0] = nx / length
                normals[i, j, 1] = ny / length
                normals[i, j, 2] = nz / length
    return normals


@compiled
def _nearest_surface(
    depth: np.ndarray, source: Lens, target: Lens, motion: np.ndarray
) -> np.ndarray:
    """A z-buffer at half of the target's size, in which each point covers four cells."""
    height, width = target.rays.shape[:2]
    nearest = np.full((height // 2 + 2, width // 2 + 2), np.inf, np.float32)
    rays, pixels, extent = source.rays, target.pixels, target.extent
    for i in range(0, depth.shape[0], 2):
        for j in range(0, depth.shape[1], 2):
            d = depth[i, j]
            x, y, z = moved(motion, rays[i, j, 0] * d, rays[i, j, 1] * d, d)
            u, v = project(pixels, extent, x, y, z)
            if 0 <= u < width and 0 <= v < height:
                for row in range(int(v / 2), int(v / 2) + 2):
                    for column in range(int(u / 2), int(u / 2) + 2):
                        nearest[row, column] = min(nearest[row, column], z)
    return nearest


@compiled
def _look_up(
    depth: np.ndarray, source: Lens, target: Lens, back: np.ndarray, guess: np.ndarray
) -> np.ndarray:
    """Move along each of the target's rays from the guess, until it meets the source's surface."""
    rays, pixels, extent = target.rays, source.pixels, source.extent
    result = np.full(rays.shape[:2], np.nan, np.float32)
    for row in range(rays.shape[0]):
        for column in range(rays.shape[1]):
            rx, ry = rays[row, column, 0], rays[row, column, 1]
            along = float(guess[row // 2, column // 2])
            slope = back[2, 0] * rx + back[2, 1] * ry + back[2, 2]
            for _ in range(_LOOK_UPS):
                x, y, z = moved(back, rx * along, ry * along, along)
                u, v = project(pixels, extent, x, y, z)
                if not (0 <= u < depth.shape[1] - 1 and 0 <= v < depth.shape[0] - 1):
                    break
                j, i = int(u), int(v)
                a, b, c, d = depth[i, j], depth[i, j + 1], depth[i + 1, j], depth[i + 1, j + 1]
                found = between(a, b, c, d, u - j, v - i)
                if not max(a, b, c, d) - min(a, b, c, d) < 2 * JUMP * found:
                    break
                along += (found - z) / slope
                if abs(found - z) < JUMP / 10 * z:
                    result[row, column] = along
                    break
    return result
