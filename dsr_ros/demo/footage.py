"""What the demo's camera shows: frames, each with the depth that it is scored against."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dsr_ros.datasets.scene import Scene, known
from dsr_ros.datasets.tum import Tum
from dsr_ros.evaluation.shrinking import cropped, shrink
from dsr_ros.geometry import Camera
from dsr_ros.messages.units import standard
from dsr_ros.simulation.sequences import registered_rig, sequence

_PREPARED = 60  # frames that are ready before the first is sent
_ROOM = 0  # the seed of the built-in one
_DECIMATION = 4  # of a recording's depth


class Exposure(NamedTuple):
    depth: np.ndarray  # uint16 millimetres, as the sensor gives it
    color: np.ndarray
    reference: np.ndarray  # float32 metres, at the colour's size


class Footage(NamedTuple):
    camera: Camera  # the colour's; depth has the same view
    exposure: Callable[[int], Exposure]  # for any frame number
    reference: str  # what to call it
    caveat: str = ""


def simulated() -> Footage:
    """A camera with a RealSense's waves of noise, which sways through a room and back."""
    rig = registered_rig(640, 480, scale=2)
    forth = [
        Exposure(_millimetres(each.depth), each.color, each.truth)
        for each in sequence(rig, _PREPARED, "stereo", seed=_ROOM)
    ]
    loop = forth + forth[-2:0:-1]
    return Footage(rig.color, lambda number: loop[number % len(loop)], "truth")


def recorded(folder: str) -> Footage:
    """A TUM folder with its depth decimated. The sensor's full depth stands for the truth."""
    tum = Tum(folder)

    @lru_cache(_PREPARED)
    def read(index: int) -> Exposure:
        depth, color = tum.read(tum.frames[index])
        scene = cropped(Scene(folder, color, known(depth, tum.unit)), _DECIMATION)
        coarse = shrink(scene, _DECIMATION, "nearest", keep_holes=True)
        return Exposure(_millimetres(coarse), scene.color, scene.depth)

    first = [read(index) for index in range(min(len(tum.frames), _PREPARED))]
    height, width = first[0].reference.shape
    return Footage(
        camera=tum.camera.zoomed(1, 1, width, height),
        exposure=lambda number: read(number % len(tum.frames)),
        reference="sensor's full depth",
        caveat="that depth has its own noise, and its edges miss the colour's",
    )


def _millimetres(metres: np.ndarray) -> np.ndarray:
    return standard(metres, 1.0, np.dtype(np.uint16))
