"""Fields and arrays as rclpy messages."""

from array import array
from typing import Any

import numpy as np
from rosidl_runtime_py.utilities import get_message
from sensor_msgs.msg import Image, PointField
from std_msgs.msg import Header

from dsr_ros.messages import image_fields


def to_message(kind: str, fields: dict[str, Any], header: Header) -> Any:
    fields = dict(fields)
    if "data" in fields:
        data = array("B")  # any other type is checked or converted byte by byte
        data.frombytes(fields["data"])
        fields["data"] = data
    if "d" in fields:
        fields["d"] = fields["d"].tolist()
    if "fields" in fields:
        fields["fields"] = [PointField(**each) for each in fields["fields"]]
    return get_message(kind)(header=header, **fields)


def to_image(pixels: np.ndarray, header: Header) -> Image:
    return to_message("sensor_msgs/msg/Image", image_fields(pixels), header)


def to_camera_info(fields: dict[str, Any], header: Header) -> Any:
    return to_message("sensor_msgs/msg/CameraInfo", fields, header)
