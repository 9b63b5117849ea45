"""The output messages of one frame, for the node and `dsr bag` alike."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from dsr_ros.geometry.cloud import packed_cloud
from dsr_ros.messages.camera_info import camera_info_fields
from dsr_ros.messages.clouds import cloud_fields
from dsr_ros.messages.decoding import DecodedPair
from dsr_ros.messages.images import image_fields
from dsr_ros.messages.units import as_float, standard
from dsr_ros.pictures import colorize
from dsr_ros.settings.parameters import Settings
from dsr_ros.stream import Stream

Fields = dict[str, Any]  # of a message, as ROS 2 spells them, but for the header

# Each topic's name in the output's namespace, and its type. Output has a method of that name.
TOPICS = {
    "image": "sensor_msgs/msg/Image",
    "camera_info": "sensor_msgs/msg/CameraInfo",
    "color": "sensor_msgs/msg/Image",
    "points": "sensor_msgs/msg/PointCloud2",
    "sigma": "sensor_msgs/msg/Image",
    "mask": "sensor_msgs/msg/Image",
    "preview": "sensor_msgs/msg/Image",
}
ENCODINGS: dict[str | None, np.dtype] = {"16UC1": np.dtype("u2"), "32FC1": np.dtype("f4")}


class Output:
    """Making one runs the pair through the stream. A message costs nothing until it is asked for.

    Every message takes `stamp` and `frame_id` as its header.
    """

    def __init__(self, pair: DecodedPair, stream: Stream, settings: Settings) -> None:
        self.stamp, self.frame_id = pair.stamp, pair.frame_id
        self._pair, self._points_step = pair, settings.points_step
        self._dtype = ENCODINGS.get(settings.output_encoding, pair.depth.dtype)
        depth = pair.depth
        if depth.dtype == np.uint16 and self._dtype != np.uint16:  # or the stream would round
            depth = as_float(depth, pair.rig.unit)
        self._unit = pair.rig.metres_per_unit(depth.dtype)
        self.result = stream(depth, pair.color, rig=pair.rig, stamp=pair.seconds)

    @cached_property
    def depth(self) -> np.ndarray:
        """uint16 millimetres or float32 metres."""
        return standard(self.result.depth, self._unit, self._dtype)

    def fields(self, topic: str) -> Fields | None:
        """The message of one of TOPICS, or None if this frame has none."""
        build: Callable[[], Fields | None] = getattr(self, topic)
        return build()

    def image(self) -> Fields:
        return image_fields(self.depth)

    def camera_info(self) -> Fields:
        return camera_info_fields(self.result.camera, self._pair.shift)

    def color(self) -> Fields | None:
        if self._pair.color is None:
            return None
        color = self._pair.rig.align(self._pair.color, self.result.depth)
        return image_fields(color if color.ndim == 3 else np.dstack([color] * 3))

    def points(self) -> Fields:
        pair = self._pair
        return cloud_fields(
            packed_cloud(self.result.depth, pair.rig, pair.color, self._points_step)
        )

    def sigma(self) -> Fields:
        return image_fields(standard(self.result.sigma, self._unit, ENCODINGS["32FC1"]))

    def mask(self) -> Fields:
        return image_fields(self.result.mask)

    def preview(self) -> Fields:
        return image_fields(colorize(self.depth))
