"""The `compressed` and `compressedDepth` transports."""

import io
import struct
import warnings
from typing import Any

import cv2
import numpy as np
import PIL.Image

from dsr_ros.errors import DsrError
from dsr_ros.limits import check_size
from dsr_ros.messages import rvl

_QUANTISATION = struct.Struct("<4x2f")
_RVL_SIZE = struct.Struct("<2I")


def read_color(message: Any) -> tuple[np.ndarray, str]:
    """The pixels, and the encoding that says in which order their channels stand."""
    pixels = _read_file(memoryview(message.data))
    encoding, semicolon, codec = message.format.partition(";")
    if pixels.dtype not in (np.uint8, np.uint16):
        raise DsrError(f"its samples are {pixels.dtype}")
    if pixels.ndim == 2:
        mosaic = encoding.startswith("bayer_") and "compressed mono" not in codec
        return pixels, encoding if mosaic else "mono8"
    order = "rgb" if semicolon and "compressed bgr" not in codec else "bgr"
    return pixels, order + ("a8" if pixels.shape[2] == 4 else "8")


def read_depth(message: Any) -> np.ndarray:
    data = memoryview(message.data)
    encoding, _, codec = message.format.partition(";")
    if "jpeg" in message.format or "jpg" in message.format:
        raise DsrError(f"{message.format!r} has only 8 bits; use the compressedDepth topic")
    if "compressedDepth" not in codec and bytes(data[:4]) != bytes(4):
        return _deep(_read_file(data))  # a plain PNG or TIFF
    a, b = _unpack(_QUANTISATION, data)
    data = data[_QUANTISATION.size :]
    stored = _read_rvl(data) if "rvl" in codec else _deep(_read_file(data))
    if encoding != "32FC1":
        return stored
    if not (0 < a < np.inf and np.isfinite(b)):
        raise DsrError(f"its quantisation ({a}, {b}) is impossible")
    with np.errstate(all="ignore"):
        return np.where(stored > 0, np.float32(a) / (stored - np.float32(b)), np.float32("nan"))


def _deep(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim != 2 or pixels.dtype not in (np.uint16, np.float32):
        raise DsrError("it holds a picture, not 16-bit depth; use the compressedDepth topic")
    return pixels


def _unpack(layout: struct.Struct, data: memoryview) -> tuple[Any, ...]:
    if len(data) < layout.size:
        raise DsrError("its header is cut short")
    return layout.unpack_from(data)


def _read_rvl(data: memoryview) -> np.ndarray:
    width, height = _unpack(_RVL_SIZE, data)
    check_size("it", width, height)
    pixels = np.zeros(height * width, np.uint16)
    if not rvl.decode(np.frombuffer(data[_RVL_SIZE.size :], np.uint8), pixels):
        raise DsrError("its RVL data is cut short or damaged")
    return pixels.reshape(height, width)


def _read_file(data: memoryview) -> np.ndarray:
    """Pillow reads the size alone, which OpenCV cannot; OpenCV decodes faster."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            size = PIL.Image.open(io.BytesIO(data), formats=["JPEG", "PNG", "TIFF"]).size
    except PIL.Image.DecompressionBombError:
        raise DsrError("the size that it declares is far over the limit") from None
    except (OSError, ValueError):
        raise DsrError("it is not a JPEG, PNG or TIFF file") from None
    check_size("it", *size)
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise DsrError("its compressed data is cut short or damaged")
    return pixels
