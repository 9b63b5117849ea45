"""ROS messages to arrays and back, for live topics and bags alike.

Nothing here imports ROS. A message is any object with the right fields, in the spelling of
ROS 2 or ROS 1, from rclpy or from rosbags.
"""

from dsr_ros.messages.calibration import Calibration
from dsr_ros.messages.camera_info import camera_info_fields, read_camera
from dsr_ros.messages.decoding import DecodedPair
from dsr_ros.messages.errors import CalibrationError, ImageError
from dsr_ros.messages.images import decode_color, decode_depth, image_fields
from dsr_ros.messages.output import TOPICS, Output
from dsr_ros.messages.pairing import Pair, Pairer, nanoseconds
from dsr_ros.messages.topics import Source, find_source
from dsr_ros.messages.transforms import TransformTree
from dsr_ros.settings.files import read_parameters, read_settings
from dsr_ros.settings.parameters import Settings

__all__ = [
    "TOPICS",
    "Calibration",
    "CalibrationError",
    "DecodedPair",
    "ImageError",
    "Output",
    "Pair",
    "Pairer",
    "Settings",
    "Source",
    "TransformTree",
    "camera_info_fields",
    "decode_color",
    "decode_depth",
    "find_source",
    "image_fields",
    "nanoseconds",
    "read_camera",
    "read_parameters",
    "read_settings",
]
