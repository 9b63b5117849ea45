"""Whether each image of a pair is raw or rectified, and so which camera took it.

A camera_info describes both, and no message says which of the two an image is. In order of weight:
a K that is no camera, the user's word, the topic's name, and the partner on whose grid it lies.
"""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dsr_ros.errors import DsrError
from dsr_ros.geometry import Camera
from dsr_ros.messages.camera_info import (
    describes_raw,
    numbers,
    read_camera,
    read_rectification,
    read_stereo_shift,
)
from dsr_ros.messages.errors import CalibrationError

_RECTIFIED = {"rect", "rectified", "undistorted"}
# librealsense and the Azure Kinect's SDK align depth to the colour image as the lens drew it.
_ALIGNED_TO_RAW = ("aligned_depth_to_color/image_raw", "depth_to_rgb/image_raw")


@dataclass(frozen=True)
class Evidence:
    """What is known of one image."""

    topic: str
    info_topic: str
    info: Any
    frame_id: str
    shape: tuple[int, ...] | None
    stated: bool | None  # depth_rectified or color_rectified
    inverse: bool  # its driver's distortion leads from pixel to ray

    @property
    def distorted(self) -> bool:
        return any(numbers(self.info, "d"))

    @property
    def named(self) -> bool | None:
        """Whether its topic calls it rectified or raw, if either."""
        path = re.sub(r"/compressed(Depth)?$", "", self.topic).split("/")
        words = set(re.split(r"[\W_]", " ".join(path[-2:]).lower()))
        # realsense-ros calls all of a depth sensor's images image_rect_raw, whatever their lens.
        if "raw" in words and self.distorted:
            return False
        return True if words & _RECTIFIED else None


class Optics(NamedTuple):
    camera: Camera
    rectified: bool
    shift: tuple[float, float]  # see `read_stereo_shift`
    turn: np.ndarray  # the 3x3 rotation from the raw camera into the rectified one

    def __str__(self) -> str:
        camera = self.camera
        if not (camera.distortion or camera.fisheye):
            return "rectified" if self.rectified else "undistorted"
        lens = "fisheye lens" if camera.fisheye else "lens"
        return f"raw, through {'an inverse' if camera.inverse else 'its'} {lens}"


def optics_alone(image: Evidence) -> Optics:
    return _optics(image, _verdict(image, image.named))


def optics_of_pair(depth: Evidence, color: Evidence) -> tuple[Optics, Optics]:
    if not _aligned(depth, color):
        return optics_alone(depth), optics_alone(color)
    # Images that a driver has aligned lie on one grid, unless one was rectified afterwards.
    of_color = _verdict(color, color.named, _verdict(depth, depth.named))
    if any(name in depth.topic for name in _ALIGNED_TO_RAW):
        return optics_alone(depth), _optics(color, of_color)
    of_depth = _verdict(depth, color.stated, depth.named, of_color)
    if bool(of_depth) != bool(of_color) and depth.stated is None:
        raise CalibrationError(
            f"{depth.topic} has the frame id and lens of {color.topic}, but only one of the two "
            "is named as rectified; set depth_rectified to true or false"
        )
    return _optics(depth, of_depth), _optics(color, of_color)


def _verdict(image: Evidence, *hints: bool | None) -> bool | None:
    """Whether the image is rectified, by the first piece of evidence that tells."""
    forced = None if describes_raw(image.info) else True
    return next((each for each in (forced, image.stated, *hints) if each is not None), None)


def _aligned(depth: Evidence, color: Evidence) -> bool:
    """Whether the two have one frame id and one calibration, though maybe not one size."""
    if depth.frame_id != color.frame_id or not all(describes_raw(i.info) for i in (depth, color)):
        return False
    lenses = (np.trim_zeros(numbers(image.info, "d"), "b") for image in (depth, color))
    one, other = (numbers(image.info, "k")[0] / image.info.width for image in (depth, color))
    return next(lenses) == next(lenses) and abs(one / other - 1) < 0.005


def _optics(image: Evidence, rectified: bool | None) -> Optics:
    try:
        camera = read_camera(image.info, image.shape, bool(rectified), image.inverse)
    except DsrError as error:
        raise CalibrationError(f"{image.info_topic} is unusable: {error}") from None
    shift = read_stereo_shift(image.info) if rectified else (0.0, 0.0)
    return Optics(camera, bool(rectified), shift, read_rectification(image.info))
