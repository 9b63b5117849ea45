"""ROS 1 bags, in format 2.0."""

import struct
from collections.abc import Iterator

import numpy as np

from dsr_ros.bags.connections import ros1_connection
from dsr_ros.bags.storage import (
    Bytes,
    Chunk,
    ChunkedStorage,
    ChunkIndex,
    FileBytes,
    Message,
    Part,
    span_in,
)
from dsr_ros.errors import DsrError

_MAGIC = b"#ROSBAG V2.0\n"
_MESSAGE, _BAG_HEADER, _INDEX, _CHUNK, _CHUNK_INFO, _CONNECTION = range(2, 8)
_SECOND = 1_000_000_000


class Ros1(ChunkedStorage):
    def _begin(self, file: FileBytes) -> int:
        if file[: len(_MAGIC)] != _MAGIC:
            raise DsrError("it does not start as a ROS 1 bag of format 2.0 does")
        header, padding = _record(file, len(_MAGIC))
        if header.get("encryptor"):
            raise DsrError("it is encrypted")
        summary = _number(header["index_pos"])  # 0 until the recorder closes the file
        if summary > len(file):
            raise DsrError("it is cut short")
        self.finished = summary > 0
        return padding.stop

    def _walk(self, source: Bytes, offset: int) -> Iterator[Part]:
        while offset < len(source):
            header, data = _record(source, offset)
            opcode, connection = _number(header["op"]), _number(header.get("conn", b""))
            if opcode == _MESSAGE:
                seconds, nanoseconds = struct.unpack("<2I", header["time"])
                yield Message(seconds * _SECOND + nanoseconds, connection, offset, data)
            elif opcode == _CHUNK and data.stop > data.start:  # an open chunk's size is 0
                compression = header["compression"].decode()
                yield Chunk(data, "" if compression == "none" else compression)
            elif opcode == _INDEX:
                rows = np.frombuffer(source[data], "<u4").reshape(-1, 3).astype(np.int64)
                yield ChunkIndex(connection, rows[:, 0] * _SECOND + rows[:, 1], rows[:, 2])
            elif opcode == _CHUNK_INFO:
                self.promised += int(np.frombuffer(source[data], "<u4")[1::2].sum())
            elif opcode == _CONNECTION and connection not in self.connections:
                fields = {key: value.decode() for key, value in _fields(source[data]).items()}
                self.connections[connection] = ros1_connection(header["topic"].decode(), fields)
            offset = data.stop


def _number(data: bytes | memoryview) -> int:
    return int.from_bytes(data, "little")


def _sized(source: Bytes, offset: int) -> slice:
    """The bytes that follow their own length."""
    length = span_in(source, offset, 4)
    return span_in(source, length.stop, _number(source[length]))


def _record(source: Bytes, offset: int) -> tuple[dict[str, bytes], slice]:
    """A record's header, and where its data lies."""
    header = _sized(source, offset)
    if header.start == header.stop:  # what a power cut leaves
        raise EOFError("it has zeros in place of a record")
    return _fields(source[header]), _sized(source, header.stop)


def _fields(data: memoryview) -> dict[str, bytes]:
    fields, offset = {}, 0
    while offset < len(data):
        span = _sized(data, offset)
        name, value = bytes(data[span]).split(b"=", 1)
        fields[name.decode()] = value
        offset = span.stop
    return fields
