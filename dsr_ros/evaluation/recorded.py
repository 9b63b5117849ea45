"""Scoring on a recording, which has no true depth: clips spread over it stand for the whole."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, takewhile

import cv2
import numpy as np

from dsr_ros.datasets.capture import Capture
from dsr_ros.datasets.holes import JUMP, fill_holes
from dsr_ros.datasets.multiview import Clip, Reference, Shortfall, clips
from dsr_ros.datasets.recordings import Recording
from dsr_ros.datasets.tum import Trajectory
from dsr_ros.errors import DsrError
from dsr_ros.evaluation import deployment, odometry
from dsr_ros.evaluation.accuracy import trials
from dsr_ros.evaluation.comparison import Comparison
from dsr_ros.evaluation.deployment import PLAIN
from dsr_ros.evaluation.methods import Methods
from dsr_ros.evaluation.results import Entry, Study
from dsr_ros.evaluation.verdict import Findings, Verdict, judge
from dsr_ros.geometry import Rig

CLIPS = 12  # by default
_SHORTEST_CLIP, _LONGEST_CLIP = 12, 46  # frames
_USUAL_RATE, _RATE_FRAMES = 30.0, 10
_DEPLOYED_INPUT = "deployed"
_REFERENCE = (
    "Each method runs through a clip, and its last frame is held against depth fused from other "
    "frames, which no method saw. Error and waviness are in millimetres for each metre of range. "
    "The reference keeps some noise and all of the sensor's bias, so no method can reach zero. "
    "Plain registration is the untouched depth on the output's grid."
)
_DEPLOYED = (
    "The same results, by what needs no reference. A pixel flies if it lies over 3 % from both "
    "the nearest and the farthest depth around it. Roughness and shift are taken on tiles that "
    "the sensor saw as flat. Jitter includes any unsteady camera motion."
)
_ODOMETRY = (
    "OpenCV's RGB-D odometry from frame to frame through each clip, against the true poses. Drift "
    "is the RMS error over half a second, and ATE the RMS distance between a clip's paths after "
    "rigid alignment. A dash stands where the odometry does no better than standing still."
)
_HELD_BACK = (
    "The sensor's depth is shrunk, enlarged again and scored against itself. That has the "
    "sensor's noise and ragged edges, so a method that removes noise is charged for it, and the "
    "verdict does not use this. Filters leave wide holes empty here."
)


@dataclass(frozen=True)
class Plan:
    """Which clips are scored, and how the held-back depth is shrunk."""

    count: int | None = None  # spread over the recording; None: `CLIPS`, if it is long enough
    times: Sequence[float] = ()  # or else they end about this many seconds into it
    scales: Sequence[int] = (4,)
    ways: Sequence[str] = ("nearest",)

    def ends(self, frames: int, length: int, rate: float) -> list[int]:
        """The last frame of each clip of `length`, in a recording of `frames`."""
        if self.times:
            if not all(0 <= time <= frames / rate for time in self.times):
                raise DsrError(f"--at takes times from 0 to about {frames / rate:.1f} s")
            return sorted({min(round(time * rate), frames - 1) for time in self.times})
        first = min(length, frames) - 1
        count = min(self.count or min(CLIPS, 1 + 2 * (frames - first) // length), frames - first)
        return [first + (2 * n + 1) * (frames - first) // (2 * count) for n in range(count)]


def evaluate_recording(
    recording: Recording, methods: Methods, plan: Plan
) -> tuple[list[Study], Verdict]:
    """The studies that have any scores, and the verdict on the last model."""
    head = list(islice(recording.frames, _RATE_FRAMES))
    stamps = [load().stamp for load in head]
    period = float(np.median(np.diff(stamps))) if len(stamps) > 1 else 0
    rate = 1 / period if period > 0 else _USUAL_RATE
    lag = max(1, round(odometry.DRIFT_TIME * rate))
    length = min(max(lag + 1, _SHORTEST_CLIP), _LONGEST_CLIP)
    recording = replace(recording, frames=chain(head, recording.frames))

    session = _Session(methods, plan, recording.trajectory, start=stamps[0], lag=lag)
    for clip in clips(recording, plan.ends(recording.length, length, rate), length):
        session.add(clip)
    findings = session.findings(rate if period > 0 else math.nan)
    studies = findings.reference, findings.deployed, findings.odometry, session.held_back
    return [study for study in studies if study.entries], judge(findings)


class _Session:
    """Gathers the scores of clip after clip."""

    def __init__(
        self, methods: Methods, plan: Plan, trajectory: Trajectory | None, start: float, lag: int
    ) -> None:
        self._methods, self._plan, self._trajectory = methods, plan, trajectory
        self._start, self._lag = start, lag
        self._reference = Study(
            "reference", "Against other views", _REFERENCE, "error", over_time=True
        )
        self._deployed = Study("deployed", "As deployed", _DEPLOYED, "flying", over_time=True)
        self._odometry = Study("odometry", "Odometry", _ODOMETRY, "drift_mm", over_time=True)
        self.held_back = Study(
            "held_back", "Against held-back depth", _HELD_BACK, "mae", over_time=True
        )
        self._qualities: list[tuple[float, float, float]] = []
        self._shortfalls: Counter[Shortfall] = Counter()

    def add(self, clip: Clip) -> None:
        last, methods = clip.captures[-1], self._methods
        self._rig, place = last.rig, last.stamp - self._start
        captures = list(takewhile(lambda c: _alike(c, last), reversed(clip.captures)))[::-1]
        poses = [self._trajectory.at(c.stamp) for c in captures] if self._trajectory else []
        tracked = any(pose is not None for pose in poses)
        comparison = Comparison(captures, methods.filter_names, methods.streams, tracked)
        self._deployed.add(comparison.by_itself(_DEPLOYED_INPUT), place)
        if isinstance(clip.reference, Reference):
            reference = _on_output(clip.reference.depth, last.rig)
            self._reference.add(comparison.against(reference, _DEPLOYED_INPUT), place)
            covered = float(np.isfinite(clip.reference.depth[np.isfinite(last.metres)]).mean())
            self._qualities.append((clip.reference.noise, clip.reference.views, covered))
        else:
            self._shortfalls[clip.reference] += 1
        if tracked:
            self._add_odometry(comparison, poses)
        scene = last.scene()
        for scale in self._plan.scales:
            for trial in trials(scene, methods, scale, self._plan.ways, keep_holes=True):
                self.held_back.add(trial, place)

    def findings(self, rate: float) -> Findings:
        odometry.keep_what_beats_standing_still(self._odometry)
        if self._reference.first:
            self._deployed.first, self._deployed.worst = None, []  # the same pictures
        model, stream = list(self._methods.streams.items())[-1]
        others = {PLAIN, *self._methods.streams}
        return Findings(
            model=model,
            filters=[name for _, name in self._deployed.entries if name not in others],
            rig=self._rig,
            scale=self._rig.scale(stream.upsampler.scales),
            rate=rate,
            reference=self._reference,
            deployed=self._deployed,
            odometry=self._odometry,
            has_poses=self._trajectory is not None,
            qualities=self._qualities,
            shortfalls=self._shortfalls,
        )

    def _add_odometry(self, comparison: Comparison, poses: list[np.ndarray | None]) -> None:
        trackers = {(_DEPLOYED_INPUT, name): run for name, run in comparison.trackers.items()}
        trackers[odometry.STILL] = odometry.Tracker.standing_still(len(poses))
        for row, tracker in trackers.items():
            self._odometry.entries.setdefault(row, []).extend(
                Entry(capture.name, capture.stamp - self._start, scores)
                for capture, scores in zip(
                    comparison.captures, tracker.errors(poses, self._lag), strict=True
                )
            )


def _alike(a: Capture, b: Capture) -> bool:
    """Whether two frames have the same cameras and type, though these may lie differently."""
    return (a.rig.depth, a.rig.output, a.depth.dtype) == (b.rig.depth, b.rig.output, b.depth.dtype)


def _on_output(reference: np.ndarray, rig: Rig) -> np.ndarray:
    """A finer output may place an edge better than the reference does, so edges are left out."""
    if deployment.ratio(rig) > 1:
        dense = fill_holes(reference)
        bend = np.abs(cv2.Laplacian(dense, -1, borderType=cv2.BORDER_REPLICATE))
        reference = np.where(bend < JUMP * dense, reference, np.float32(np.nan))
    return deployment.to_output(reference, rig)
