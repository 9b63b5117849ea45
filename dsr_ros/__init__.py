"""Real-time, colour-guided depth super-resolution."""

from dsr_ros.errors import DeviceLostError, DsrError
from dsr_ros.geometry import Camera, Rig
from dsr_ros.models.refinement import Refinement
from dsr_ros.result import Result
from dsr_ros.stream import Stream
from dsr_ros.upsampler import Upsampler

__all__ = [
    "Camera",
    "DeviceLostError",
    "DsrError",
    "Refinement",
    "Result",
    "Rig",
    "Stream",
    "Upsampler",
]
