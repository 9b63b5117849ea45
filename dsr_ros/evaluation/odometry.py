"""OpenCV's RGB-D odometry, run from frame to frame and held to true poses."""

from __future__ import annotations

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from dsr_ros.evaluation.filters import resized
from dsr_ros.evaluation.results import Scores, Study
from dsr_ros.geometry import Camera, Rig

DRIFT_TIME = 0.5  # seconds
STILL = "none", "standing still"  # the input and method of the row that the others have to beat
_RANGE = 0.0, 8.0  # metres
_WIDEST = 640  # pixels; larger images are thinned


class Tracker:
    """Follows one stream of depth by photometric and point-to-plane alignment together."""

    def __init__(self) -> None:
        self._last: tuple[Camera, np.ndarray, np.ndarray] | None = None
        self._lens: Rig | None = None
        self._poses: list[np.ndarray] = []
        self._lost: list[bool] = []

    def add(self, depth: np.ndarray, color: np.ndarray, camera: Camera, mount: np.ndarray) -> None:
        """Take the next frame. `mount` (4x4) leads from `camera` to the one that has true poses.

        Where the odometry fails, the camera is taken to have stood still.
        """
        grey = cv2.cvtColor(color, cv2.COLOR_RGB2GRAY)
        if camera != camera.pinhole:
            if self._lens is None or self._lens.color != camera:
                self._lens = Rig(camera, camera, rectify=True)
            grey = self._lens.align(grey)
            u, v = self._lens.color_map
            depth = cv2.remap(depth, u, v, cv2.INTER_NEAREST, borderValue=np.nan)
        if camera.width > _WIDEST:
            camera = camera.resized(_WIDEST, round(camera.height * _WIDEST / camera.width))
            grey = resized(grey, camera.shape, cv2.INTER_AREA)
            depth = resized(depth, camera.shape, cv2.INTER_NEAREST_EXACT)
        step = None
        if self._last and self._last[0] == camera:
            step = _align(camera, grey, depth, *self._last[1:])
        moved = np.eye(4) if step is None else mount @ step @ np.linalg.inv(mount)
        self._lost.append(step is None and bool(self._poses))
        self._poses.append(self._poses[-1] @ moved if self._poses else moved)
        self._last = camera, grey, depth

    @classmethod
    def standing_still(cls, frames: int) -> Tracker:
        """A tracker that never saw any motion: the errors that the others have to beat."""
        tracker = cls()
        tracker._poses, tracker._lost = [np.eye(4)] * frames, [False] * frames
        return tracker

    def errors(self, truth: list[np.ndarray | None], lag: int) -> list[Scores]:
        """For each frame: whether it was lost, and its errors where the true pose is known.

        Drift is the error of the motion over the last `lag` frames.
        """
        scores = [{"lost": float(lost)} for lost in self._lost]
        known = {i: pose for i, pose in enumerate(truth) if pose is not None}
        if len(known) > 2:
            found = np.array([self._poses[i][:3, 3] for i in known])
            true = np.array([pose[:3, 3] for pose in known.values()])
            for i, distance in zip(known, _distances_when_aligned(found, true), strict=True):
                scores[i]["ate"] = 1000 * float(distance)
        for name, back in (("step", 1), ("drift", lag)):
            for i in known.keys() & {i + back for i in known}:
                motion = np.linalg.solve(self._poses[i - back], self._poses[i])
                error = np.linalg.solve(np.linalg.solve(known[i - back], known[i]), motion)
                angle = Rotation.from_matrix(error[:3, :3]).magnitude()
                scores[i][f"{name}_mm"] = 1000 * float(np.linalg.norm(error[:3, 3]))
                scores[i][f"{name}_deg"] = float(np.degrees(angle))
        return scores


def keep_what_beats_standing_still(study: Study) -> None:
    """Blank each error that is no smaller than that of never moving, since it ranks nothing."""
    summary = study.summary()
    for row in summary.keys() - {STILL}:
        errors = summary[row].keys() - {"lost"}
        useless = {key: np.nan for key in errors if not summary[row][key] < summary[STILL][key]}
        for entry in study.entries[row]:
            entry.scores.update(useless)


def _align(
    camera: Camera, grey: np.ndarray, depth: np.ndarray, old_grey: np.ndarray, old_depth: np.ndarray
) -> np.ndarray | None:
    """The motion (4x4) that takes the new frame's points into the old frame."""
    matrix = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]], "f4")
    try:
        if hasattr(cv2, "OdometrySettings"):  # OpenCV 5
            settings = cv2.OdometrySettings()
            settings.setCameraMatrix(matrix)
            settings.setMaxDepth(_RANGE[1])
            odometry = cv2.Odometry(
                cv2.OdometryType_RGB_DEPTH, settings, cv2.OdometryAlgoType_COMMON
            )
            found, step = odometry.compute(depth, grey, old_depth, old_grey)
        else:
            odometry = cv2.rgbd.RgbdICPOdometry_create(matrix, *_RANGE)  # type: ignore
            found, step = odometry.compute(grey, depth, None, old_grey, old_depth, None)
    except cv2.error:  # too few points to align
        return None
    return step.astype(np.float64) if found else None


def _distances_when_aligned(found: np.ndarray, true: np.ndarray) -> np.ndarray:
    """What is left between two paths after the rigid motion that brings them closest."""
    found, true = found - found.mean(0), true - true.mean(0)
    left, _, right = np.linalg.svd(found.T @ true)
    left[:, -1] *= np.sign(np.linalg.det(left @ right))
    return np.linalg.norm(found @ left @ right - true, axis=1)
