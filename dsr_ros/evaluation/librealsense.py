"""librealsense's own filters at their defaults, fed through a software device.

This needs the optional package pyrealsense2.
"""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from dsr_ros.geometry import Camera, Rig

_BASELINE = 50.0  # millimetres, a D435's: the filters' thresholds are in disparity
_RATE = 30


def installed() -> bool:
    return find_spec("pyrealsense2") is not None


class Chain:
    """To disparity, through `filters` (spatial, temporal), back to depth, and into the colour.

    Depth is uint16 in steps of `unit` metres. Lenses are taken to have no distortion. Close it
    after use.
    """

    def __init__(self, rig: Rig, unit: float, filters: Sequence[str], align: bool = False) -> None:
        import pyrealsense2 as rs

        self._device, self._number = rs.software_device(), 0
        self._depth = _Sensor(self._device, rig.depth, unit)
        self._color = _Sensor(self._device, rig.color, None) if align else None
        chosen = (getattr(rs, f"{name}_filter")() for name in filters)
        self._blocks = [rs.disparity_transform(True), *chosen, rs.disparity_transform(False)]
        if self._color is None:
            self._frames = rs.frame_queue(1, keep_frames=True)
            self._depth.start(self._frames)
            return
        mount = rs.extrinsics()
        mount.rotation = np.reshape(rig.rotation, (3, 3)).ravel(order="F").tolist()
        mount.translation = list(rig.translation)
        self._depth.profile.register_extrinsics_to(self._color.profile, mount)
        self._align, self._frames = rs.align(rs.stream.color), rs.syncer()
        self._depth.start(self._frames)
        self._color.start(self._frames)
        # The syncer pairs frames only once it has seen both streams.
        self.deliver(np.zeros(rig.depth.shape, np.uint16), np.zeros((*rig.color.shape, 3), "u1"))

    def deliver(self, depth: np.ndarray, color: np.ndarray) -> Any:
        """The images as a camera would hand them over."""
        self._number += 1
        self._depth.send(depth, self._number)
        if self._color is None:
            return self._frames.wait_for_frame()
        self._color.send(color, self._number)
        return self._frames.wait_for_frames()

    def process(self, frame: Any) -> np.ndarray:
        """The filtered depth of what `deliver` returned."""
        for block in self._blocks:
            frame = block.process(frame)
        if self._color:
            frame = self._align.process(frame.as_frameset()).get_depth_frame()
        return np.array(frame.get_data())

    def close(self) -> None:
        for sensor in filter(None, (self._depth, self._color)):
            sensor.close()


class _Sensor:
    """One stream of the device: depth in steps of `unit`, or RGB if that is None."""

    def __init__(self, device: Any, camera: Camera, unit: float | None) -> None:
        import pyrealsense2 as rs

        intrinsics, stream = rs.intrinsics(), rs.video_stream()
        intrinsics.width, intrinsics.height = camera.width, camera.height
        intrinsics.fx, intrinsics.fy = camera.fx, camera.fy
        intrinsics.ppx, intrinsics.ppy = camera.cx, camera.cy
        stream.width, stream.height, stream.intrinsics = camera.width, camera.height, intrinsics
        stream.type = rs.stream.depth if unit else rs.stream.color
        stream.fmt = rs.format.z16 if unit else rs.format.rgb8
        stream.uid, stream.bpp, stream.fps = int(stream.type), 2 if unit else 3, _RATE
        self._sensor, self._unit = device.add_sensor(stream.type.name), unit
        self.profile = self._sensor.add_video_stream(stream).as_video_stream_profile()
        if unit:
            self._sensor.add_read_only_option(rs.option.depth_units, unit)
            self._sensor.add_read_only_option(rs.option.stereo_baseline, _BASELINE)

    def start(self, receiver: Any) -> None:
        self._sensor.open(self.profile)
        self._sensor.start(receiver)

    def send(self, image: np.ndarray, number: int) -> None:
        import pyrealsense2 as rs

        sent, image = rs.software_video_frame(), np.ascontiguousarray(image)
        sent.pixels, sent.stride, sent.bpp = image, image.strides[0], image.strides[1]
        sent.profile, sent.depth_units = self.profile, self._unit or 0
        sent.frame_number, sent.timestamp = number, 1000 * number / _RATE
        self._sensor.on_video_frame(sent)

    def close(self) -> None:
        self._sensor.stop()
        self._sensor.close()
