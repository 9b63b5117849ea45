"""The motion between two scans, by projective point-to-plane ICP."""

from typing import NamedTuple

import cv2
import numpy as np

from dsr_ros.datasets.holes import JUMP
from dsr_ros.datasets.multiview.lens import Lens, compiled, moved, project
from dsr_ros.datasets.multiview.scan import Scan

# Each round's stride in pixels, and the residual (as a share of the range) that has half weight.
_ROUNDS = ((4, 0.05),) * 5 + ((3, 0.02),) * 4 + ((2, 0.01),) * 3 + ((1, 0.005),) * 2
_DAMPING = 1e-3  # holds what the scene's shape leaves free, such as sliding along a wall
_SURVEY_STRIDE = 4


class Overlap(NamedTuple):
    """How one scan lies on another."""

    shared: float  # the share of its points that the other has a reading for
    agreeing: float  # the share of those that lie on the other's surface
    shift: float  # how far they moved across the image: the median, in widths


def align(source: Scan, target: Scan, guess: np.ndarray) -> np.ndarray:
    """The motion (4x4) near `guess` that takes the source's points onto the target's surfaces."""
    motion, step = guess, np.eye(4)
    for stride, softness in _ROUNDS:
        points = source.points[::stride, ::stride]
        system = _normal_equations(
            points, target.points, target.normals, target.small_lens, motion, softness
        )
        matrix = system[:, :6]
        damping = np.repeat([np.trace(matrix[:3, :3]), np.trace(matrix[3:, 3:])], 3) * _DAMPING
        if not damping.all():
            break
        twist = np.linalg.solve(matrix + np.diag(damping), system[:, 6])
        step[:3, :3], step[:3, 3] = cv2.Rodrigues(twist[:3])[0], twist[3:]
        motion = step @ motion
    return motion


def overlap(source: Scan, target: Scan, motion: np.ndarray) -> Overlap:
    return Overlap(*_survey(source.points, target.points, target.small_lens, motion))


@compiled
def _normal_equations(
    source: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    lens: Lens,
    motion: np.ndarray,
    softness: float,
) -> np.ndarray:
    """6x7: the matrix and right-hand side for a rotation vector and a translation."""
    system, row, pixels = np.zeros((6, 7)), np.empty(7), lens.pixels
    for i in range(source.shape[0]):
        for j in range(source.shape[1]):
            x, y, z = moved(motion, source[i, j, 0], source[i, j, 1], source[i, j, 2])
            u, v = project(pixels, lens.extent, x, y, z)
            if not (0 <= u < points.shape[1] - 1 and 0 <= v < points.shape[0] - 1):
                continue
            m, n = int(v + 0.5), int(u + 0.5)
            nx, ny, nz = normals[m, n, 0], normals[m, n, 1], normals[m, n, 2]
            dx, dy, dz = points[m, n, 0] - x, points[m, n, 1] - y, points[m, n, 2] - z
            residual = nx * dx + ny * dy + nz * dz
            if not (abs(dz) < (JUMP + 4 * softness) * z and np.isfinite(residual)):
                continue
            weight = 1 / ((softness * z) ** 2 + residual**2)
            row[0], row[1], row[2] = y * nz - z * ny, z * nx - x * nz, x * ny - y * nx
            row[3], row[4], row[5], row[6] = nx, ny, nz, residual
            for a in range(6):
                for b in range(7):
                    system[a, b] += weight * row[a] * row[b]
    return system


@compiled
def _survey(
    source: np.ndarray, points: np.ndarray, lens: Lens, motion: np.ndarray
) -> tuple[float, float, float]:
    shifts, known, shared, agreeing = np.empty(source.size), 0, 0, 0
    height, width = points.shape[:2]
    for i in range(0, source.shape[0], _SURVEY_STRIDE):
        for j in range(0, source.shape[1], _SURVEY_STRIDE):
            known += source[i, j, 2] > 0
            x, y, z = moved(motion, source[i, j, 0], source[i, j, 1], source[i, j, 2])
            u, v = project(lens.pixels, lens.extent, x, y, z)
            if not (-0.5 <= u < width - 0.5 and -0.5 <= v < height - 0.5):
                continue
            seen = points[int(v + 0.5), int(u + 0.5), 2]
            if seen > 0:
                shifts[shared] = np.hypot(u - j, v - i)
                shared += 1
                agreeing += abs(seen - z) < JUMP * z
    if not shared:
        return 0.0, 0.0, 0.0
    return shared / known, agreeing / shared, np.sort(shifts[:shared])[shared // 2] / width
