"""The frames that are timed: a real scene, with noise and holes, as common cameras deliver it."""

from dataclasses import dataclass

import cv2
import numpy as np

from dsr_ros.datasets.holes import fill_holes
from dsr_ros.datasets.motorcycle import motorcycle
from dsr_ros.evaluation.filters import resized
from dsr_ros.geometry import Camera, Rig, register

_NOISE, _DROPOUTS = 0.003, 0.01
_KINECT_LENSES = (
    (0.55, -0.02, 0, 0, 0, 0.89, 0.09, -0.01),
    (0.33, -2.49, 0, 0, 1.45, 0.21, -2.3, 1.38),
)


def _camera(width: int, height: int, focal: float, lens: tuple[float, ...] = ()) -> Camera:
    return Camera(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2, lens)


def _registered(columns: int, rows: int, width: int, height: int) -> Rig:
    color = _camera(width, height, width)
    return Rig(color.resized(columns, rows), color)


RIGS = {
    "vga": _registered(160, 120, 640, 480),
    "vga-x2": _registered(320, 240, 640, 480),
    "vga-x1": _registered(640, 480, 640, 480),
    "edges": _registered(160, 120, 640, 480),
    "realsense": Rig(_camera(848, 480, 425), _camera(1280, 720, 915), translation=(0.015, 0, 0)),
    "kinect": Rig(
        _camera(640, 576, 505, _KINECT_LENSES[0]),
        _camera(1920, 1080, 918, _KINECT_LENSES[1]),
        tuple(cv2.Rodrigues(np.radians([-5, 0, 0]))[0].ravel().tolist()),
        (-0.032, -0.002, 0.004),
        rectify=True,
    ),
    "1080p": _registered(480, 270, 1920, 1080),
    "lidar": _registered(256, 192, 1920, 1440),
    "12mp": _registered(1024, 768, 4096, 3072),
}


@dataclass(frozen=True)
class Case:
    rig: Rig
    depth: np.ndarray  # uint16 millimetres
    color: np.ndarray


def make(name: str) -> Case:
    rig, scene, rng = RIGS[name], motorcycle(), np.random.default_rng(0)
    color = resized(scene.color, rig.color.shape, cv2.INTER_CUBIC)
    depth = resized(fill_holes(scene.depth), rig.depth.shape, cv2.INTER_NEAREST_EXACT)
    if any(rig.translation):  # the scene as the depth camera sees it, and a wall where it ends
        back = np.reshape(rig.rotation, (3, 3)).T
        view = rig.color.resized(*scene.depth.shape[::-1])
        reverse = Rig(view, rig.depth, tuple(back.flat), tuple(-back @ rig.translation))
        depth = fill_holes(register(scene.depth, reverse))
    if name == "edges":
        depth = resized(rng.uniform(1, 4, (40, 54)), rig.depth.shape, cv2.INTER_NEAREST_EXACT)
    depth = 1000 * depth * rng.normal(1, _NOISE, depth.shape)
    patches = resized(rng.standard_normal((24, 32)), depth.shape, cv2.INTER_CUBIC) > 1.9
    depth[patches | (rng.random(depth.shape) < _DROPOUTS)] = 0
    return Case(rig, depth.round().astype(np.uint16), color)
