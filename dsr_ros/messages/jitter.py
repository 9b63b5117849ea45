"""Calibrations that differ too little to move a pixel count as the same, and keep their tables."""

import math
from dataclasses import replace

import numpy as np

from dsr_ros.geometry import Camera, Rig

_LENS_SHIFT = 0.05  # pixels that a change of intrinsics may move the image's corner by
_POSE_SHIFT = 0.25  # pixels that a change of extrinsics may move a point at _NEAR by
_NEAR = 0.3  # metres


def steadied(rig: Rig, last: Rig | None) -> Rig:
    """`rig`, with the parts of `last` that it only jitters about; `last` itself if that is all."""
    if last is None:
        return rig
    if rig == last:
        return last
    depth = last.depth if _same_camera(rig.depth, last.depth) else rig.depth
    color = last.color if _same_camera(rig.color, last.color) else rig.color
    pose = last if _same_pose(rig, last) else rig
    rig = replace(
        rig, depth=depth, color=color, rotation=pose.rotation, translation=pose.translation
    )
    return last if rig == last else rig


def _same_camera(one: Camera, other: Camera) -> bool:
    if (one.shape, one.fisheye, one.inverse) != (other.shape, other.fisheye, other.inverse):
        return False
    reach = _corner(one)
    zoom = max(abs(one.fx - other.fx), abs(one.fy - other.fy)) * reach
    slide = math.hypot(one.cx - other.cx, one.cy - other.cy)
    # No term is of lower order than the second, or of higher than the ninth.
    bend = np.abs(np.subtract(one.terms, other.terms)).sum() * max(3 * reach**2, reach**9)
    return zoom + slide + one.focal * bend < _LENS_SHIFT


def _same_pose(one: Rig, other: Rig) -> bool:
    turn = math.dist(one.rotation, other.rotation) / math.sqrt(2)  # radians
    parallax = math.dist(one.translation, other.translation) / _NEAR
    return (turn + parallax) * one.color.focal * (1 + _corner(one.color) ** 2) < _POSE_SHIFT


def _corner(camera: Camera) -> float:
    """How far the image's corner is from its middle, in focal lengths."""
    return math.hypot(*camera.shape) / 2 / camera.focal
