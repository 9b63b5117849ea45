"""A plain camera that sees one wall, for tests to tamper with. Real ones are in test/drivers.py."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from geometry_msgs.msg import TransformStamped
from rclpy.publisher import PublisherEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.time import Time
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from dsr_ros import Camera
from dsr_ros.messages import camera_info_fields
from dsr_ros.node.conversion import to_camera_info, to_image

WALL = 2.0  # metres in front of the colour camera
PAINT = (200, 90, 30)
LATCHED = QoSProfile(depth=5, durability=DurabilityPolicy.TRANSIENT_LOCAL)
BEST_EFFORT = QoSProfile(depth=5, reliability=ReliabilityPolicy.BEST_EFFORT)
PINHOLE = Camera(96, 72, 90, 90, 47.5, 35.5)
PLUMB_BOB = replace(PINHOLE, distortion=(0.08, -0.1, 0.001, -0.001, 0.02))
WIDE = Camera(48, 40, 34, 34, 23.5, 19.5)  # 70 degrees


@dataclass(frozen=True)
class Driver:
    depth: str = "depth/image"
    color: str = "color/image"
    encodings: tuple = ("16UC1", "rgb8")
    frames: tuple = ("camera", "camera")
    cameras: tuple = (PINHOLE.resized(48, 36), PINHOLE)
    base: str = ""  # the parent of both frames, if it is not depth's
    tilt: float = 0.0  # degrees
    skew: float = 0.001  # how much later depth is stamped
    radial: bool = False
    qos: QoSProfile | int = 5


SIDE_BY_SIDE = Driver(
    "camera/depth/image_raw",
    "camera/color/image_raw",
    frames=("camera_depth_optical_frame", "camera_color_optical_frame"),
    cameras=(WIDE, PLUMB_BOB),
    base="camera_link",
    tilt=6,
)


def edge(parent, child, turn, position):
    message = TransformStamped(header=Header(frame_id=parent), child_frame_id=child)
    t, q = message.transform.translation, message.transform.rotation
    t.x, t.y, t.z = map(float, position)
    q.x, q.y, q.z, q.w = turn.as_quat().tolist()
    return message


class StandIn:
    """`edit`, if set, may change or remove each frame's messages before they go out."""

    def __init__(self, node, driver=None, namespace="", tf="/tf_static"):
        self.node, self.driver, self.namespace = node, driver or Driver(), namespace
        self.edit, self.clock = None, 1e6  # it steps by a thirtieth of a second with each frame
        apart = self.driver.frames[0] != self.driver.frames[1]
        self.turn = Rotation.from_euler("x", self.driver.tilt, degrees=True)
        self.position = np.array([-0.03, 0.002, 0.02]) * apart
        self.publishers = {}
        self.start()
        if apart and tf:
            self.publish_tf(tf)

    def start(self):
        driver = self.driver
        topics = {}
        for role, topic, encoding in zip(
            ROLES, (driver.depth, driver.color), driver.encodings, strict=True
        ):
            if topic:
                packed = encoding == "jpeg" or "compressed" in topic
                folder = topic.split("/compressed")[0].rpartition("/")[0]
                topics[f"{role} info"] = CameraInfo, f"{folder}/camera_info"
                topics[role] = CompressedImage if packed else Image, topic
        for role, (kind, topic) in topics.items():
            topic = f"{self.namespace}/{topic}"
            quiet = PublisherEventCallbacks(use_default_callbacks=False)
            self.publishers[role] = self.node.create_publisher(
                kind, topic, driver.qos, event_callbacks=quiet
            )

    def stop(self):
        while self.publishers:
            self.node.destroy_publisher(self.publishers.popitem()[1])

    def publish_tf(self, topic):
        depth, color = self.driver.frames
        back = self.turn.inv()
        edges = [edge(depth, color, back, -back.apply(self.position))]
        if base := self.driver.base:
            edges.append(edge(base, depth, Rotation.from_rotvec([1, 0.2, 0]), [0.1, 0.2, 0.3]))
        if topic not in self.publishers:
            self.publishers[topic] = self.node.create_publisher(TFMessage, topic, LATCHED)
        self.publishers[topic].publish(TFMessage(transforms=edges))

    def wall(self):
        """What the depth camera reads, in its encoding's unit."""
        x, y = self.driver.cameras[0].rays()
        rays = np.stack([x, y, np.ones_like(x)], -1)
        depth = (WALL - self.position[2]) / (rays @ self.turn.as_matrix()[2])
        depth *= np.linalg.norm(rays, axis=-1) if self.driver.radial else 1
        if self.driver.encodings[0] == "32FC1":
            return depth.astype(np.float32)
        return np.rint(1000 * np.nan_to_num(depth)).astype(np.uint16)

    def send(self, depth=None, color=None):
        """Publishes a frame, and returns its messages."""
        driver = self.driver
        seconds = self.clock = self.clock + 1 / 30
        stamps = (Time(nanoseconds=round(1e9 * t)) for t in (seconds + driver.skew, seconds))
        headers = [
            Header(stamp=t.to_msg(), frame_id=f) for t, f in zip(stamps, driver.frames, strict=True)
        ]
        messages = {}
        for role, header, camera in zip(ROLES, headers, driver.cameras, strict=True):
            messages[f"{role} info"] = to_camera_info(camera_info_fields(camera), header)
        messages["depth"] = to_image(self.wall() if depth is None else depth, headers[0])
        if color is None:
            color = np.full((*driver.cameras[1].shape, 3), PAINT, np.uint8)
        messages["color"] = encode(color, driver.encodings[1], headers[1])
        if self.edit:
            self.edit(messages)
        for role, message in messages.items():
            if role in self.publishers:
                self.publishers[role].publish(message)
        return messages


ROLES = "depth", "color"


def encode(rgb, encoding, header):
    if encoding == "jpeg":
        data = cv2.imencode(".jpg", rgb[..., ::-1])[1].tobytes()
        return CompressedImage(header=header, format="jpeg", data=data)
    message = to_image(
        rgb[..., {"rgb8": [0, 1, 2], "bgr8": [2, 1, 0]}.get(encoding, [2, 1, 0, 0])], header
    )
    message.encoding = encoding
    return message
