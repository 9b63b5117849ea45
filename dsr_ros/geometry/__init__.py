"""Cameras, and the way from one camera's pixels to another's."""

from dsr_ros.geometry.camera import Camera
from dsr_ros.geometry.registration import register
from dsr_ros.geometry.rig import Rig, default_unit

__all__ = ["Camera", "Rig", "default_unit", "register"]
