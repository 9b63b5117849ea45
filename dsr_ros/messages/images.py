"""sensor_msgs/Image and CompressedImage to arrays, and arrays to Image fields."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from dsr_ros.errors import DsrError
from dsr_ros.limits import check_size
from dsr_ros.messages import compressed
from dsr_ros.messages.errors import ImageError

_DEPTH = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}

# OpenCV names a mosaic after its second row.
_MOSAICS = {
    "rggb": cv2.COLOR_BayerBG2RGB,
    "bggr": cv2.COLOR_BayerRG2RGB,
    "gbrg": cv2.COLOR_BayerGR2RGB,
    "grbg": cv2.COLOR_BayerGB2RGB,
}
# encoding: sample type, samples per pixel, conversion to RGB
_COLOR: dict[str, tuple[str, int, int | None]] = {
    **{
        f"{name}{bits}": (f"u{bits // 8}", channels, conversion)
        for bits in (8, 16)
        for name, channels, conversion in [
            ("mono", 1, None),
            ("rgb", 3, None),
            ("bgr", 3, cv2.COLOR_BGR2RGB),
            ("rgba", 4, cv2.COLOR_RGBA2RGB),
            ("bgra", 4, cv2.COLOR_BGRA2RGB),
            *((f"bayer_{order}", 1, conversion) for order, conversion in _MOSAICS.items()),
        ]
    },
    "8UC1": ("u1", 1, None),
    "16UC1": ("u2", 1, None),
    "8UC3": ("u1", 3, cv2.COLOR_BGR2RGB),
    "8UC4": ("u1", 4, cv2.COLOR_BGRA2RGB),
    **dict.fromkeys(["yuv422", "uyvy"], ("u1", 2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(["yuv422_yuy2", "yuyv", "YUYV"], ("u1", 2, cv2.COLOR_YUV2RGB_YUY2)),
}
_PLANAR = {"nv21": 1.5, "nv24": 3.0}  # bytes per pixel


def decode_depth(message: Any) -> np.ndarray:
    """HxW uint16 or float32, in the message's own unit. It may be a view of the message."""
    return _decode("depth", _depth, message)


def decode_color(message: Any) -> np.ndarray:
    """HxWx3 RGB or HxW grey, uint8. It may be a view of the message."""
    return _decode("colour", _color, message)


def image_fields(image: np.ndarray) -> dict[str, Any]:
    """An Image's fields but for its header, for depth, RGB or grey. `data` is a uint8 array."""
    encoding = {"uint16": "16UC1", "float32": "32FC1", "uint8": "mono8"}[image.dtype.name]
    return {
        "height": image.shape[0],
        "width": image.shape[1],
        "encoding": "rgb8" if image.ndim == 3 else encoding,
        "is_bigendian": 0,
        "step": image[0].nbytes,
        "data": np.ascontiguousarray(image, image.dtype.newbyteorder("<")).ravel().view(np.uint8),
    }


def _decode(what: str, read: Callable[[Any], np.ndarray], message: Any) -> np.ndarray:
    # Through a generator's context manager, the error would hold the image in a reference cycle.
    try:
        return read(message)
    except DsrError as error:
        raise ImageError(f"bad {what} image: {error}") from None
    except cv2.error as error:
        raise ImageError(f"bad {what} image: OpenCV refuses it ({error.err})") from None


def _depth(message: Any) -> np.ndarray:
    if hasattr(message, "format"):
        return compressed.read_depth(message)
    if message.encoding not in _DEPTH:
        raise DsrError(f"the encoding is {message.encoding!r}, not {' or '.join(_DEPTH)}")
    return _view(message, _DEPTH[message.encoding], 1)


def _color(message: Any) -> np.ndarray:
    if hasattr(message, "format"):
        return _to_rgb(*compressed.read_color(message))
    if message.encoding in _PLANAR:
        return _planar_to_rgb(message)
    if message.encoding not in _COLOR:
        raise DsrError(f"the encoding {message.encoding!r} is unknown")
    return _to_rgb(_view(message, *_COLOR[message.encoding][:2]), message.encoding)


def _rows(message: Any, count: int, step: int, used: int) -> np.ndarray:
    """The message's bytes as `count` rows of `step`, of which the pixels need `used`."""
    check_size("it", message.width, message.height)
    data = np.frombuffer(message.data, np.uint8)
    if step < used or data.size != count * step:
        raise DsrError(
            f"{data.size} bytes in rows of {message.step} do not make "
            f"{message.width}x{message.height} {message.encoding}"
        )
    return data.reshape(count, step)


def _view(message: Any, sample: str, channels: int) -> np.ndarray:
    dtype = np.dtype((">" if message.is_bigendian else "<") + sample)
    used = message.width * channels * dtype.itemsize
    pixels = _rows(message, message.height, message.step, used)[:, :used].view(dtype)
    pixels = np.require(pixels, sample, "A")
    return pixels if channels == 1 else pixels.reshape(message.height, message.width, channels)


def _to_rgb(pixels: np.ndarray, encoding: str) -> np.ndarray:
    conversion = _COLOR.get(encoding, _COLOR["mono8"])[2]
    if conversion is not None:
        pixels = cv2.cvtColor(pixels, conversion)
    if pixels.dtype == np.uint8:
        return pixels
    # Infrared uses a small part of its 16 bits, so grey is stretched.
    white = 65535 if pixels.ndim == 3 else max(np.percentile(pixels[::4, ::4], 99), 255)
    return cv2.convertScaleAbs(pixels, alpha=255 / white)


def _planar_to_rgb(message: Any) -> np.ndarray:
    height, width, depth = message.height, message.width, _PLANAR[message.encoding]
    # Publishers differ on whether `step` counts the chroma too.
    step = round(message.step / depth) if len(message.data) == height * message.step else None
    rows = _rows(message, int(height * depth), step or message.step, width)
    if message.encoding == "nv21":
        return cv2.cvtColor(rows[:, :width], cv2.COLOR_YUV2RGB_NV21)
    chroma = rows[height:].reshape(height, -1, 2)[:, :width]
    # OpenCV has no video-range 4:4:4, so each pixel goes in as a 4:2:2 pair.
    luma = rows[:height, :width]
    pairs = np.dstack([luma, chroma[..., 0], luma, chroma[..., 1]]).reshape(height, -1, 2)
    return cv2.cvtColor(pairs, cv2.COLOR_YUV2RGB_YUY2)[:, ::2]
