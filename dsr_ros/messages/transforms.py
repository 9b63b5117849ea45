"""The newest transform between any two frames of a TF tree."""

from typing import Any

import numpy as np

from dsr_ros.geometry.pose import Pose, is_pose
from dsr_ros.messages.errors import CalibrationError


def pose_matrix(pose: Pose) -> np.ndarray:
    """The 4x4 matrix that takes points of a frame at `pose` into its parent."""
    if not is_pose(pose):
        raise CalibrationError(f"{list(pose)} is not a position and a unit quaternion")
    x, y, z, w = np.divide(pose[3:], np.linalg.norm(pose[3:]))
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    matrix = np.eye(4)
    matrix[:3, :3] += 2 * w * cross + 2 * cross @ cross
    matrix[:3, 3] = pose[:3]
    return matrix


def read_pose(transform: Any) -> Pose:
    """The numbers of a geometry_msgs/Transform."""
    t, q = transform.translation, transform.rotation
    return t.x, t.y, t.z, q.x, q.y, q.z, q.w


class TransformTree:
    """Cameras on one rig do not move against each other, so stamps play no part."""

    def __init__(self) -> None:
        self._parents: dict[str, tuple[str, Pose]] = {}
        self._priorities: dict[str, int] = {}

    def add(self, message: Any, priority: int = 0) -> None:
        """Take in a tf2_msgs/TFMessage, but for frames that one of higher priority has placed."""
        for edge in message.transforms:
            parent, child = edge.header.frame_id.lstrip("/"), edge.child_frame_id.lstrip("/")
            if priority >= self._priorities.get(child, priority):
                self._priorities[child] = priority
                self._parents[child] = parent, read_pose(edge.transform)

    def lookup(self, target: str, source: str) -> np.ndarray | None:
        """The 4x4 matrix that takes points of `source` into `target`, if the two are joined."""
        paths = self._paths(target, source)
        return None if paths is None else np.linalg.solve(*map(_chain, paths))

    def joins(self, target: str, source: str) -> bool:
        return self._paths(target, source) is not None

    def _paths(self, first: str, second: str) -> tuple[list[Pose], list[Pose]] | None:
        """The poses from each frame up to the lowest frame that is above both."""
        ones, others = self._ancestors(first), self._ancestors(second)
        return next(((ones[f], others[f]) for f in ones if f and f in others), None)

    def _ancestors(self, frame: str) -> dict[str, list[Pose]]:
        """The frame and each one above it, with the poses on the way there."""
        found: dict[str, list[Pose]] = {}
        poses: list[Pose] = []
        frame = frame.lstrip("/")
        while frame not in found:
            found[frame] = poses
            if frame in self._parents:
                frame, pose = self._parents[frame]
                poses = [*poses, pose]
        return found


def _chain(poses: list[Pose]) -> np.ndarray:
    matrix = np.eye(4)
    for pose in poses:
        matrix = pose_matrix(pose) @ matrix
    return matrix
