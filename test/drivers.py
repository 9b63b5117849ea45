"""Stand-ins for camera drivers, with the topics, lenses, units, frames and quirks in their sources.

They all look at one scene, which is rendered without any of the package's camera code. The
calibrations are typical ones, for images of about a third of the real width.
"""

from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np
from rosbags import rosbag2
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

TYPES = get_typestore(Stores.ROS2_HUMBLE)
START, PERIOD = 1_700_000_000 * 10**9, 33_000_000  # nanoseconds
BOARDS = [(-0.52, -0.3, -0.3, -0.05), (0.05, 0.3, 0.05, 0.25)]  # left, right, top, bottom at 1 m
ORIGIN = np.zeros(3)


def look(rays, position=ORIGIN, size=1.0):
    """How far along rays from a place in the colour camera's frame the scene is, and its grey.

    It is a slanted wall with two boards before it, all striped and `size` times as large.
    """
    position = np.divide(position, size)
    normal = np.array([-0.2, 0.1, 1])
    wall, near = (2 - position @ normal) / (rays @ normal), (1 - position[2]) / rays[..., 2]
    x, y, _ = np.moveaxis(position + near[..., None] * rays, -1, 0)
    board = np.any([(a < x) & (x < b) & (c < y) & (y < d) for a, b, c, d in BOARDS], 0)
    along = np.where(board, near, wall)
    x, y, z = np.moveaxis(position + along[..., None] * rays, -1, 0)
    return along * size, np.where(board, 190, 65) + 30 * (np.sin(70 * x / z) + np.sin(70 * y / z))


def brown(x, y, d):
    """The gain and the offsets of the polynomial that both OpenCV and ifm use."""
    k1, k2, p1, p2, k3, k4, k5, k6 = [*d, *[0] * (8 - len(d))]
    r = x * x + y * y
    gain = (1 + r * (k1 + r * (k2 + r * k3))) / (1 + r * (k4 + r * (k5 + r * k6)))
    return gain, 2 * p1 * x * y + p2 * (r + 2 * x * x), 2 * p2 * x * y + p1 * (r + 2 * y * y)


@cache
def rays(size, k, d=(), lens="opencv"):
    """(x, y, 1) of each pixel. ifm's models lead from pixel to ray, and OpenCV's the other way."""
    v, u = np.indices(size[::-1])
    x, y = seen = (u - k[2]) / k[0], (v - k[3]) / k[1]
    if lens == "ifm fisheye":
        radius = np.hypot(x, y) + 1e-12
        angle = radius * np.polyval([*d[::-1], 1], radius**2)
        x, y = (each / radius * np.tan(angle) for each in seen)
    elif lens == "ifm":
        gain, dx, dy = brown(x, y, d)
        x, y = gain * x + dx, gain * y + dy
    elif any(d):
        for _ in range(30):
            gain, dx, dy = brown(x, y, d)
            x, y = (seen[0] - dx) / gain, (seen[1] - dy) / gain
        some = np.stack([x, y, np.ones_like(x)], -1)[::9, ::9].reshape(-1, 3)
        back = cv2.projectPoints(some, ORIGIN, ORIGIN, np.eye(3), np.array(d))[0]
        np.testing.assert_allclose(back[:, 0], np.stack(seen, -1)[::9, ::9].reshape(-1, 2), 0, 1e-4)
    return np.stack([x, y, np.ones_like(x)], -1)


def new(kind, *fields):
    return TYPES.types[kind.replace("/", "/msg/")](*fields)


def header(time, frame):
    return new("std_msgs/Header", new("builtin_interfaces/Time", *divmod(time, 10**9)), frame)


def matrix(k):
    return np.array([[k[0], 0, k[2]], [0, k[1], k[3]], [0, 0, 1.0]])


@dataclass(frozen=True)
class Imager:
    """One image topic and the camera_info beside it."""

    topic: str
    frame: str
    encoding: str
    size: tuple
    k: tuple  # fx, fy, cx, cy, like `p`
    d: tuple = (0.0,) * 5
    p: tuple | None = None  # None: the same as `k`
    label: str = "plumb_bob"
    lens: str = "opencv"  # how the image was really formed: also "rectified", or one of ifm's
    bias: float = 0.0  # metres that its depth is off by
    roi: tuple = (0, 0)  # width and height
    stamps_info: bool = True

    @property
    def rays(self):
        if self.lens == "rectified":
            return rays(self.size, self.p or self.k)
        return rays(self.size, self.k, self.d, self.lens)

    @property
    def info_topic(self):
        return self.topic.rpartition("/")[0] + "/camera_info"

    def info(self, time):
        return new(
            "sensor_msgs/CameraInfo",
            header(time * self.stamps_info, self.frame),
            *self.size[::-1],
            self.label,
            np.array(self.d, float),
            matrix(self.k).ravel(),
            np.eye(3).ravel(),
            np.column_stack([matrix(self.p or self.k), ORIGIN]).ravel(),
            *(0, 0),
            new("sensor_msgs/RegionOfInterest", 0, 0, *self.roi[::-1], any(self.roi)),
        )

    def image(self, values, time):
        """The message for metres, or for grey levels."""
        if self.encoding == "jpeg":
            data = cv2.imencode(".jpg", np.dstack([np.rint(values).astype("u1")] * 3))[1].ravel()
            return new("sensor_msgs/CompressedImage", header(time, self.frame), "jpeg", data)
        if self.encoding == "32FC1":
            pixels = (values + self.bias).astype("f4")
        elif self.encoding == "16UC1":
            pixels = np.rint(1000 * (values + self.bias)).astype("u2")
        else:
            pixels = np.dstack([np.rint(values).astype("u1")] * (len(self.encoding) - 1))
        return self.message(pixels, time)

    def message(self, pixels, time):
        fields = *pixels.shape[:2], self.encoding, 0, pixels[0].nbytes, pixels.ravel().view("u1")
        return new("sensor_msgs/Image", header(time, self.frame), *fields)


@dataclass(frozen=True)
class Driver:
    depth: Imager
    color: Imager
    position: tuple = (0.0, 0.0, 0.0)  # of the depth camera in the colour camera's frame
    turn: tuple = (0.0, 0.0, 0.0)  # and its rotation vector
    base: str = ""  # the parent of both frames in TF, if that is not the colour's
    tf: str = "/tf_static"
    told: tuple | None = None  # the position in TF, with no rotation, if that is not the truth
    other_depths: tuple = ()  # of the same camera
    others: tuple = ()  # further topics, which get a placeholder
    skew: int = 0  # nanoseconds by which depth is stamped later
    info_first: bool = False  # the camera_info is sent before its image
    radial: bool = False
    size: float = 1.0  # of the scene

    def changed(self, depth=None, color=None, **fields):
        depth, color = replace(self.depth, **depth or {}), replace(self.color, **color or {})
        return replace(self, depth=depth, color=color, **fields)

    def under(self, namespace):
        depth, color = ({"topic": namespace + each.topic} for each in (self.depth, self.color))
        return self.changed(depth, color, others=tuple(namespace + t for t in self.others))

    def sees(self, rays):
        """The scene's z along rays of the depth camera, and its grey."""
        turned = rays @ Rotation.from_rotvec(self.turn).as_matrix().T
        return look(turned, self.position, self.size)

    def transforms(self):
        def edge(parent, child, position, turn):
            shift = new("geometry_msgs/Vector3", *map(float, position))
            spin = new("geometry_msgs/Quaternion", *turn.as_quat().tolist())
            pose = new("geometry_msgs/Transform", shift, spin)
            return new("geometry_msgs/TransformStamped", header(START, parent), child, pose)

        position, turn = (self.told, ORIGIN) if self.told else (self.position, self.turn)
        turn = Rotation.from_rotvec(turn)
        edges = [edge(self.color.frame, self.depth.frame, position, turn)]
        if self.base:
            place, optical = np.array([0.1, 0.2, 0.3]), Rotation.from_quat([-0.5, 0.5, -0.5, 0.5])
            edges = [
                edge(self.base, self.color.frame, place, optical),
                edge(self.base, self.depth.frame, place + optical.apply(position), optical * turn),
            ]
        return new("tf2_msgs/TFMessage", edges)

    def frame(self, number=0):
        """The (topic, message) of one frame, in the order of their sending."""
        time = START + number * PERIOD
        images = [(self.color, look(self.color.rays, size=self.size)[1], time)]
        for imager in self.depth, *self.other_depths:
            length = np.linalg.norm(imager.rays, axis=-1) if self.radial else 1
            images.append((imager, self.sees(imager.rays)[0] * length, time + self.skew))
        rows = [(topic, new("std_msgs/String", "")) for topic in self.others]
        if self.tf and self.depth.frame != self.color.frame:
            rows.append((self.tf, self.transforms()))
        for imager, values, time in images:
            sent = [
                (imager.topic, imager.image(values, time)),
                (imager.info_topic, imager.info(time)),
            ]
            rows += reversed(sent) if self.info_first else sent
        return rows


def record(path, *frames):
    """Write frames of (topic, message) to a bag."""
    with rosbag2.Writer(path, version=9) as writer:
        kinds = {topic: message.__msgtype__ for frame in frames for topic, message in frame}
        links = {t: writer.add_connection(t, kind, typestore=TYPES) for t, kind in kinds.items()}
        for number, frame in enumerate(frames):
            for place, (topic, message) in enumerate(frame):
                data = TYPES.serialize_cdr(message, kinds[topic])
                writer.write(links[topic], START + number * PERIOD + 1000 * place, data)
    return path


def judge(driver, image, info, color=None, view="color", coverage=0.5):
    """Assert that output messages show the scene as their camera_info says they should."""
    k = tuple(np.asarray(info.k)[[0, 4, 2, 5]])
    lens = rays((info.width, info.height), k, tuple(info.d))
    truth, grey = look(lens, size=driver.size) if view == "color" else driver.sees(lens)
    assert image.header.frame_id == getattr(driver, view).frame
    assert image.encoding == driver.depth.encoding
    dtype, unit = {"16UC1": ("u2", 0.001), "32FC1": ("f4", 1)}[image.encoding]
    depth = np.frombuffer(image.data, dtype).reshape(truth.shape) * unit

    # An edge may be off by a pixel of the depth camera, and a little more.
    reach = int(np.ceil(1.5 * k[0] / (driver.depth.p or driver.depth.k)[0]))
    window = np.ones((2 * reach + 1,) * 2, "u1")
    flat = cv2.dilate(truth, window) < 1.2 * cv2.erode(truth, window)
    valid = flat & (depth > 0)
    assert valid.sum() > coverage * flat.sum()
    error = np.abs(depth / truth - 1)[valid]
    assert np.median(error) < 0.001 and np.mean(error > 0.01) < 0.001, np.percentile(
        error, [50, 99]
    )
    if color is not None:
        seen = np.frombuffer(color.data, "u1").reshape(*truth.shape, 3)[..., 1]
        assert np.percentile(np.abs(seen - grey)[valid], 90) < 3  # a third of a pixel


def rectified(imager, topic):
    """What image_proc makes of a raw image. The camera_info is the raw one's."""
    return replace(imager, topic=imager.topic.rpartition("/")[0] + "/" + topic, lens="rectified")


def aligned(driver, topic, encoding="16UC1", **fields):
    """The driver with its depth on the colour image's grid, under the colour's frame id."""
    depth = replace(driver.color, topic=topic, encoding=encoding, **fields)
    return replace(driver, depth=depth, position=(0, 0, 0), turn=(0, 0, 0), other_depths=())


# realsense-ros, with a D455. Depth has no distortion, and each camera_info follows its image.
REALSENSE = Driver(
    Imager(
        "/camera/camera/depth/image_rect_raw",
        "camera_depth_optical_frame",
        "16UC1",
        size=(212, 120),
        k=(107.0, 107.0, 105.2, 60.4),
    ),
    Imager(
        "/camera/camera/color/image_raw",
        "camera_color_optical_frame",
        "rgb8",
        size=(424, 240),
        k=(213.9, 213.6, 214.5, 121.7),
        d=(-0.0564, 0.0676, -0.0007, 0.0006, -0.0216),
    ),
    position=(-0.059, 0.0, 0.0004),
    turn=(0.002, -0.003, 0.001),
    base="camera_link",
    others=("/camera/camera/depth/metadata",),
    skew=8_000_000,
)
D405 = REALSENSE.changed(color={"topic": "/camera/camera/color/image_rect_raw"}, position=(0, 0, 0))
ALIGNED = "/camera/camera/aligned_depth_to_color/image_raw"

# Azure_Kinect_ROS_Driver. Nothing is rectified, and depth looks 6 degrees down.
AZURE = Driver(
    Imager(
        "/depth/image_raw",
        "depth_camera_link",
        "16UC1",
        size=(160, 144),
        k=(126.1, 126.2, 80.9, 83.4),
        d=(5.56, 3.57, 0.0001, -0.0001, 0.18, 5.88, 5.42, 0.97),
        label="rational_polynomial",
    ),
    Imager(
        "/rgb/image_raw",
        "rgb_camera_link",
        "bgra8",
        size=(448, 252),
        k=(212.0, 211.9, 223.1, 128.3),
        d=(0.56, -2.7, 0.0005, -0.0002, 1.55, 0.44, -2.52, 1.47),
        label="rational_polynomial",
    ),
    position=(-0.032, -0.002, 0.004),
    turn=(-0.103, 0.002, -0.004),
    others=("/rgb_to_depth/image_raw",),
    skew=200_000,
)

# OrbbecSDK_ROS2, with a Femto Bolt: eight terms that are labelled plumb_bob.
ORBBEC = AZURE.changed(
    {"topic": "/camera/depth/image_raw", "frame": REALSENSE.depth.frame, "label": "plumb_bob"},
    {
        "topic": "/camera/color/image_raw",
        "frame": REALSENSE.color.frame,
        "label": "plumb_bob",
        "encoding": "rgb8",
    },
    base="camera_link",
    others=("/camera/depth_filter_status",),
    skew=1_000_000,
    info_first=True,
)

# kinect2_ros2. Raw and rectified images share a camera_info, and raw depth lacks the depth shift.
_KINECT2_RAW = Imager(
    "/kinect2/sd/image_depth",
    "kinect2_ir_optical_frame",
    "16UC1",
    size=(171, 141),
    k=(121.9, 121.9, 85.3, 68.9),
    d=(0.092, -0.271, 0.0, 0.0, 0.097),
    bias=0.013,
)
KINECT2 = Driver(
    replace(rectified(_KINECT2_RAW, "image_depth_rect"), bias=0.0),
    Imager(
        "/kinect2/qhd/image_color_rect",
        "kinect2_rgb_optical_frame",
        "bgr8",
        size=(384, 216),
        k=(212.0, 212.1, 190.7, 106.1),
        d=(0.056, -0.074, 0.001, -0.002, 0.024),
        lens="rectified",
    ),
    position=(-0.052, -0.0005, 0.0009),
    turn=(0.005, -0.006, 0.002),
    other_depths=(_KINECT2_RAW,),
)

# openni2_camera, as it starts: registered, and with no distortion.
_XTION = {"frame": "camera_rgb_optical_frame", "size": (256, 192), "k": (210.0, 210.0, 127.5, 95.5)}
OPENNI2 = Driver(
    Imager("/camera/depth/image_raw", encoding="16UC1", **_XTION),
    Imager("/camera/rgb/image_raw", encoding="rgb8", **_XTION),
    other_depths=(Imager("/camera/depth/image", encoding="32FC1", **_XTION),),
    others=("/camera/projector/camera_info",),
    skew=-12_000_000,
)

# ifm3d-ros2, with an O3R222's head. It passes the device's pixel-to-ray terms on as they are.
IFM = Driver(
    Imager(
        "/ifm3d/camera_3d/distance",
        "camera_3d_optical_link",
        "32FC1",
        size=(224, 172),
        k=(128.57, 128.57, 112.28, 82.93),
        d=(0.5029, -0.4034, 0.0, 0.0, 0.6368),
        lens="ifm",
    ),
    Imager(
        "/ifm3d/camera_2d/rgb",
        "camera_2d_optical_link",
        "jpeg",
        size=(320, 200),
        k=(200.0, 200.0, 161.2, 98.7),
        d=(0.2, 0.05, 0.001, -0.001, 0.02),
        lens="ifm",
    ),
    position=(-0.02, 0.015, 0.003),
    turn=(0.004, 0.003, -0.002),
    base="ifm_base_link",
    skew=10_000_000,
    radial=True,
)

# zed-ros2-wrapper, since 5.1.
_ZED = {"frame": "zed_left_camera_frame_optical", "size": (384, 216), "k": (160, 160, 190.4, 109.1)}
ZED = Driver(
    Imager("/zed/zed_node/depth/depth_registered", encoding="32FC1", **_ZED),
    Imager("/zed/zed_node/rgb/color/rect/image", encoding="bgra8", **_ZED),
    others=("/zed/zed_node/depth/depth_info",),
)

# depthai-ros. Aligned depth has the colour's camera_info with the distortion set to zero.
_OAK_COLOR = Imager(
    "/oak/rgb/image_raw",
    "oak_rgb_camera_optical_frame",
    "bgr8",
    size=(320, 180),
    k=(258.3, 257.9, 161.2, 92.0),
    d=(1.2616, -57.753, 0.0009, 0.0013, 282.645, 1.1072, -56.354, 277.476),
    label="rational_polynomial",
)
OAK = aligned(Driver(_OAK_COLOR, _OAK_COLOR), "/oak/stereo/image_raw", d=(0.0,) * 8)

# Simulators give one camera_info for both images, and a scene of any size.
_RENDERED = {"size": (256, 192), "k": (221.7, 221.7, 128.0, 96.0)}
GAZEBO = Driver(
    Imager("/rgbd_camera/depth_image", "robot/link/rgbd_camera", "32FC1", **_RENDERED),
    Imager("/rgbd_camera/image", "robot/link/rgbd_camera", "rgb8", **_RENDERED),
    size=12,
)
_SIMULATED = {"frame": "camera_depth_optical_frame"}

# ensenso's ros_driver: K is the identity, the ROI is a pixel short, and the stamp is zero.
ENSENSO = OPENNI2.changed(
    {
        "topic": "/camera/depth/image",
        "encoding": "32FC1",
        "frame": "ensenso_camera_frame",
        "size": (256, 205),
        "k": (1, 1, 0, 0),
        "p": (215.7, 215.7, 112.9, 103.2),
        "lens": "rectified",
        "roi": (255, 204),
        "stamps_info": False,
    },
    position=(-0.04, 0.01, 0),
    other_depths=(),
    others=(),
)


def focused(focal):
    """A phone's camera, whose focal length follows its focus from frame to frame."""
    depth = {"k": (focal / 2, focal / 2, 63.5, 47.5), "size": (128, 96)}
    return OPENNI2.changed(depth, {"k": (focal, focal, 127.5, 95.5)}, other_depths=())


DRIVERS = {
    "realsense": REALSENSE,
    "realsense d405": D405,
    "realsense aligned": aligned(REALSENSE, ALIGNED),
    "realsense d405 aligned": aligned(D405, ALIGNED),
    "realsense image_proc": replace(
        REALSENSE, color=rectified(REALSENSE.color, "image_rect_color")
    ),
    "realsense aligned image_proc": replace(
        aligned(REALSENSE, ALIGNED), color=rectified(REALSENSE.color, "image_rect_color")
    ),
    "azure_kinect": AZURE,
    "azure_kinect aligned": aligned(AZURE, "/depth_to_rgb/image_raw"),
    "orbbec": ORBBEC,
    "orbbec aligned": aligned(ORBBEC, ORBBEC.depth.topic),
    "kinect2": KINECT2,
    "kinect2 aligned": aligned(KINECT2, "/kinect2/qhd/image_depth_rect"),
    "openni2": OPENNI2,
    "ifm": IFM,
    "ifm fisheye": IFM.changed(
        {
            "d": (0.15, 0.03, 0.02, 0.0),
            "label": "equidistant",
            "lens": "ifm fisheye",
            "k": (150, 150, 112, 83),
        },
        {"d": (0.09, 0.02, 0.0, 0.01), "label": "equidistant", "lens": "ifm fisheye"},
    ),
    "zed": ZED,
    "oak": OAK,
    "oak image_proc": replace(OAK, color=rectified(OAK.color, "image_rect")),
    "gazebo": GAZEBO,
    "gazebo classic": GAZEBO.changed(
        {"topic": "/camera/depth/image_raw", **_SIMULATED},
        {"topic": "/camera/image_raw", **_SIMULATED},
    ),
    "gazebo like an orbbec": GAZEBO.changed(
        {"topic": ORBBEC.depth.topic, **_SIMULATED}, {"topic": ORBBEC.color.topic, **_SIMULATED}
    ),
    "gazebo like an ifm": GAZEBO.changed({"topic": "/tof/distance"}, {"topic": "/webcam/rgb"}),
    "isaac_sim": GAZEBO.changed(
        {"topic": "/depth", "frame": "sim_camera"}, {"topic": "/rgb", "frame": "sim_camera"}
    ),
    "ensenso": ENSENSO,
}
