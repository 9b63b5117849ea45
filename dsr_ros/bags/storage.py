"""What the three kinds of bag file have in common: connections, and an index of messages.

The rosbags library has readers too. They refuse a file whose recorder was killed, and put no
limit on decompression.
"""

from __future__ import annotations

import os
import zlib
from abc import ABC, abstractmethod
from array import array
from collections.abc import Iterator
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from rosbags.interfaces import Connection

from dsr_ros.bags.compression import decompress
from dsr_ros.errors import DsrError

FIELDS = "time", "connection", "chunk", "offset"  # of a message's entry in the index
NO_CHUNK = -1
_CACHED_CHUNKS = 4
_SMALL_MESSAGE = 1 << 16  # bytes


class Storage(ABC):
    """One open file. Whatever has to be closed with it goes on `stack`."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.connections: dict[int, Connection] = {}
        self.finished = True  # whether its recorder closed it
        entries = np.frombuffer(self._open(path, stack), [(name, "i8") for name in FIELDS])
        self.index = entries[np.argsort(entries["time"], kind="stable")]
        if not np.isin(self.index["connection"], list(self.connections)).all():
            raise DsrError("it has messages that belong to no topic")

    @abstractmethod
    def _open(self, path: Path, stack: ExitStack) -> array[int]:
        """Set `connections` and `finished`, and return each message's FIELDS."""

    @abstractmethod
    def read(self, entry: np.void) -> memoryview:
        """The bytes of a message in `index`."""


class Chunk(NamedTuple):
    """Records that are stored, and perhaps compressed, together."""

    span: slice
    compression: str = ""
    crc: int = 0


class ChunkIndex(NamedTuple):
    """Where one connection's messages lie in the chunk before."""

    connection: int
    times: np.ndarray
    offsets: np.ndarray


class Message(NamedTuple):
    time: int
    connection: int
    offset: int  # of its record
    span: slice  # of its data


class FileBytes:
    """A file that is sliced like a memoryview. It has no position for threads or forks to share."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._size = file, os.fstat(file.fileno()).st_size

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, span: slice) -> memoryview:
        start, stop, _ = span.indices(self._size)
        return memoryview(os.pread(self._file.fileno(), max(stop - start, 0), start))


Bytes = FileBytes | memoryview
Part = Chunk | ChunkIndex | Message


def span_in(source: Bytes, start: int, size: int) -> slice:
    """`size` bytes from `start`, which `source` must have."""
    if start + size > len(source):
        raise EOFError("a record is cut short")
    return slice(start, start + size)


class ChunkedStorage(Storage):
    """A row of records, walked from its start, since only a finished file has a summary."""

    @abstractmethod
    def _begin(self, file: FileBytes) -> int:
        """Check the file's header, set `finished`, and return where the records start."""

    @abstractmethod
    def _walk(self, source: Bytes, offset: int) -> Iterator[Part]:
        """The records from `offset` on. Notes `connections` and `promised` on the way."""

    def read(self, entry: np.void) -> memoryview:
        time, connection, chunk, offset = entry.item()
        source = self._file if chunk == NO_CHUNK else self._unpacked(chunk)
        message = next(self._messages(source, offset), None)
        if message is None or (message.time, message.connection) != (time, connection):
            raise DsrError("a message is not where the index has it")
        data = source[message.span]
        # A view keeps its whole chunk in memory, which is worth it only for an image.
        return memoryview(bytes(data)) if len(data) < _SMALL_MESSAGE else data

    def _open(self, path: Path, stack: ExitStack) -> array[int]:
        self.promised = 0  # messages, according to the summary
        self._file = FileBytes(stack.enter_context(path.open("rb")))
        self._chunks: list[Chunk] = []
        self._unpacked = lru_cache(_CACHED_CHUNKS)(self._unpack)
        stack.callback(self._unpacked.cache_clear)
        entries = array("q")
        indexes: list[ChunkIndex] = []
        for part in self._whole_records():
            if isinstance(part, ChunkIndex):
                indexes.append(part)
            elif isinstance(part, Message):
                entries.extend((part.time, part.connection, NO_CHUNK, part.offset))
            else:
                self._enter_last_chunk(indexes, entries)
                self._chunks.append(part)
                indexes = []
        self._enter_last_chunk(indexes if self.finished else [], entries)
        if (found := len(entries) // len(FIELDS)) < self.promised:
            raise DsrError(f"its index lists {self.promised} messages, but {found} could be read")
        return entries

    def _whole_records(self) -> Iterator[Part]:
        start = self._begin(self._file)
        try:
            yield from self._walk(self._file, start)
        except EOFError:
            if self.finished:
                raise

    def _enter_last_chunk(self, indexes: list[ChunkIndex], entries: array[int]) -> None:
        """A chunk is unpacked only if it has no index, or defines a connection."""
        if (chunk := len(self._chunks) - 1) == NO_CHUNK:
            return
        if indexes and all(index.connection in self.connections for index in indexes):
            for connection, times, offsets in indexes:
                for time, offset in zip(times.tolist(), offsets.tolist(), strict=True):
                    entries.extend((time, connection, chunk, offset))
        else:
            for message in self._messages(self._unpacked(chunk), 0):
                entries.extend((message.time, message.connection, chunk, message.offset))

    def _messages(self, source: Bytes, offset: int) -> Iterator[Message]:
        return (part for part in self._walk(source, offset) if isinstance(part, Message))

    def _unpack(self, number: int) -> memoryview:
        span, compression, crc = self._chunks[number]
        data = decompress(self._file[span], compression) if compression else self._file[span]
        if crc and zlib.crc32(data) != crc:
            raise DsrError("a chunk fails its checksum")
        return data
