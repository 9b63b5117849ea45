"""The frames that are timed: a moving view of a room, as common cameras deliver it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

from dsr_ros.datasets.recordings import open_recording
from dsr_ros.evaluation.filters import resized
from dsr_ros.geometry import Camera, Rig
from dsr_ros.messages import Settings
from dsr_ros.simulation.sequences import sequence

_RENDERED_FRAMES, _RECORDED_FRAMES = 8, 30
_MOST_PIXELS = 40_000_000  # of colour, in all frames
_THINGS = 80  # in the room: about a fifth of a 720p frame's tiles then have edges, as in real ones
_DROPOUTS = 0.003
_NOISES = {"realsense": "stereo", "vga-x1": "stereo", "vga-x2": "structured light"}
_KINECT_LENSES = (
    (0.55, -0.02, 0, 0, 0, 0.89, 0.09, -0.01),
    (0.33, -2.49, 0, 0, 1.45, 0.21, -2.3, 1.38),
)


def _camera(width: int, height: int, focal: float, lens: tuple[float, ...] = ()) -> Camera:
    return Camera(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2, lens)


def _registered(columns: int, rows: int, width: int, height: int) -> Rig:
    color = _camera(width, height, width)
    return Rig(color.resized(columns, rows), color)


_REALSENSE = Rig(_camera(848, 480, 425), _camera(1280, 720, 915), translation=(0.015, 0, 0))
RIGS = {
    "vga": _registered(160, 120, 640, 480),
    "vga-x2": _registered(320, 240, 640, 480),
    "vga-x1": _registered(640, 480, 640, 480),
    "edges": _registered(160, 120, 640, 480),
    "realsense": _REALSENSE,
    "realsense-edges": _REALSENSE,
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
    """Consecutive frames of one camera."""

    rig: Rig
    depths: list[np.ndarray]
    colors: list[np.ndarray]

    @property
    def depth(self) -> np.ndarray:
        return self.depths[0]

    @property
    def color(self) -> np.ndarray:
        return self.colors[0]

    def frames(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Forth and back without end, so that the camera never jumps."""
        pairs = list(zip(self.depths, self.colors, strict=True))
        return cycle(pairs + pairs[-2:0:-1])


def make(name: str) -> Case:
    """The case of that name in `RIGS`, with depth in uint16 millimetres."""
    rig, rng = RIGS[name], np.random.default_rng(0)
    pinholes = replace(rig, depth=rig.depth.pinhole, color=rig.color.pinhole)
    count = min(_RENDERED_FRAMES, _MOST_PIXELS // (rig.color.width * rig.color.height))
    patches = resized(rng.standard_normal((24, 32)), rig.depth.shape, cv2.INTER_CUBIC) > 1.9
    blocks = resized(rng.uniform(1, 4, (40, 54)), rig.depth.shape, cv2.INTER_NEAREST_EXACT)
    depths, colors = [], []
    noise = _NOISES.get(name, "time of flight")
    for number, frame in enumerate(sequence(pinholes, count, noise, things=_THINGS)):
        depth = _through_lens(frame.depth, rig.depth, cv2.INTER_NEAREST)
        if name.endswith("edges"):
            depth = np.roll(blocks, number, 1) * rng.normal(1, 0.003, blocks.shape)
        depth[patches | (rng.random(depth.shape) < _DROPOUTS)] = 0
        depths.append(np.nan_to_num(1000 * depth, posinf=0).round().astype(np.uint16))
        colors.append(_through_lens(frame.color, rig.color, cv2.INTER_LINEAR))
    return Case(rig, depths, colors)


def recorded(path: Path, settings: Settings) -> Case:
    """The first frames of a bag or TUM folder."""
    with open_recording(path, settings, tracked=False) as recording:
        captures = [load() for load in islice(recording.frames, _RECORDED_FRAMES)]
    rig = captures[0].rig
    alike = [c for c in captures if (c.rig.depth, c.rig.color) == (rig.depth, rig.color)]
    return Case(rig, [c.depth for c in alike], [c.color for c in alike])


def _through_lens(image: np.ndarray, camera: Camera, interpolation: int) -> np.ndarray:
    if camera == camera.pinhole:
        return image
    u, v = np.nan_to_num(camera.pinhole.project(*camera.rays()), nan=-1).astype(np.float32)
    return cv2.remap(image, u, v, interpolation, borderMode=cv2.BORDER_REPLICATE)
