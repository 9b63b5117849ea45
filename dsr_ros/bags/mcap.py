"""MCAP files of ROS 2."""

import io
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from rosbags.interfaces import Connection

from dsr_ros.bags.connections import ros2_connection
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

_MAGIC = b"\x89MCAP0\r\n"
_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _MESSAGE_INDEX = range(2, 8)
_STATISTICS = 11
_RECORD = struct.Struct("<BQ")  # opcode, size
_MESSAGE_START = struct.Struct("<H4xQ8x")  # channel, log time
_LONGEST_START = 128  # bytes of a header or chunk that hold all the fields we need


class _Fields(io.BytesIO):
    """The fields of a record, one after the other."""

    def numbers(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(f"<{layout}", self.read(struct.calcsize(f"<{layout}")))

    def sized(self) -> bytes:
        return self.read(*self.numbers("I"))

    def text(self) -> str:
        return self.sized().decode()


class Mcap(ChunkedStorage):
    def _begin(self, file: FileBytes) -> int:
        self._schemas: dict[int, tuple[str, str, str]] = {}  # type, encoding, definition
        self.finished = file[-len(_MAGIC) :] == _MAGIC
        start = _Fields(file[:_LONGEST_START])
        if start.read(len(_MAGIC)) != _MAGIC:
            raise DsrError("it does not start as an MCAP file does")
        start.read(_RECORD.size)
        if (profile := start.text()) != "ros2":
            raise DsrError(f"its MCAP profile is {profile!r}, not 'ros2'")
        return len(_MAGIC)

    def _walk(self, source: Bytes, offset: int) -> Iterator[Part]:
        while offset < len(source):
            opcode, size = _RECORD.unpack(source[span_in(source, offset, _RECORD.size)])
            body = span_in(source, offset + _RECORD.size, size)
            if opcode == 0:  # what a power cut leaves
                raise EOFError("it has zeros in place of a record")
            if opcode == _FOOTER:
                return
            if opcode == _MESSAGE:
                data = slice(body.start + _MESSAGE_START.size, body.stop)
                channel, time = _MESSAGE_START.unpack(source[body.start : data.start])
                yield Message(time, channel, offset, data)
            elif opcode == _CHUNK:
                fields = _Fields(source[body.start : body.start + _LONGEST_START])
                (crc,), compression = fields.numbers("24xI"), fields.text()
                (packed,) = fields.numbers("Q")
                yield Chunk(span_in(source, body.start + fields.tell(), packed), compression, crc)
            elif opcode == _MESSAGE_INDEX:
                fields = _Fields(source[body])
                (channel,) = fields.numbers("H")
                yield ChunkIndex(channel, *np.frombuffer(fields.sized(), "<i8").reshape(-1, 2).T)
            elif opcode in (_SCHEMA, _CHANNEL, _STATISTICS):
                self._note(opcode, _Fields(source[body]))
            offset = body.stop

    def _note(self, opcode: int, fields: _Fields) -> None:
        (number,) = fields.numbers("Q" if opcode == _STATISTICS else "H")
        if opcode == _STATISTICS:
            self.promised = number
        elif opcode == _SCHEMA:
            self._schemas[number] = fields.text(), fields.text(), fields.text()
        elif number not in self.connections:
            self.connections[number] = self._channel(fields)

    def _channel(self, fields: _Fields) -> Connection:
        kind, encoding, definition = self._schemas.get(fields.numbers("H")[0], ("", "", ""))
        topic, serialization, pairs = fields.text(), fields.text(), _Fields(fields.sized())
        notes = {}
        while pairs.tell() < len(pairs.getvalue()):
            key = pairs.text()
            notes[key] = pairs.text()
        return ros2_connection(
            topic=topic,
            kind=kind,
            serialization=serialization,
            qos=notes.get("offered_qos_profiles", ""),
            digest=notes.get("topic_type_hash", ""),
            encoding=encoding,
            definition=definition,
        )
