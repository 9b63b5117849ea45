"""Going through a recording once, with only the frames near the next reference in memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from dsr_ros.datasets.capture import Capture
from dsr_ros.datasets.multiview.icp import align
from dsr_ros.datasets.multiview.reference import PosedScan, Reference, Shortfall, fuse
from dsr_ros.datasets.multiview.scan import Scan
from dsr_ros.datasets.recordings import Recording, open_recording
from dsr_ros.errors import DsrError
from dsr_ros.messages import Settings

_REACH = 45  # frames to each side of a clip, from which its views come
_MARGIN = 3  # frames to each side that are left out, since their noise is like the clip's


@dataclass(frozen=True)
class Clip:
    """Consecutive frames, and a reference for the last one that is made of none of them."""

    index: int  # of the last frame, among the recording's pairs
    captures: list[Capture]
    reference: Reference | Shortfall


class Example(NamedTuple):
    """A frame to learn from. Both images are on the sensor's grid, in metres, NaN where unknown."""

    number: int  # among the recording's pairs, from 0
    depth: np.ndarray
    reference: np.ndarray
    capture: Capture  # with the colour and the calibration


class _Tracked(NamedTuple):
    number: int
    scan: Scan
    pose: np.ndarray  # 4x4, from the depth camera into a world that drifts
    true_pose: np.ndarray | None
    capture: Capture | None  # only where a clip needs it


def examples(
    path: Path, settings: Settings | None = None, frames: range | None = None
) -> Iterator[Example]:
    """The frames of a bag or TUM folder that have a reference, or those of them in `frames`.

    No view comes from before `frames.start` or from `frames.stop` on, so two ranges that do not
    overlap share nothing. Raises `DsrError`, with the cause, if no frame has a reference.
    """
    with open_recording(path, settings or Settings()) as recording:
        frames = range(recording.length) if frames is None else frames
        stop = min(frames.stop, recording.length)
        part = replace(
            recording,
            frames=islice(recording.frames, frames.start, stop),
            length=max(0, stop - frames.start),
        )
        shortfalls, found = [], False
        for clip in clips(part, range(0, part.length, frames.step), length=1):
            if isinstance(clip.reference, Shortfall):
                shortfalls.append(clip.reference)
                continue
            found, (capture,) = True, clip.captures
            yield Example(frames.start + clip.index, capture.metres, clip.reference.depth, capture)
    if not found:
        cause = max(shortfalls, key=shortfalls.count, default=Shortfall.SHORT)
        raise DsrError(f"{path} gives no reference: {cause.value}")


def clips(recording: Recording, ends: Iterable[int], length: int) -> Iterator[Clip]:
    """The clip of `length` frames that ends at each of the ascending indices `ends`.

    If the recording stops before the first of them, its last frames make the only clip.
    """
    pending, before = deque(ends), length + _REACH
    window: deque[_Tracked] = deque(maxlen=before + _REACH)
    recent: deque[Callable[[], Capture]] = deque(maxlen=length)
    started = False
    with tqdm(total=recording.length, unit="frame", leave=False, disable=None) as progress:
        for index, load in enumerate(recording.frames):
            if not pending:
                return
            progress.update()
            recent.append(load)
            if index <= pending[0] - before:
                window.clear()
                continue
            capture = load()
            wanted = any(index <= end < index + length for end in pending)
            window.append(_track(window, index, capture, recording, keep=wanted))
            if index == pending[0] + _REACH:
                started = True
                yield _clip(window, pending.popleft(), length, recording.calibrated)
        for end in pending:
            if window and end <= window[-1].number:
                started = True
                yield _clip(window, end, length, recording.calibrated)
    if recent and not started:
        yield Clip(index, [load() for load in recent], Shortfall.SHORT)


def _track(
    window: deque[_Tracked], number: int, capture: Capture, recording: Recording, keep: bool
) -> _Tracked:
    """Align a frame with the one before, starting from the true motion or else from the last."""
    scan, pose = Scan(capture.metres, capture.rig.depth), np.eye(4)
    true_pose = recording.trajectory.at(capture.stamp) if recording.trajectory else None
    true_pose = None if true_pose is None else true_pose @ capture.mount
    if window:
        last, guess = window[-1], np.eye(4)
        if true_pose is not None and last.true_pose is not None:
            guess = np.linalg.solve(last.true_pose, true_pose)
        elif len(window) > 1:
            guess = (guess + np.linalg.solve(window[-2].pose, last.pose)) / 2  # so that slips fade
            left, _, right = np.linalg.svd(guess[:3, :3])
            guess[:3, :3] = left @ right
        pose = last.pose @ align(scan, last.scan, guess)
    return _Tracked(number, scan, pose, true_pose, capture if keep else None)


def _clip(window: Iterable[_Tracked], end: int, length: int, calibrated: bool) -> Clip:
    inside = [frame for frame in window if end - length < frame.number <= end]
    captures, last = [frame.capture for frame in inside if frame.capture], inside[-1]
    views = [
        PosedScan(frame.scan, np.linalg.solve(last.pose, frame.pose))
        for frame in window
        if _MARGIN < max(frame.number - end, inside[0].number - frame.number) <= _REACH
    ]
    return Clip(end, captures, fuse(last.scan, views) if calibrated else Shortfall.UNCALIBRATED)
