"""Many views of a still scene, fused into one depth image with far less noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import cv2
import numpy as np

from dsr_ros.datasets.holes import JUMP, relative_error
from dsr_ros.datasets.multiview.icp import align, overlap
from dsr_ros.datasets.multiview.lens import compiled
from dsr_ros.datasets.multiview.scan import Scan

FEWEST_VIEWS, _MOST_VIEWS = 8, 24
_MAJORITY = 0.7  # of the views of a pixel, or of the points of a view, that have to agree
_LEAST_SHARED = 0.3  # of a view's points
_LEAST_SHIFT = 0.015  # image widths from the frame, so that noise fixed in the image has moved on
_LEAST_STEP = 0.002  # image widths between views, so that a pause counts once
_LEAST_COVERED = 0.1  # of the frame's readings
_SPREADS = 4  # a reading this many of the views' deviations off is no noise
_LARGEST_STRAY = 8  # pixels; a larger patch that is off is something that moved


class Shortfall(Enum):
    """Why a frame has no reference, and how to record one that has."""

    NO_DEPTH = "the frames hold almost no depth. Point the camera at a scene within its range"
    SHORT = "there are too few frames. Record for 10 seconds or more"
    STILL = (
        "the camera hardly moves, so all its frames share the noise that is fixed in the image. "
        "Turn and carry it slowly while you record"
    )
    FAST = "the frames overlap too little. Move the camera more slowly, or record more frames"
    CHANGING = (
        "the frames do not agree with each other. Record a still scene with furniture or other "
        "shapes in it, move slowly, and check the camera's calibration"
    )
    UNCALIBRATED = "the camera is unknown. Write its 'fx fy cx cy' into the folder's camera.txt"


class PosedScan(NamedTuple):
    scan: Scan
    motion: np.ndarray  # 4x4, from its camera into that of the frame that gets a reference


@dataclass(frozen=True)
class Reference:
    """Depth on the sensor's grid, in metres; NaN where few views agree or something moved."""

    depth: np.ndarray
    halves: tuple[np.ndarray, np.ndarray]  # the same from the earlier and the later views alone
    views: int

    @property
    def noise(self) -> float:
        """Its own mean error as a share of the range; NaN if the halves do not meet.

        The halves differ by twice as much as their mean is off.
        """
        errors = relative_error(*self.halves)
        return float(errors.mean()) / 2 if errors.size else np.nan


def fuse(frame: Scan, candidates: Sequence[PosedScan]) -> Reference | Shortfall:
    """The reference for a frame, from views in order of time whose motions are roughly known.

    The frame itself serves only to align the views, and to find what has moved.
    """
    if np.isfinite(frame.depth).mean() < _LEAST_COVERED / 10:
        return Shortfall.NO_DEPTH
    if len(candidates) < FEWEST_VIEWS:
        return Shortfall.SHORT
    views = [v for v in candidates if overlap(v.scan, frame, v.motion).shared >= _LEAST_SHARED]
    if len(views) < FEWEST_VIEWS:
        return Shortfall.FAST
    if len(views := _distinct(frame, views)) < FEWEST_VIEWS:
        return Shortfall.STILL
    chosen = np.linspace(0, len(views) - 1, min(len(views), _MOST_VIEWS)).round().astype(int)
    views = [PosedScan(views[i].scan, align(views[i].scan, frame, views[i].motion)) for i in chosen]
    views = [v for v in views if overlap(v.scan, frame, v.motion).agreeing >= _MAJORITY]
    if len(views) < FEWEST_VIEWS:
        return Shortfall.CHANGING
    if len(views := _distinct(frame, views)) < FEWEST_VIEWS:  # their motion was only drift
        return Shortfall.STILL

    fused = _vote(np.stack([view.scan.seen_from(frame, view.motion) for view in views]))
    fused[:, _moved(frame.depth, fused[0], fused[1])] = np.nan
    depth, _, early, late = fused
    if np.isfinite(depth[np.isfinite(frame.depth)]).mean() < _LEAST_COVERED:
        return Shortfall.CHANGING
    return Reference(depth, (early, late), len(views))


def _distinct(frame: Scan, views: Sequence[PosedScan]) -> list[PosedScan]:
    """The views that look from another place than the frame, and than the view before."""
    kept: list[PosedScan] = []
    for view in views:
        if overlap(view.scan, frame, view.motion).shift < _LEAST_SHIFT:
            continue
        if kept:
            step = overlap(view.scan, kept[-1].scan, np.linalg.solve(kept[-1].motion, view.motion))
            if step.shared and step.shift < _LEAST_STEP:
                continue
        kept.append(view)
    return kept


@compiled
def _vote(views: np.ndarray) -> np.ndarray:
    """(4, H, W): of the views near their median, the mean, the deviation and each half's mean."""
    count, height, width = views.shape
    fused = np.full((4, height, width), np.nan, np.float32)
    ranked, agreeing = np.empty(count, np.float32), np.empty(count, np.float32)
    for y in range(height):
        for x in range(width):
            seen = 0
            for view in range(count):
                value = views[view, y, x]
                if value > 0:
                    place = seen
                    while place and ranked[place - 1] > value:
                        ranked[place] = ranked[place - 1]
                        place -= 1
                    ranked[place] = value
                    seen += 1
            if seen < FEWEST_VIEWS:
                continue
            median, kept, square = ranked[seen // 2], 0, 0.0
            for view in range(count):
                off = views[view, y, x] - median
                if abs(off) < JUMP * median:
                    agreeing[kept] = off
                    square += off * off
                    kept += 1
            if kept >= max(FEWEST_VIEWS, _MAJORITY * seen):
                half, early, late = kept // 2, 0.0, 0.0
                for view in range(half):
                    early += agreeing[view]
                for view in range(half, kept):
                    late += agreeing[view]
                mean = (early + late) / kept
                fused[0, y, x] = median + mean
                fused[1, y, x] = np.sqrt(max(square / kept - mean * mean, 0))
                fused[2, y, x] = median + early / half
                fused[3, y, x] = median + late / (kept - half)
    return fused


def _moved(depth: np.ndarray, fused: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    """Where the frame shows something else than the views do, and a rim around that."""
    off = np.abs(depth - fused) > np.maximum(JUMP * fused, _SPREADS * deviation)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(off.view(np.uint8))
    patches = off & (stats[:, cv2.CC_STAT_AREA] > _LARGEST_STRAY)[labels]
    return cv2.dilate(patches.view(np.uint8), np.ones((5, 5), np.uint8)).view(bool)
