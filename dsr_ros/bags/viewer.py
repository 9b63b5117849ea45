"""Recordings of the RealSense Viewer, presented as a ROS driver's topics.

Each stream has its topics under /device_D/sensor_S/NAME_I. Where its calibration lies depends on
the version of librealsense:

                ROS 1 files                     SQLite files
    intrinsics  info/camera_info                camera_info, as `key=value;` text
    pose        tf/N, a Transform               tf/ref_N, as text
    unit        the end of each image           image/metadata, as text
    or else     the sensor's option/Depth_Units/value (earlier with a space), or its `property`
"""

from __future__ import annotations

import re
import statistics
import struct
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from dsr_ros.bags.reader import (
    CAMERA_INFO,
    TF_MESSAGE,
    Bag,
    DamagedMessageError,
    Record,
    standard_types,
)
from dsr_ros.errors import DsrError
from dsr_ros.messages import nanoseconds
from dsr_ros.messages.transforms import pose_matrix, read_pose

_STREAM = re.compile(
    r"(?P<stream>(?P<sensor>.*/device_\d+/sensor_\d+)/(?P<name>[^/]+)_(?P<index>\d+))/"
    r"(?:(?P<image>image/data(/compressed(Depth)?)?)|(info/)?camera_info|tf/(ref_)?(?P<group>\d+))"
)
_UNIT = re.compile("depth[ _]units", re.IGNORECASE)
_CLOCK_SAMPLES = 30


def is_viewer_recording(bag: Bag) -> bool:
    return any(match["image"] for match in map(_STREAM.fullmatch, bag.topics) if match)


class Viewer:
    """Has the `topics`, `records`, `topic_of` and `decode` of a bag with a driver's topics.

    Images keep their topic. Each gets a camera_info beside it and a frame id on /tf_static.
    """

    def __init__(self, bag: Bag) -> None:
        self._bag = bag
        self._streams = {m[0]: m for m in map(_STREAM.fullmatch, bag.topics) if m}
        self._units: dict[str, list[tuple[int, float]]] = {}
        self.topics: dict[str, str] = {}
        self._presented: dict[str, str] = {}
        for topic, stream in self._streams.items():
            name, kind = f"{stream['stream']}/image/camera_info", CAMERA_INFO
            if stream["image"]:
                name, kind = topic, bag.topics[topic]
            elif stream["group"]:
                name, kind = "/tf_static", TF_MESSAGE
            self._presented[topic], self.topics[name] = name, kind

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        return self._bag.records([old for old, new in self._presented.items() if new in topics])

    def topic_of(self, record: Record) -> str:
        return self._presented.get(record.connection.topic, "")

    def decode(self, record: Record) -> Any:
        """A message of ROS 2. An image has the `unit` that was in force, or None."""
        stream, stored = self._streams[record.connection.topic], self._bag.decode(record)
        with self._bag.decoding(record):
            if stream["group"]:
                return _transform(stored, f"ref_{stream['group']}", self._frame_id(stream))
            if not stream["image"]:
                return _camera_info(stored, _header(self._frame_id(stream)))
        header = _header(self._frame_id(stream), nanoseconds(stored))
        fields = {k: v for k, v in vars(stored).items() if not k.startswith("_")}
        image = _new(record.connection.msgtype, **{**fields, "header": header})
        image.unit = self._unit(stream, record) if stream["name"] == "Depth" else None
        return image

    def stamp_offset(self, depth: str, color: str) -> float:
        """How much later depth is stamped than the colour of the same moment, in seconds.

        SQLite files stamp an image when it reaches the host, and note the camera's time apart.
        """
        delays = [self._delays(topic) for topic in (depth, color) if topic in self._streams]
        domains = set.intersection(*map(set, delays)) if len(delays) == 2 else ()
        for domain in domains:
            return statistics.median(delays[0][domain]) - statistics.median(delays[1][domain])
        return 0.0

    def _delays(self, topic: str) -> dict[str, list[float]]:
        delays: dict[str, list[float]] = {}
        for record in islice(self._metadata(self._streams[topic]), _CLOCK_SAMPLES):
            with suppress(DamagedMessageError, ValueError):
                notes = _pairs(self._bag.decode(record).data)
                if 0 < (taken := float(notes.get("timestamp", 0)) / 1e3) < np.inf:
                    domain = notes.get("timestamp_domain", "")
                    delays.setdefault(domain, []).append(record.time / 1e9 - taken)
        return delays

    def _frame_id(self, stream: re.Match[str]) -> str:
        """SQLite files have frame ids of their own, and ROS 1 files none."""
        name = stream["name"] + stream["index"] * (stream["name"] == "Infrared")
        return f"{name.lower()}_optical_frame" if self._bag.ros1 else name

    def _metadata(self, stream: re.Match[str], at: int | None = None) -> Iterator[Record]:
        topic = f"{stream['stream']}/image/metadata"
        as_text = self._bag.topics.get(topic) == "std_msgs/msg/String"
        return self._bag.records([topic] * as_text, at)

    def _unit(self, stream: re.Match[str], image: Record) -> float | None:
        if (sensor := stream["sensor"]) not in self._units:
            self._units[sensor] = list(self._unit_options(sensor))
        options = self._units[sensor]
        stated = [unit for _, unit in options[:1]]
        stated += [unit for time, unit in options if time <= image.time]
        with self._bag.decoding(image):
            if ending := image.data[len(self._bag.payload(image)) :]:
                stated += struct.unpack("<f", ending)
            for record in self._metadata(stream, image.time):
                stated.append(float(_pairs(self._bag.decode(record).data).get("depth_units", 0)))
            unit = next(filter(None, reversed(stated)), None)  # a frame that lacks one says 0
            if unit is not None and not 1e-6 <= round(unit, 9) <= 1:
                raise DsrError(f"{unit} is no depth unit")
        return unit and round(unit, 9)

    def _unit_options(self, sensor: str) -> Iterator[tuple[int, float]]:
        options = (t for t in self._bag.topics if t.startswith(f"{sensor}/option/"))
        topics = [t for t in options if _UNIT.search(t) and t.endswith("/value")]
        for record in self._bag.records([*topics, f"{sensor}/property"]):
            message = self._bag.decode(record)
            with self._bag.decoding(record):
                if not hasattr(message, "key"):
                    yield record.time, float(message.data)
                elif _UNIT.fullmatch(message.key):
                    yield record.time, float(message.value)


def _new(kind: str, *values: Any, **fields: Any) -> Any:
    return standard_types(False).types[kind](*values, **fields)


def _header(frame_id: str, time: int = 0) -> Any:
    stamp = _new("builtin_interfaces/msg/Time", *divmod(time, 1_000_000_000))
    return _new("std_msgs/msg/Header", stamp, frame_id)


def _pairs(text: str) -> dict[str, str]:
    return dict(pair.split("=", 1) for pair in text.split(";") if "=" in pair)


def _numbers(text: str) -> np.ndarray:
    return np.array([float(number) for number in text.split(",")])


def _camera_info(stored: Any, header: Any) -> Any:
    if hasattr(stored, "data"):
        given = _pairs(stored.data)
        width, height, model = int(given["width"]), int(given["height"]), given["model"]
        fx, fy, cx, cy = (float(given[key]) for key in ("fx", "fy", "ppx", "ppy"))
        k, d = np.array([fx, 0, cx, 0, fy, cy, 0, 0, 1]), _numbers(given["coeffs"])
    else:
        width, height, model = stored.width, stored.height, stored.distortion_model
        k, d = (stored.K, stored.D) if hasattr(stored, "K") else (stored.k, stored.d)
    return _new(
        CAMERA_INFO,
        header=header,
        height=height,
        width=width,
        distortion_model=model,
        d=d,
        k=k,
        r=np.eye(3).ravel(),
        p=np.column_stack([k.reshape(3, 3), np.zeros(3)]).ravel(),
        binning_x=0,
        binning_y=0,
        roi=_new("sensor_msgs/msg/RegionOfInterest", 0, 0, 0, 0, False),
    )


def _transform(stored: Any, reference: str, frame_id: str) -> Any:
    """What is stored takes points of the reference into the stream; TF has the opposite."""
    from scipy.spatial.transform import Rotation

    if hasattr(stored, "data"):
        given = _pairs(stored.data)
        matrix = _numbers(given["rotation"]).reshape(3, 3).T  # stored by columns
        translation = _numbers(given["translation"])
    else:
        pose = pose_matrix(read_pose(stored))
        matrix, translation = pose[:3, :3], pose[:3, 3]
    back = Rotation.from_matrix(matrix).inv()
    transform = _new(
        "geometry_msgs/msg/Transform",
        _new("geometry_msgs/msg/Vector3", *(-back.apply(translation)).tolist()),
        _new("geometry_msgs/msg/Quaternion", *back.as_quat().tolist()),
    )
    edge = _new("geometry_msgs/msg/TransformStamped", _header(reference), frame_id, transform)
    return _new(TF_MESSAGE, [edge])
