"""Scenes whose right answers are known: ray-traced rectangles, and simple registered pairs."""

from dataclasses import dataclass

import cv2
import numpy as np

from dsr_ros import Camera, Rig

RATIONAL = (0.55, -0.02, 2e-4, -7e-4, -0.003, 0.89, 0.086, -0.014)
PLUMB_BOB = (0.1, -0.2, 1e-3, -1e-3, 0.08)


@dataclass(frozen=True)
class Board:
    """The plane z = depth + tilt . (x, y) of the colour camera's frame, within x and y limits."""

    depth: float
    tilt: tuple = (0.0, 0.0)
    x: tuple = (-np.inf, np.inf)
    y: tuple = (-np.inf, np.inf)
    color: tuple = (90, 90, 90)


def trace(boards, camera, rotation=None, translation=(0, 0, 0)):
    """A camera's z and colour. Its points p lie at `rotation @ p + translation` in the scene."""
    x, y = camera.rays()
    rotation = np.eye(3) if rotation is None else np.reshape(rotation, (3, 3))
    rays, origin = np.dstack([x, y, np.ones_like(x)]) @ rotation.T, np.array(translation)
    depth, color = np.full(camera.shape, np.inf), np.zeros((*camera.shape, 3), np.uint8)
    for board in boards:
        normal = np.array([-board.tilt[0], -board.tilt[1], 1])
        z = (board.depth - origin @ normal) / (rays @ normal)
        px, py, _ = np.moveaxis(origin + z[..., None] * rays, -1, 0)
        inside = (board.x[0] < px) & (px < board.x[1]) & (board.y[0] < py) & (py < board.y[1])
        hit = inside & (z > 0) & (z < depth)
        depth[hit], color[hit] = z[hit], board.color
    return np.where(np.isfinite(depth), depth, np.nan).astype(np.float32), color


def capture(boards, rig):
    """The depth and colour images that a rig takes, and the true depth of its output."""
    depth, _ = trace(boards, rig.depth, rig.rotation, rig.translation)
    pose = rig.output_to_color
    truth, _ = trace(boards, rig.output, pose[:, :3], pose[:, 3])
    return depth, trace(boards, rig.color)[1], truth


def camera(width, height, focal, distortion=(), fisheye=False):
    cx, cy = width / 2 + 1.3, height / 2 - 2.1
    return Camera(width, height, focal, focal * 1.002, cx, cy, distortion, fisheye)


def rotation(*degrees):
    return cv2.Rodrigues(np.radians(degrees))[0]


def kinect(**settings):
    """A small rig with two distorted lenses, a tilt and a baseline."""
    cameras = camera(96, 84, 75, RATIONAL), camera(203, 115, 160, PLUMB_BOB)
    return Rig(*cameras, rotation(-6, 1, 0.5), (-0.032, -0.002, 0.004), **settings)


def clutter(scale, rows=30, columns=44, seed=0):
    """A registered pair with slopes, edges, noise, dropouts and a hole; and its truth."""
    boards = [
        Board(3, (0.3, -0.2)),
        Board(1.2, (0.1, 0), (-0.4, 0.05), (-0.2, 0.3), (220, 60, 40)),
        Board(2, (0, 0.4), (0.3, 0.42), color=(30, 160, 200)),
    ]
    width, height = columns * scale, rows * scale
    truth, color = trace(boards, Camera(width, height, width, width, width / 2, height / 2))
    rng = np.random.default_rng(seed)
    depth = cv2.resize(truth, (columns, rows), interpolation=cv2.INTER_AREA)
    depth *= rng.normal(1, 0.003, depth.shape).astype(np.float32)
    depth[rng.random(depth.shape) < 0.01] = np.nan
    depth[3:8, -9:-4] = np.nan
    return depth, (color + rng.integers(0, 12, color.shape)).astype(np.uint8), truth


def share_differing(first, second, tolerance):
    """The share of pixels that differ by more than a relative tolerance, or in validity."""
    pair = (np.asarray(image, float) for image in (first, second))
    return np.mean(~np.isclose(*pair, rtol=tolerance, atol=0, equal_nan=True))


def spoil(scratch, value=np.nan):
    """Overwrite a stage's temporary memory, as another stage may."""
    for chunk in scratch.pool.chunks:
        chunk.view(np.float32).fill(value)
