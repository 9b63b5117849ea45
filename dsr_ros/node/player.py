"""Plays a bag through the upsampler, with /clock: at its own pace, or as fast as frames come back.

A depth image goes out after its colour, and only when the one before it has been answered. So the
upsampler is never too busy for a frame, however slow the machine is.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

import numpy as np
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.exceptions import InvalidTopicNameException
from rclpy.publisher import Publisher
from rosgraph_msgs.msg import Clock
from rosidl_runtime_py.utilities import get_message
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from dsr_ros.bags import Bag, Playback
from dsr_ros.bags.reader import TF_MESSAGE, DamagedMessageError, Record, standard_types
from dsr_ros.bags.viewer import Viewer
from dsr_ros.errors import DsrError
from dsr_ros.messages import DecodedPair, Pair, nanoseconds
from dsr_ros.messages.units import as_float, standard
from dsr_ros.node.conversion import to_image
from dsr_ros.node.inputs import LATCHED
from dsr_ros.node.parameters import ConfiguredNode
from dsr_ros.node.process import run
from dsr_ros.node.upsample import NAME

_TICK = 10_000_000  # nanoseconds between /clock messages
_MOST_DROPS = 5  # of one frame
_SILENCE = 60.0  # seconds without any word of a frame, after which it counts as dropped
_CATCH_UP = 0.1  # seconds of a delay that are made up for afterwards
_DISCOVERY = 3.5  # seconds for other nodes to find the topics: DDS announces itself every 3
_SETTLING = 1.0  # seconds for them to take the last messages


class Player(ConfiguredNode):
    def __init__(self, path: str, params_file: str = "") -> None:
        super().__init__("bag_player", params_file, owner=NAME)
        self._bag = Bag(path)
        for warning in self._bag.warnings:
            self.get_logger().warning(warning)
        self._playback = Playback(self._bag, self.settings, self.get_namespace())
        self._reader, self._source = self._playback.reader, self._playback.source
        self._infos = {self._source.depth_info, self._source.color_info} - {""}
        self._ticks = self.create_publisher(Clock, "/clock", 1)
        self._topics: dict[str, Publisher] = {}
        for topic, kind in self._reader.topics.items():
            if topic in self._playback.topics or not _is_ours(topic):
                self._advertise(topic, kind)
        self._awaited: set[int] = set()  # the stamps that the answer may have
        self._answered, self._dropped = threading.Event(), threading.Event()
        self._drops, self._status = 0, ""  # as the upsampler last reported them
        self.create_subscription(DiagnosticArray, "/diagnostics", self._diagnose, 10)
        self.create_subscription(CameraInfo, "depth_upsampled/camera_info", self._answer, 10)

    def work(self) -> None:
        while not self._heard():
            time.sleep(0.05)
        self._calibrate()
        time.sleep(_DISCOVERY)
        played, sent = 0, b""
        for pair, frame in self._playback.frames(self._paced()):
            depth = self._depth(pair, frame)
            if played:
                self._wait(sent, played)
            self._awaited = {self._taken(pair), *map(nanoseconds, filter(None, [pair.color]))}
            self._answered.clear()
            self._dropped.clear()
            self._topics[self._source.depth].publish(depth)
            played, sent = played + 1, depth
        problems = self._playback.tally.problems()
        if not played:
            raise DsrError(f"{self._bag.path} has no usable frame: {'; '.join(problems)}")
        self._wait(sent, played)
        time.sleep(_SETTLING)
        for line in (f"played {played} depth frames of {self._bag.path}", *problems):
            self.get_logger().info(line)

    def _paced(self) -> Iterator[Record]:
        """Each record when it is due. All but depth are published on the way."""
        origin, ticked = -np.inf, -_TICK  # origin: when the bag's clock was at zero
        for record in self._reader.records(self._topics):
            now, seconds = time.monotonic(), record.time / 1e9
            origin = max(origin, now - seconds - _CATCH_UP)
            time.sleep(max(0, origin + seconds - now))
            if record.time - ticked >= _TICK:
                self._ticks.publish(Clock(clock=_stamp(record.time)))
                ticked = record.time
            if self._reader.topic_of(record) != self._source.depth:
                self._publish(record)
            yield record

    def _answer(self, info: CameraInfo) -> None:
        if nanoseconds(info) in self._awaited:
            self._answered.set()

    def _diagnose(self, report: DiagnosticArray) -> None:
        for status in report.status:
            if status.name == f"{self.get_namespace().rstrip('/')}/{NAME}":
                drops = sum(int(v.value) for v in status.values if v.key.startswith("dropped"))
                if drops > self._drops:
                    self._dropped.set()
                self._drops, self._status = drops, status.message

    def _wait(self, depth: Image | bytes, number: int) -> None:
        """Wait for the answer to a frame, and send it again whenever the upsampler drops it.

        That is usual for the first where only /tf joins the cameras, which is read on demand.
        """
        for _ in range(_MOST_DROPS):
            deadline = time.monotonic() + _SILENCE
            while not self._dropped.is_set() and time.monotonic() < deadline:
                if self._answered.wait(0.1):
                    return
            if self._answered.wait(_SETTLING):
                return
            self.get_logger().info(f"sending frame {number} again: {self._status}")
            for record in self._playback.transforms if number == 1 else ():
                self._publish(record)
            self._dropped.clear()
            self._topics[self._source.depth].publish(depth)
        raise DsrError(
            f"{NAME} published nothing for frame {number} of {self._bag.path}: {self._status}"
        )

    def _calibrate(self) -> None:
        """Calibration goes first, wherever it stands, so that no frame is lost for want of it."""
        static = self._reader.records([topic for topic in self._topics if _is_static(topic)])
        infos = (islice(self._reader.records([topic]), 1) for topic in self._infos)
        for record in chain(static, *infos):
            self._publish(record)

    def _advertise(self, topic: str, kind: str) -> None:
        kind = _ros2_type(kind)
        qos = LATCHED if _is_static(topic) or topic in self._infos else 10
        try:
            if self._bag.ros1:  # it has to be translated
                standard_types(False).get_msgdef(kind)
            self._topics[topic] = self.create_publisher(get_message(kind), topic, qos)
        except (AttributeError, ImportError, InvalidTopicNameException, KeyError, ValueError):
            if topic in (self._source.depth, self._source.color, *self._infos):
                raise DsrError(f"{topic}, a {kind}, cannot be published in ROS 2") from None
            self.get_logger().warning(f"not playing {topic}, a {kind}")

    def _heard(self) -> bool:
        """Whether the upsampler, and not just anybody, subscribes."""
        upsampler = self.get_namespace(), NAME
        return all(
            self._topics[topic].get_subscription_count()
            and any(
                (each.node_namespace, each.node_name) == upsampler
                for each in self.get_subscriptions_info_by_topic(topic)
            )
            for topic in filter(None, (self._source.depth, self._source.color, *self._infos))
        )

    def _publish(self, record: Record) -> None:
        with suppress(DamagedMessageError):  # the tally has those of the camera
            self._topics[self._reader.topic_of(record)].publish(self._serialized(record))

    def _serialized(self, record: Record) -> bytes:
        types = standard_types(False)
        if isinstance(self._reader, Viewer):
            message = self._reader.decode(record)
            return bytes(types.serialize_cdr(message, message.__msgtype__))
        if self._bag.ros1:
            kind = _ros2_type(record.connection.msgtype)
            with self._bag.decoding(record):
                return bytes(types.ros1_to_cdr(self._bag.payload(record), kind))
        return bytes(record.data)

    def _depth(self, pair: Pair, frame: DecodedPair) -> Image | bytes:
        """What only a Viewer's recording knows, its unit and its clocks, is applied here."""
        if not isinstance(self._reader, Viewer):
            return self._serialized(pair.depth.record)
        depth, unit = frame.depth, pair.depth.unit
        if unit and self.settings.depth_unit is None:
            dtype = np.dtype("f4" if self.settings.output_encoding == "32FC1" else "u2")
            depth = standard(as_float(depth, unit), unit, dtype)
        header = Header(stamp=_stamp(self._taken(pair)), frame_id=pair.depth.header.frame_id)
        return to_image(depth, header)

    def _taken(self, pair: Pair) -> int:
        """The stamp that the depth is published with."""
        offset = self._source.settings.stamp_offset - self.settings.stamp_offset
        return nanoseconds(pair.depth) - round(offset * 1e9)


def _stamp(time: int) -> Time:
    seconds, rest = divmod(time, 1_000_000_000)
    return Time(sec=seconds, nanosec=rest)


def _ros2_type(kind: str) -> str:
    return TF_MESSAGE if kind == "tf/msg/tfMessage" else kind


def _is_static(topic: str) -> bool:
    return topic.endswith("/tf_static")


def _is_ours(topic: str) -> bool:
    """Whether the replay itself has a publisher for it."""
    return topic == "/clock" or "/depth_upsampled/" in topic


if __name__ == "__main__":
    run(Player)
