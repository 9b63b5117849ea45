"""Recordings in the layout of the TUM RGB-D benchmark (Sturm et al. 2012)."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from dsr_ros.datasets.scene import Loader, Scene, known
from dsr_ros.errors import DsrError
from dsr_ros.files import read_color, read_depth, read_text, reading
from dsr_ros.geometry import Camera

_SLOP = 0.02  # seconds between the images of a pair, as in the benchmark's own tools
_POSE_GAP = 0.1  # the longest gap in seconds that a true pose is interpolated across
_FREIBURG = {  # fx, fy, cx, cy of the benchmark's three colour cameras
    "1": (517.3, 516.5, 318.6, 255.3),
    "2": (520.9, 521.0, 325.1, 249.7),
    "3": (535.4, 539.2, 320.1, 247.6),
}


@dataclass(frozen=True)
class Files:
    """A colour image, and the depth image that is nearest to it in time."""

    stamp: float  # of the colour image, in seconds
    color: Path
    depth: Path


class Tum:
    """A folder with rgb.txt and depth.txt, whose depth is registered to its colour."""

    unit = 1 / 5000  # metres per depth value

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        colors, depths = (read_list(self.folder / name) for name in ("rgb.txt", "depth.txt"))
        color_stamps, depth_stamps = ([stamp for stamp, _ in rows] for rows in (colors, depths))
        forth, back = _nearest(depth_stamps, color_stamps), _nearest(color_stamps, depth_stamps)
        self.frames = [
            Files(stamp, path, depths[j][1])
            for i, ((stamp, path), j) in enumerate(zip(colors, forth, strict=True))
            if back[j] == i and abs(depth_stamps[j] - stamp) <= _SLOP
        ]
        if not self.frames:
            raise DsrError(f"{folder}: no depth image is within {_SLOP} s of a colour image")

    def read(self, frame: Files) -> tuple[np.ndarray, np.ndarray]:
        """The depth, as uint16 in `unit`, and the RGB image."""
        depth = read_depth(frame.depth)
        if depth.dtype != np.uint16:
            raise DsrError(f"{frame.depth}: this layout has 16-bit depth, not {depth.dtype}")
        return depth, read_color(frame.color)

    @cached_property
    def camera(self) -> Camera:
        """The colour camera: from camera.txt, or the benchmark's own where rgb.txt names it."""
        path = self.folder / "camera.txt"
        height, width = read_color(self.frames[0].color).shape[:2]
        if path.exists():
            with reading(path):
                rows = [_numbers(line, fields, "fx fy cx cy") for line, fields in _rows(path)]
                if len(rows) != 1:
                    raise DsrError("expected one line: fx fy cx cy")
                fx, fy, cx, cy = rows[0]
                return Camera(width, height, fx, fy, cx, cy)
        if intrinsics := self._benchmark_intrinsics():
            return Camera(640, 480, *intrinsics).resized(width, height)
        raise DsrError(f"the camera is unknown: write its 'fx fy cx cy' into {path}")

    @property
    def calibrated(self) -> bool:
        """Whether the folder says what its camera is."""
        return (self.folder / "camera.txt").exists() or bool(self._benchmark_intrinsics())

    def _benchmark_intrinsics(self) -> tuple[float, float, float, float] | None:
        text = read_text(self.folder / "rgb.txt") + self.folder.resolve().name
        named = re.search(r"freiburg([123])", text)
        return _FREIBURG[named[1]] if named else None

    @cached_property
    def trajectory(self) -> Trajectory | None:
        """The true poses, where the folder has them."""
        path = self.folder / "groundtruth.txt"
        return Trajectory(path) if path.exists() else None


class Trajectory:
    """Poses of the colour camera, from lines of `timestamp tx ty tz qx qy qz qw`."""

    def __init__(self, path: Path) -> None:
        with reading(path):
            form = "timestamp tx ty tz qx qy qz qw"
            rows = np.array([_numbers(line, fields, form) for line, fields in _rows(path)])
            if len(rows) < 2:
                raise DsrError("a trajectory needs two poses or more")
            if not np.allclose(np.linalg.norm(rows[:, 4:], axis=1), 1, atol=0.01):
                raise DsrError(f"a quaternion is not of unit length; lines are '{form}'")
        self._stamps, first = np.unique(rows[:, 0], return_index=True)
        self._poses = rows[first, 1:]

    def at(self, stamp: float) -> np.ndarray | None:
        """The 4x4 camera-to-world matrix at a time, or None where it was not tracked."""
        from scipy.spatial.transform import Rotation, Slerp

        after = min(max(int(np.searchsorted(self._stamps, stamp)), 1), len(self._stamps) - 1)
        (start, end), poses = self._stamps[[after - 1, after]], self._poses[[after - 1, after]]
        if stamp not in (start, end) and not (start < stamp < end <= start + _POSE_GAP):
            return None
        share = (stamp - start) / (end - start) if end > start else 0.0
        pose = np.eye(4)
        pose[:3, :3] = Slerp([0, 1], Rotation.from_quat(poses[:, 3:]))(share).as_matrix()
        pose[:3, 3] = (1 - share) * poses[0, :3] + share * poses[1, :3]
        return pose


def holds(root: Path) -> bool:
    """Whether `root` is a folder in this layout."""
    return (root / "rgb.txt").is_file() or (root / "depth.txt").is_file()


def find(root: Path) -> dict[str, Loader]:
    """The frames of a recording as scenes, with the sensor's depth for truth."""
    if not holds(root):
        return {}
    recording = Tum(root)
    return {f"{frame.stamp:.6f}": partial(_load, recording, frame) for frame in recording.frames}


def read_list(path: Path) -> list[tuple[float, Path]]:
    """The lines `timestamp filename`, in order of time."""
    with reading(path):
        rows = [
            (_numbers(line, fields[:1], "timestamp")[0], path.parent / " ".join(fields[1:]))
            for line, fields in _rows(path)
        ]
        if not rows or any(file == path.parent for _, file in rows):
            raise DsrError("expected lines of 'timestamp filename'")
    return sorted(rows)


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if (fields := line.split()) and not fields[0].startswith("#"):
            yield number, fields


def _numbers(line: int, fields: list[str], form: str) -> list[float]:
    try:
        values = [float(field) for field in fields]
    except ValueError:
        values = []
    if len(values) != len(form.split()) or not all(map(math.isfinite, values)):
        raise DsrError(f"line {line}: expected '{form}', not {' '.join(fields)[:80]!r}")
    return values


def _nearest(stamps: list[float], wanted: list[float]) -> np.ndarray:
    """For each wanted time, the index of the nearest of the sorted `stamps`."""
    return np.searchsorted(np.add(stamps[:-1], stamps[1:]) / 2, wanted)


def _load(recording: Tum, frame: Files) -> Scene:
    depth, color = recording.read(frame)
    return Scene(f"{frame.stamp:.6f}", color, known(depth, recording.unit))
