"""Small made-up streams that between them run every kernel, to warm up with and to check a GPU."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dsr_ros.geometry import Camera, Rig

EVERY_STEP = {"rounds": 2, "steps": 3}  # the least refinement that runs all of the solver

_WALLS = np.array([[0.05, 0.02, 0.35], [0, 1.3, 0], [-0.9, 0, 0]])  # where wall . point = 1
_BALL, _RADIUS = np.array([0.15, 0.1, 1.4]), 0.3
_PAINT = np.array([[150, 150, 140], [90, 70, 50], [60, 110, 160], [200, 60, 40]])
_SPEED, _RATE = np.array([0.3, -0.1, 0.3]), 30  # metres and frames a second
_NOISE = 0.003  # of the depth
_SMALL, _LARGE = (29, 23), (75, 53)  # odd, so that sites overhang; motion needs the large size


@dataclass(frozen=True)
class Sample:
    """A camera that moves through the corner of a room with a ball in it."""

    name: str
    rig: Rig
    dtype: type = np.float32
    length: int = 1
    fill_holes: bool = False  # with which the colour is read everywhere, and not just at edges

    def frames(self) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
        """Noisy depth with holes in it, RGB, and the time."""
        rig, rng = self.rig, np.random.default_rng(0)
        for stamp in np.arange(self.length) / _RATE:
            depth, _ = _trace(rig.depth, stamp * _SPEED + rig.translation)
            depth *= rng.normal(1, _NOISE, depth.shape)
            depth[4:7, -9:-5] = depth[9, 9] = 0
            if stamp:  # one that history can fill
                depth[3:11, -26:-12] = 0
            depth /= rig.metres_per_unit(self.dtype)
            color = _PAINT[_trace(rig.color, stamp * _SPEED)[1]]
            color += rng.integers(0, 12, color.shape)
            yield depth.astype(self.dtype), color.astype(np.uint8), float(stamp)


def everything(scales: Sequence[int]) -> list[Sample]:
    filled = replace(registered(scales[0]), name="filled holes", fill_holes=True)
    return [*map(registered, scales), filled, *_unregistered(scales)]


def registered(scale: int) -> Sample:
    return Sample(f"scale {scale}", Rig(_camera(_SMALL), _camera(_SMALL, scale)))


def _unregistered(scales: Sequence[int]) -> list[Sample]:
    """Two distorted cameras that lie apart, in each view that a model of these scales allows."""
    scale = min((scale for scale in scales if scale > 1), default=1)
    depth = replace(_camera(_LARGE), distortion=(-0.05, 0.01))
    color = replace(_camera(_LARGE, scale), distortion=(0.04, 0, 0.001))
    rig = Rig(depth, color, translation=(-0.03, 0.002, 0.001))
    rectified = replace(rig, rectify=True, radial=True, max_range=10)
    samples = [
        Sample("a moving camera", rig, np.uint16, 3, fill_holes=True),
        Sample("rectification", rectified),
    ]
    if 1 in scales:
        samples.append(
            Sample("the depth view", replace(rig, view="depth"), length=2, fill_holes=True)
        )
    return samples


def _camera(size: tuple[int, int], zoom: int = 1) -> Camera:
    width, height = (side * zoom for side in size)
    return Camera(width, height, 0.8 * width, 0.8 * width, (width - 1) / 2, (height - 1) / 2)


def _trace(camera: Camera, origin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's depth, and which surface it sees."""
    rays = np.dstack([*camera.rays(), np.ones(camera.shape)])
    centre, square = _BALL - origin, np.square(rays).sum(2)
    middle = rays @ centre / square
    with np.errstate(divide="ignore", invalid="ignore"):
        ball = middle - np.sqrt(middle**2 - (centre @ centre - _RADIUS**2) / square)
        hits = np.dstack([(1 - _WALLS @ origin) / (rays @ _WALLS.T), ball])
    hits[~(hits > 0)] = np.inf
    return hits.min(2), hits.argmin(2)
