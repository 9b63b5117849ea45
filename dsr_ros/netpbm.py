"""PGM, PPM and PFM files.

Pillow stretches values to the file's maximum, which changes depth, and takes the second byte of a
CRLF for the first of the pixels.
"""

import re
from pathlib import Path

import numpy as np

from dsr_ros.errors import DsrError
from dsr_ros.limits import check_size

CHANNELS = {b"P2": 1, b"P3": 3, b"P5": 1, b"P6": 3, b"Pf": 1}  # by a file's first two bytes
_AS_TEXT = (b"P2", b"P3")
_GAP = rb"(?:\s|#[^\r\n]*[\r\n])+"
_HEADER = re.compile(rb"(P.)%s(\d+)%s(\d+)%s([-+.\w]+)" % (_GAP, _GAP, _GAP))
_LINE_END = re.compile(rb"[ \t]*\r?\n|\s")
_SLACK = 1 << 12  # bytes, for the header and for anything after the pixels
_LONGEST_NUMBER = 8  # bytes, with its separator


def read_netpbm(path: str | Path) -> tuple[np.ndarray, float]:
    """HxW or HxWx3 values as they are stored, and the largest that the file allows."""
    with Path(path).open("rb") as file:
        if not (header := _HEADER.match(file.read(_SLACK))):
            raise DsrError("its header is damaged")
        kind, width, height, last = header[1], int(header[2]), int(header[3]), float(header[4])
        check_size("the image", width, height)
        if not (0 < abs(last) < np.inf if kind == b"Pf" else 0 < last < 1 << 16):
            raise DsrError(f"its header cannot end in {last:g}")
        count = height * width * CHANNELS[kind]
        file.seek(header.end())
        body = file.read(count * _LONGEST_NUMBER + _SLACK)
    if kind == b"Pf":  # the sign of its scale is the byte order, and its rows run upwards
        values = _binary(body, np.dtype("<f4" if last < 0 else ">f4"), count)
        return np.array(values.reshape(height, width)[::-1], np.float32), np.inf
    dtype = np.dtype("u1" if last < 256 else "u2")
    if kind in _AS_TEXT:
        values = np.array(body.split()[:count], np.int64)
    else:
        values = _binary(body, dtype.newbyteorder(">"), count)
    if values.size < count or not 0 <= values.min() <= values.max() <= np.iinfo(dtype).max:
        raise DsrError("its values are cut short or out of range")
    shape = (height, width) if CHANNELS[kind] == 1 else (height, width, 3)
    return values.astype(dtype).reshape(shape), last


def _binary(body: bytes, dtype: np.dtype, count: int) -> np.ndarray:
    """The pixels, whose first bytes may look like the white space that ends the header."""
    size, line_end = count * dtype.itemsize, _LINE_END.match(body)
    spare = len(body) - size
    if not line_end or spare < 1:
        raise DsrError("it is cut short")
    start = min(line_end.end(), spare)
    ends_with_pixels = body[:spare].isspace() and not body[start + size :].isspace()
    return np.frombuffer(body, dtype, count, spare if ends_with_pixels else start)
