"""Decompression, with limits on what a few bytes may turn into."""

import bz2
import sys
from pathlib import Path

import lz4.frame

from dsr_ros.errors import DsrError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_DECOMPRESSORS = {
    "zstd": zstd.ZstdDecompressor,
    "lz4": lz4.frame.LZ4FrameDecompressor,
    "bz2": bz2.BZ2Decompressor,
}
_MOST_RATIO = 1000  # camera images shrink by 2 to 20
_AT_ANY_RATIO = 64 << 20  # a simulator's blank image shrinks by far more
_MOST_IN_MEMORY = 256 << 20


class TooLargeError(DsrError):
    """Compressed data unpacks to more than any recording would."""

    def __init__(self, packed: int, limit: int) -> None:
        super().__init__(f"{packed} bytes of it unpack to over the limit of {limit >> 20} MiB")


def decompress(data: memoryview, method: str) -> memoryview:
    """One message or chunk."""
    if method not in _DECOMPRESSORS:
        raise DsrError(f"the compression {method!r} is unknown")
    limit = min(max(_AT_ANY_RATIO, _MOST_RATIO * len(data)), _MOST_IN_MEMORY)
    decompressor = _DECOMPRESSORS[method]()
    unpacked = decompressor.decompress(data, limit + 1)
    if len(unpacked) > limit:
        raise TooLargeError(len(data), limit)
    if not decompressor.eof:
        raise DsrError("compressed data is cut short")
    return memoryview(unpacked)


def decompress_file(source: Path, target: Path) -> None:
    packed = source.stat().st_size
    limit = max(_MOST_IN_MEMORY, _MOST_RATIO * packed)
    with zstd.open(source) as reader, target.open("wb") as writer:
        while piece := reader.read(1 << 20):
            if writer.tell() + len(piece) > limit:
                raise TooLargeError(packed, limit)
            writer.write(piece)
