"""sensor_msgs/CameraInfo to Camera and back."""

from dataclasses import replace
from typing import Any

import numpy as np

from dsr_ros.errors import DsrError
from dsr_ros.geometry import Camera

# The names with spaces are the RealSense Viewer's. Like the ROS driver, we take its variants of
# Brown-Conrady for the plain model.
_POLYNOMIAL = ("", "none", "plumb_bob", "rational_polynomial")
_FISHEYE = ("equidistant", "fisheye", "kannala brandt4")
_WIDEST = 20  # focal lengths that an image may span; a fisheye's spans 3


def read_camera(
    info: Any, shape: tuple[int, ...] | None = None, rectified: bool = False, inverse: bool = False
) -> Camera:
    """The camera of the image that `info` comes with; `shape` is that image's, if known.

    Of K and P, one that is no camera gives way to the other. `inverse` is the lens's direction.
    """
    raw, projected = _intrinsics(info)
    if not (raw or projected):
        raise DsrError(
            f"the camera is not calibrated: neither K nor P fits a {info.width}x{info.height} image"
        )
    rectified = rectified or not raw
    fx, fy, cx, cy = (projected or raw) if rectified else raw
    across, down = info.binning_x or 1, info.binning_y or 1
    left, top, width, height = _region(info, shape)
    camera = Camera(
        width // across,
        height // down,
        fx / across,
        fy / down,
        (cx - left + 0.5) / across - 0.5,
        (cy - top + 0.5) / down - 0.5,
    )
    if not rectified:
        camera = _with_lens(camera, info.distortion_model, numbers(info, "d"), inverse)
    if shape is None:
        return camera
    height, width = shape[:2]
    if abs(width * camera.height - height * camera.width) >= max(camera.shape):  # a whole pixel
        raise DsrError(
            f"it describes {camera.width}x{camera.height}, but the image is {width}x{height}, "
            "which is another aspect ratio"
        )
    return camera.resized(width, height)


def describes_raw(info: Any) -> bool:
    """Whether K is a camera. Drivers that only give rectified images may leave it the identity."""
    return bool(_intrinsics(info)[0])


def read_rectification(info: Any) -> np.ndarray:
    """The rotation from a stereo camera's raw frame into its rectified one."""
    turn = np.reshape(numbers(info, "r"), (3, 3))
    return turn if abs(np.linalg.det(turn) - 1) < 0.01 else np.eye(3)  # many leave it zero


def read_stereo_shift(info: Any) -> tuple[float, float]:
    """What a rectified stereo camera adds to x and y of a point in its frame, in metres."""
    p = numbers(info, "p")
    return (p[3] / p[0], p[7] / p[5]) if p[0] and p[5] else (0.0, 0.0)


def camera_info_fields(camera: Camera, shift: tuple[float, float] = (0.0, 0.0)) -> dict[str, Any]:
    """A CameraInfo's fields, as ROS 2 spells them, but for `header` and an all-zero `roi`."""
    camera, model, count = camera.forward, "plumb_bob", 5
    if camera.fisheye:
        model, count = "equidistant", 4
    elif len(camera.distortion) > count:
        model, count = "rational_polynomial", 8
    k = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]], float)
    return {
        "height": camera.height,
        "width": camera.width,
        "distortion_model": model,
        "d": np.array(camera.terms[:count]),
        "k": k.ravel(),
        "r": np.eye(3).ravel(),
        "p": np.column_stack([k, k @ (*shift, 0)]).ravel(),
        "binning_x": 0,
        "binning_y": 0,
    }


def _intrinsics(info: Any) -> tuple[list[float], list[float]]:
    """fx, fy, cx and cy of K and of P; empty for a matrix that cannot be this image's camera."""
    k, p = numbers(info, "k"), numbers(info, "p")

    def plausible(fx: float, fy: float, cx: float, cy: float) -> list[float]:
        focused = min(fx, fy) > max(1, info.width / _WIDEST)
        centred = abs(cx - info.width / 2) < info.width and abs(cy - info.height / 2) < info.height
        normalised = max(cx, cy) <= 1 and min(info.width, info.height) > 4
        return [fx, fy, cx, cy] if focused and centred and not normalised else []

    return plausible(k[0], k[4], k[2], k[5]), plausible(p[0], p[5], p[2], p[6])


def _region(info: Any, shape: tuple[int, ...] | None) -> tuple[int, int, int, int]:
    """Left, top, width and height of the sensor's part that the image shows."""
    roi = info.roi
    width, height = roi.width or info.width, roi.height or info.height
    whole = width + 1, height + 1
    if whole == (info.width, info.height) and (shape is None or shape[:2] != (height, width)):
        width, height = whole  # Ensenso gives the last pixel in place of the size
    return roi.x_offset, roi.y_offset, width, height


def _with_lens(camera: Camera, model: str, terms: list[float], inverse: bool) -> Camera:
    fisheye = model.lower() in _FISHEYE
    if any(terms) and not (fisheye or model.lower() in _POLYNOMIAL or "Brown Conrady" in model):
        raise DsrError(f"the distortion model {model!r} is unknown")
    return replace(camera, distortion=tuple(terms), fisheye=fisheye, inverse=inverse)


def numbers(info: Any, name: str) -> list[float]:
    """One of the arrays d, k, r and p, which ROS 1 spells in capitals."""
    return np.asarray(getattr(info, name if hasattr(info, name) else name.upper()), float).tolist()
