"""Small bags of a camera that looks at a box before a wall."""

import re

import numpy as np
import yaml
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.interfaces import (
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)

from dsr_ros.bags.reader import standard_types
from dsr_ros.cli.main import main

DEPTH, DEPTH_INFO = "/camera/depth/image_raw", "/camera/depth/camera_info"
COLOR, COLOR_INFO = "/camera/color/image_raw", "/camera/color/camera_info"
OUTPUT, OUTPUT_INFO = "/depth_upsampled/image", "/depth_upsampled/camera_info"
MS = 1_000_000
START, PERIOD = 1_700_000_000_000 * MS, 33 * MS
BASELINE = 0.05
LATCHED = Qos(
    *(QosHistory.KEEP_LAST, 1, QosReliability.BEST_EFFORT, QosDurability.TRANSIENT_LOCAL),
    *(QosTime(1, 2), QosTime(3, 4), QosLiveliness.AUTOMATIC, QosTime(5, 6), False),
)


class Take:
    """A list of (topic, time, message) to change at will, and then to write."""

    def __init__(self, frames=4, ros1=False, size=(24, 32), lag=MS, period=PERIOD):
        self.ros1, self.store = ros1, standard_types(ros1)
        self.rows = [("/tf_static", START - MS, self.tf())]
        rows, columns = size
        for number in range(frames):
            time = START + number * period
            depth = np.full(size, 2000 + number, "u2")
            depth[rows // 4 : rows // 2, columns // 4 : columns // 2] = 1000
            color = np.full((2 * rows, 2 * columns, 3), 40 + number % 200, "u1")
            self.rows += [
                (COLOR, time + 5 * MS, self.image(color, "rgb8", time, "color")),
                (COLOR_INFO, time + 6 * MS, self.info(color.shape, time, "color")),
                (DEPTH, time + lag + 7 * MS, self.image(depth, "16UC1", time + lag, "depth")),
                (DEPTH_INFO, time + lag + 8 * MS, self.info(size, time + lag, "depth")),
                ("/chatter", time + 9 * MS, self.new("std_msgs/String", f"line {number}")),
            ]

    def new(self, kind, *fields):
        return self.store.types[kind.replace("/", "/msg/")](*fields)

    def header(self, time, frame):
        stamp = self.new("builtin_interfaces/Time", *divmod(time, 10**9))
        return self.new("std_msgs/Header", *[7] * self.ros1, stamp, frame)

    def image(self, array, encoding, time, frame):
        data = array.ravel().view("u1")
        fields = *array.shape[:2], encoding, 0, array[0].nbytes, data
        return self.new("sensor_msgs/Image", self.header(time, frame), *fields)

    def info(self, shape, time, frame):
        rows, columns = shape[:2]
        k = np.array([columns, 0, columns / 2 - 0.5, 0, columns, rows / 2 - 0.5, 0, 0, 1])
        roi = self.new("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        fields = rows, columns, "plumb_bob", np.zeros(5), k, np.zeros(9), np.zeros(12), 0, 0, roi
        return self.new("sensor_msgs/CameraInfo", self.header(time, frame), *fields)

    def tf(self):
        shift = self.new("geometry_msgs/Vector3", BASELINE, 0.0, 0.0)
        turn = self.new("geometry_msgs/Quaternion", 0.0, 0.0, 0.0, 1.0)
        pose = self.new("geometry_msgs/Transform", shift, turn)
        edge = self.new("geometry_msgs/TransformStamped", self.header(0, "color"), "depth", pose)
        return self.new("tf2_msgs/TFMessage", [edge])

    def on(self, topic):
        return [message for name, _, message in self.rows if name == topic]

    def drop(self, *messages):
        self.rows = [row for row in self.rows if not any(row[2] is m for m in messages)]

    def rename(self, pattern, replacement):
        self.rows = [(re.sub(pattern, replacement, topic), *rest) for topic, *rest in self.rows]

    def write(self, path, storage="MCAP", compression="NONE", version=9, mangle=bytes):
        if self.ros1:
            writer, serialize, latch = (
                rosbag1.Writer(path),
                self.store.serialize_ros1,
                {"latching": 1},
            )
            if compression != "NONE":
                writer.set_compression(writer.CompressionFormat[compression])
        else:
            plugin, latch = rosbag2.StoragePlugin[storage], {"offered_qos_profiles": [LATCHED]}
            writer = rosbag2.Writer(path, version=version, storage_plugin=plugin)
            writer.set_compression(
                rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD
            )
            serialize = self.store.serialize_cdr
        with writer:
            kinds = {topic: message.__msgtype__ for topic, _, message in self.rows}
            links = {
                topic: writer.add_connection(
                    topic, kind, typestore=self.store, **(latch if "tf" in topic else {})
                )
                for topic, kind in kinds.items()
            }
            for topic, time, message in sorted(self.rows, key=lambda row: row[1]):
                writer.write(links[topic], time, mangle(serialize(message, kinds[topic])))
        return path


def edit_metadata(path, change):
    document = yaml.safe_load((path / "metadata.yaml").read_text())
    change(document["rosbag2_bagfile_information"])
    (path / "metadata.yaml").write_text(yaml.safe_dump(document))


def dsr(*words):
    return main([str(word) for word in words])


def read(path, topic):
    """A topic's messages, by a reader that goes by the bag's own definitions."""
    with AnyReader([path]) as reader:
        return [
            reader.deserialize(d, c.msgtype) for c, _, d in reader.messages() if c.topic == topic
        ]


def pixels(image):
    dtype = {"16UC1": "u2", "32FC1": "f4"}[image.encoding]
    return image.data.view(dtype).reshape(image.height, image.width)
