"""Random rooms with furniture, clutter, cables, poles and meshes. x is right, y ahead, z up."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from dsr_ros.datasets import Scene
from dsr_ros.geometry import Camera
from dsr_ros.simulation.fields import log_uniform, smooth_noise
from dsr_ros.simulation.rendering import BALL, BOX, CYLINDER, ROOM, Solid, render

_TEXTURE = 128  # texels a side
_LEVEL = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])  # a camera that looks along y


class Room:
    """Furnished for one camera at `pose`: things stand in its view, at sizes that it resolves."""

    def __init__(
        self,
        camera: Camera,
        rng: Generator,
        photos: Sequence[np.ndarray] = (),
        things: int | None = None,
    ) -> None:
        self.camera, self.rng, self.solids = camera, rng, list[Solid]()
        height, down = log_uniform(rng, 0.15, 1.6), rng.uniform(-0.1, 1.1) * rng.random() ** 0.5
        angles = rng.normal(0, 0.5), -down, rng.normal(0, rng.choice([0.03, 0.3]))
        self.pose = np.eye(4)
        self.pose[:3, :3] = Rotation.from_euler("ZXY", angles).as_matrix() @ _LEVEL
        self.pose[2, 3] = height
        self.light = np.r_[rng.normal(0, 0.5, 2), 0.7]
        self._textures = [_texture(rng, photos) for _ in range(4)]
        self._low = np.array([-rng.uniform(0.6, 3), -1, 0])
        self._high = np.array([rng.uniform(0.6, 3), log_uniform(rng, 1, 8), 2.7])
        self._pixel = 2 / camera.fx  # metres, at the thing that is being placed
        self._add(ROOM, (self._low + self._high) / 2, np.diag(self._high - self._low) / 2)
        makers = (
            self._box,
            self._slab,
            self._table,
            self._round,
            self._pole,
            self._cable,
            self._mesh,
        )
        odds = 0.27, 0.2, 0.08, 0.2, 0.1, 0.12, 0.03
        for _ in range(round(log_uniform(rng, 2, 22)) if things is None else things):
            makers[rng.choice(len(makers), p=odds)](*self._place())

    def render(
        self, camera: Camera | None = None, pose: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """True depth in metres, and RGB uint8."""
        pose = self.pose if pose is None else pose
        depth, color = render(self.solids, camera or self.camera, pose, self.light)
        return depth, cv2.convertScaleAbs(cv2.GaussianBlur(color, (0, 0), 0.6))

    def _place(self) -> tuple[np.ndarray, np.ndarray]:
        """A point in view on the floor or a wall, and a frame there whose last axis points out."""
        c, eye = self.camera, self.pose[:3, 3]
        u, v = self.rng.random(2) * (c.width, c.height)
        ray = self.pose[:3, :3] @ ((u - c.cx) / c.fx, (v - c.cy) / c.fy, 1)
        reach = (np.where(ray > 0, self._high, self._low) - eye) / ray
        axis, distance = np.argmin(reach), reach.min()
        frame = np.roll(np.eye(3), -axis - 1, 1) * -np.sign(ray[axis])
        turn = self.rng.uniform(0, np.pi) if axis == 2 else self.rng.normal(0, 0.05)
        self._pixel = distance / c.fx
        self._largest = 0.2 * distance * min(1, c.width / c.fx)
        return eye + distance * ray, frame @ Rotation.from_euler("z", turn).as_matrix()

    def _size(self, count: int = 1) -> np.ndarray:
        return log_uniform(self.rng, 0.12, 1) * self._largest * self.rng.uniform(0.3, 1, count)

    def _thin(self) -> float:
        return self._pixel * log_uniform(self.rng, 0.5, 6)

    def _add(self, kind: int, centre: np.ndarray, axes: np.ndarray, pigment: object = None) -> None:
        rng = self.rng
        self.solids.append(
            Solid(
                kind=kind,
                centre=centre,
                axes=axes,
                color=self._pigment() if pigment is None else np.asarray(pigment),
                texture=self._textures[rng.integers(len(self._textures))],
                texels=1 / (self._pixel * log_uniform(rng, 1, 6)),
            )
        )

    def _pigment(self) -> np.ndarray:
        spread = self.rng.choice([6, 35])
        return (self.rng.uniform(30, 220) + self.rng.normal(0, spread, 3)).clip(5, 255)

    def _rod(self, start: np.ndarray, end: np.ndarray, radius: float, pigment: np.ndarray) -> None:
        half = (end - start) / 2
        across = np.linalg.svd(half[None])[2][1:].T
        self._add(CYLINDER, start + half, np.c_[across * radius, half], pigment)

    def _box(self, point: np.ndarray, frame: np.ndarray) -> None:
        axes = frame * self._size(3)
        if self.rng.random() < 0.25:  # it leans
            axes = Rotation.from_rotvec(self.rng.normal(0, 0.4, 3)).as_matrix() @ axes
        self._add(BOX, point + axes[:, 2], axes)

    def _slab(self, point: np.ndarray, frame: np.ndarray) -> None:
        """A book, a mat or a picture; at times with ribs or keys on it."""
        rng, thickness = self.rng, self._largest * log_uniform(self.rng, 0.02, 0.3)
        axes = frame * np.r_[1.5 * self._size(2), thickness]
        self._add(BOX, point, axes)
        count, pigment = rng.choice([0, 0, 0, 3, 6]), self._pigment()
        for place in np.linspace(-0.8, 0.8, count):
            rib = axes * (0.4 / count, 0.9, 0.5)
            self._add(BOX, point + axes @ (place, 0, 1), rib, pigment)

    def _table(self, point: np.ndarray, frame: np.ndarray) -> None:
        axes, radius, pigment = frame * 1.5 * self._size(3), self._thin(), self._pigment()
        self._add(BOX, point + 2 * axes[:, 2], axes * (1, 1, 0.06), pigment)
        for corner in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
            foot = point + 0.85 * axes[:, :2] @ corner
            self._rod(foot, foot + 2 * axes[:, 2], radius, pigment)

    def _round(self, point: np.ndarray, frame: np.ndarray) -> None:
        """A can, or a lumpy thing of several balls."""
        rng, pigment, axes = self.rng, self._pigment(), frame * self._size(3)
        self._add(CYLINDER if rng.random() < 0.4 else BALL, point + axes[:, 2], axes, pigment)
        for _ in range(rng.choice([0, 0, 2, 6])):
            offset = axes @ (rng.normal(0, 0.6, 3) + np.array([0, 0, 1]))
            self._add(BALL, point + offset, axes * rng.uniform(0.2, 0.7, 3), pigment)

    def _pole(self, point: np.ndarray, frame: np.ndarray) -> None:
        foot = point + frame[:, 2] * self._size()[0]
        way = np.r_[self.rng.normal(0, self.rng.choice([0.05, 0.6]), 2), 1] * 3 * self._largest
        self._rod(foot - way, foot + way, self._thin(), self._pigment())

    def _cable(self, point: np.ndarray, frame: np.ndarray) -> None:
        radius, pigment = self._thin(), self._pigment()
        headings = np.cumsum(self.rng.normal(0, self.rng.choice([0.02, 0.4]), 7))
        path = np.cumsum([np.cos(headings), np.sin(headings), 0 * headings], 1).T
        path = point + (path - path[3]) @ frame.T * 0.6 * self._largest + radius * frame[:, 2]
        for start, end in pairwise(path):
            self._rod(start, end, radius, pigment)

    def _mesh(self, point: np.ndarray, _: np.ndarray) -> None:
        rng, eye, pigment = self.rng, self.pose[:3, 3], self._pigment()
        nearer = rng.uniform(0.4, 0.9)
        centre, radius = eye + (point - eye) * nearer, self._thin() * nearer
        sides = self.pose[:3, :3] @ Rotation.from_rotvec(rng.normal(0, 0.3, 3)).as_matrix()
        count, pitch = rng.integers(4, 14), 2 * radius * rng.uniform(2.3, 7)
        for across, along in [(0, 1), (1, 0)][: rng.choice([1, 2, 2])]:
            half = sides[:, along] * pitch * count / 2
            for place in np.arange(count) - count / 2:
                middle = centre + sides[:, across] * pitch * place
                self._rod(middle - half, middle + half, radius, pigment)


def _texture(rng: Generator, photos: Sequence[np.ndarray]) -> np.ndarray:
    """Factors around 1: plain, grainy, striped or chequered, or cut from a photograph."""
    size, kind = (_TEXTURE, _TEXTURE), rng.random()
    if photos and kind < 0.35:
        photo = photos[int(rng.integers(len(photos)))]
        y, x = (rng.integers(max(1, side - _TEXTURE)) for side in photo.shape[:2])
        part = cv2.resize(photo[y : y + _TEXTURE, x : x + _TEXTURE], size).astype(np.float32)
        return (part + 10) / (part.mean() + 10)
    pattern = log_uniform(rng, 0.01, 0.2) * smooth_noise(size, log_uniform(rng, 0.6, 8), rng)
    if kind > 0.75:
        y, x = np.indices(size) % rng.choice([16, 32, 64]) < rng.integers(2, 16)
        pattern -= np.float32(rng.uniform(0.2, 0.8)) * [y, y | x, y ^ x][rng.integers(3)]
    return np.repeat((1 + pattern).clip(0.05)[..., None], 3, 2)


def generate(size: int, rng: Generator, photos: Sequence[np.ndarray] = ()) -> Scene:
    """A square view of a random room, through a lens that may be wide or long."""
    focal = size * log_uniform(rng, 0.7, 3)
    depth, color = Room(Camera(size, size, focal, focal, size / 2, size / 2), rng, photos).render()
    return Scene("room", color, depth)
