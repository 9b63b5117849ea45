"""A camera that moves through a rendered room, with the truth for every frame."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from dsr_ros.geometry import Camera, Rig
from dsr_ros.simulation.noise import Noise
from dsr_ros.simulation.rooms import Room

RATE = 30  # frames a second

NOISES = {  # of a VGA camera of each kind; `docs/training.md` compares them with real ones
    "stereo": Noise(waves=((0.0065, 7.5), (0.0012, 3), (0.0004, 0.6)), patchiness=0.2, step=0.001),
    "structured light": Noise(waves=((0.002, 1.2), (0.001, 4)), stripes=0.0007, step=0.005),
    "time of flight": Noise(waves=((0.003, 0.1),), growth=1, darkness=0.5),
    "none": Noise(),
}


class Shot(NamedTuple):
    depth: np.ndarray  # float32 metres, as the rig's depth camera reads it
    color: np.ndarray  # RGB uint8
    truth: np.ndarray  # float32 metres, as the colour camera sees it
    pose: np.ndarray  # 4x4, from the colour camera to the room
    stamp: float


def registered_rig(width: int, height: int, scale: int = 1) -> Rig:
    """Colour of this size with a usual field of view, and depth of the same view at 1/scale."""
    focal = 0.9 * width
    color = Camera(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)
    return Rig(color.resized(width // scale, height // scale), color)


def sequence(
    rig: Rig, frames: int, noise: str = "stereo", seed: int = 0, speed: float = 1, things: int = 14
) -> Iterator[Shot]:
    """A hand-held sway, for pinhole cameras. At `speed` 1 it turns at up to 15 degrees a second."""
    rng = np.random.default_rng(seed)
    room = Room(rig.color, rng, things=things)
    typical = float(np.median(room.render(rig.color.resized(32, 24))[0]))
    zoom = min(1, rig.depth.width / 640)
    waves = tuple((height, max(0.1, grain * zoom)) for height, grain in NOISES[noise].waves)
    sensor = replace(NOISES[noise], waves=waves)
    mount = _pose(np.reshape(rig.rotation, (3, 3)), np.array(rig.translation))
    rates, phases = rng.uniform(1, 2.5, 6), rng.uniform(0, 2 * np.pi, 6)
    reach = np.repeat([0.07, min(0.05 * typical, 0.3 * room.pose[2, 3])], 3)
    for stamp in np.arange(frames) / RATE:
        sway = reach * np.sin(rates * speed * stamp + phases)
        pose = room.pose @ _pose(Rotation.from_rotvec(sway[:3]).as_matrix(), sway[3:])
        truth, color = room.render(rig.color, pose)
        depth, lit = room.render(rig.depth, pose @ mount)
        depth = sensor.add(depth, cv2.cvtColor(lit, cv2.COLOR_RGB2GRAY), typical, rng)
        yield Shot(depth, color, truth, pose, 1 + float(stamp))


def _pose(rotation: np.ndarray, translation: np.ndarray) -> np.ndarray:
    return np.vstack([np.c_[rotation, translation], [0, 0, 0, 1]])
