"""Bags and TUM folders: streams of frames whose only depth is the sensor's own."""

from __future__ import annotations

import math
import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from dsr_ros.bags import Bag, Playback, Tally, is_bag
from dsr_ros.datasets import tum
from dsr_ros.datasets.capture import Capture
from dsr_ros.datasets.scene import Loader, Scene
from dsr_ros.errors import DsrError
from dsr_ros.geometry import Camera, Rig
from dsr_ros.messages import DecodedPair, Pair, Settings, decode_color, decode_depth, nanoseconds

_Place = tuple[str, int, int]  # a message's topic, and when it was recorded and stamped


@dataclass(frozen=True)
class Recording:
    """Frames to go through once. Calling one loads it."""

    frames: Iterator[Callable[[], Capture]]
    length: int  # at most
    source: str
    tally: Tally
    trajectory: tum.Trajectory | None = None
    calibrated: bool = True  # if not, the focal length is a guess


def is_recording(path: Path) -> bool:
    return is_bag(path) or tum.holds(path)


@contextmanager
def open_recording(
    path: Path, settings: Settings, poses: Path | None = None, tracked: bool = True
) -> Iterator[Recording]:
    """The pairs of a TUM folder, or of the camera in a bag that `settings` choose.

    If `tracked`, it has the true poses in the file `poses`, or else a TUM folder's own.
    """
    trajectory = tum.Trajectory(poses) if poses and tracked else None
    if tum.holds(path):
        folder = tum.Tum(path)
        yield _open_tum(folder, settings, (trajectory or folder.trajectory) if tracked else None)
        return
    with Bag(path) as bag:
        playback = Playback(bag, settings)
        source = playback.source
        frames = (partial(_decoded, *each) for each in _pairs(playback))
        length = min(bag.count([topic]) for topic in (source.depth, source.color) if topic)
        yield Recording(frames, length, str(source), playback.tally, trajectory)


def find(root: Path, settings: Settings) -> dict[str, Loader]:
    """The pairs of a bag as scenes, with the sensor's depth for truth. Reads them all once."""
    if not is_bag(root):
        return {}
    with Bag(root) as bag:
        playback, shelf = Playback(bag, settings), _Shelf(root)
        source = playback.source
        return {
            name: partial(
                _load,
                shelf,
                name,
                decoded.rig,
                _place(source.depth, pair.depth),
                _place(source.color, pair.color),
            )
            for name, pair, decoded in _pairs(playback)
            if pair.color is not None
        }


class _Shelf:
    """A bag to fetch single messages from, which each process opens for itself."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._open: dict[int, Bag] = {}

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return _Shelf, (self._path,)

    def fetch(self, topic: str, recorded: int, stamp: int) -> Any:
        if (process := os.getpid()) not in self._open:
            self._open[process] = bag = Bag(self._path)
            weakref.finalize(self, _close, bag, process)
        messages = self._open[process].messages([topic], at=recorded)
        for _, _, message in messages:
            if nanoseconds(message) == stamp:
                return message
        raise DsrError(f"{self._path} has changed since it was opened")


def _close(bag: Bag, opener: int) -> None:
    if os.getpid() == opener:
        bag.close()


def _place(topic: str, message: Any) -> _Place:
    return topic, message.record.time, nanoseconds(message)


def _load(shelf: _Shelf, name: str, rig: Rig, depth: _Place, color: _Place) -> Scene:
    images = decode_depth(shelf.fetch(*depth)), _rgb(decode_color(shelf.fetch(*color)))
    return Capture(name, 0, *images, rig).scene()


def _pairs(playback: Playback) -> Iterator[tuple[str, Pair, DecodedPair]]:
    """The depth images that have colour; all of them, if the settings ask for none."""
    found = False
    for number, (pair, decoded) in enumerate(playback.frames(), 1):
        if pair.color is not None or not playback.source.color:
            found = True
            yield f"frame {number}", pair, decoded
    if not found:
        causes = "; ".join(playback.tally.problems())
        raise DsrError(f"{playback.bag.path} has no usable pair of depth and colour: {causes}")


def _decoded(name: str, pair: Pair, decoded: DecodedPair) -> Capture:
    depth, rig = decoded.depth, decoded.rig
    if decoded.color is None:
        blank = np.zeros((*rig.color.shape, 3), np.uint8)
        return Capture(name, nanoseconds(pair.depth) / 1e9, depth, blank, rig, has_color=False)
    return Capture(name, nanoseconds(pair.color) / 1e9, depth, _rgb(decoded.color), rig)


def _rgb(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB) if image.ndim == 2 else image


def _open_tum(folder: tum.Tum, settings: Settings, trajectory: tum.Trajectory | None) -> Recording:
    calibrated = folder.calibrated or trajectory is not None  # poses are no use without it

    def capture(frame: tum.Files) -> Capture:
        depth, color = folder.read(frame)
        Scene(str(frame.color), color, depth)  # refuses a pair of two sizes
        height, width = depth.shape
        any_camera = Camera(width, height, width, width, width / 2, height / 2)
        camera = (folder.camera if calibrated else any_camera).resized(width, height)
        near, far = settings.min_range or 0, settings.max_range or math.inf
        unit = settings.depth_unit or folder.unit
        rig = Rig(
            camera,
            camera,
            unit=unit,
            radial=bool(settings.radial),
            min_range=near,
            max_range=far,
            output_fraction=settings.output_fraction,
            view=settings.view,
        )
        return Capture(f"{frame.stamp:.6f}", frame.stamp, depth, color, rig)

    frames = (partial(capture, frame) for frame in folder.frames)
    return Recording(frames, len(folder.frames), "TUM folder", Tally(), trajectory, calibrated)
