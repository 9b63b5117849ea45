"""One way to read every kind of bag."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from rosbags.interfaces import Connection
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from dsr_ros.bags import folder
from dsr_ros.bags.compression import ZSTD_MAGIC, TooLargeError, decompress, decompress_file
from dsr_ros.bags.mcap import Mcap
from dsr_ros.bags.ros1 import Ros1
from dsr_ros.bags.sqlite import Sqlite
from dsr_ros.bags.storage import Storage
from dsr_ros.errors import DsrError

IMAGE = "sensor_msgs/msg/Image"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
TF_MESSAGE = "tf2_msgs/msg/TFMessage"
_STORAGES: dict[str | None, type[Storage]] = {"ros1": Ros1, "mcap": Mcap, "sqlite3": Sqlite}


class Record(NamedTuple):
    """A message as it is stored."""

    connection: Connection
    time: int  # when it was recorded, in nanoseconds
    data: memoryview


class DamagedMessageError(DsrError):
    """One message cannot be decoded, though the bag around it can be read."""


@cache
def standard_types(ros1: bool) -> Typestore:
    """The messages of cameras and TF, which are the same in all releases of one ROS."""
    types = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    for name in {TF_MESSAGE, "tf/msg/tfMessage"} - types.types.keys():
        types.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", name))
    return types


class Bag:
    """A ROS 2 bag (MCAP or SQLite) or a ROS 1 bag: compressed, split or unfinished.

    with Bag(path) as bag:
        for topic, time, message in bag.messages(["/tf_static"]):
            ...

    `warnings` says what a user should know about the state that it is in.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = path = Path(path)
        if not path.exists():
            raise DsrError(f"{path}: no such file or folder")
        if not folder.is_bag(path):
            raise DsrError(f"{path} is no bag: give a .mcap, .db3 or .bag file, or their folder")
        metadata = folder.read_metadata(path) if path.is_dir() else folder.Metadata()
        files = folder.files_in(path, metadata) if path.is_dir() else [path]
        if not files:
            raise DsrError(f"{path} has {folder.METADATA}, but no .mcap or .db3 file")
        self.storage = str(folder.storage_of(files[0]))
        self.ros1, self.custom_data = self.storage == "ros1", metadata.custom_data
        self.warnings: list[str] = []
        with ExitStack() as stack:
            self._files = self._open(files, metadata, stack)
            self.connections = self._join_connections(metadata)
            self._compare(metadata)
            self.close = stack.pop_all().close
        self.topics = {c.topic: c.msgtype for c in self.connections if c.msgcount}

    def __enter__(self) -> Bag:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def count(self, topics: Collection[str] | None = None) -> int:
        """How many messages these topics have; None is all of them."""
        return sum(c.msgcount for c in self.connections if topics is None or c.topic in topics)

    def records(
        self, topics: Collection[str] | None = None, at: int | None = None
    ) -> Iterator[Record]:
        """The stored messages of some topics, in order of time; or only those recorded `at`."""
        for file, storage in self._files.items():
            index, connections = storage.index, storage.connections
            if at is not None:
                index = index[slice(*np.searchsorted(index["time"], [at, at + 1]))]
            if topics is not None:
                chosen = [number for number, c in connections.items() if c.topic in topics]
                index = index[np.isin(index["connection"], chosen)]
            for entry in index:
                with self._reading(file):
                    data = storage.read(entry)
                    if not self.ros1 and data[:4] == ZSTD_MAGIC:  # CDR starts with a zero
                        data = decompress(data, "zstd")
                yield Record(connections[entry["connection"]], int(entry["time"]), data)

    def messages(
        self, topics: Collection[str], at: int | None = None
    ) -> Iterator[tuple[str, int, Any]]:
        """(topic, nanoseconds, message) for topics of standard types, in order of time."""
        for record in self.records(topics, at):
            yield record.connection.topic, record.time, self.decode(record)

    def topic_of(self, record: Record) -> str:
        return record.connection.topic

    def decode(self, record: Record) -> Any:
        """The message in a record. Its arrays are read-only views of the record's bytes."""
        types = standard_types(self.ros1)
        deserialize = types.deserialize_ros1 if self.ros1 else types.deserialize_cdr
        with self.decoding(record):
            return deserialize(self.payload(record), record.connection.msgtype)

    @contextmanager
    def decoding(self, record: Record) -> Iterator[None]:
        """Turn whatever goes wrong with a record's content into DamagedMessageError."""
        try:
            yield
        except Exception as error:  # generated code fails in whichever way the bytes lead it
            raise DamagedMessageError(
                f"{self.path}: a message on {record.connection.topic} is damaged, "
                f"or is no standard {record.connection.msgtype}"
            ) from error

    def payload(self, record: Record) -> memoryview:
        """A record's bytes, without the depth unit that the RealSense Viewer appends to images."""
        if self.ros1 and record.connection.msgtype == IMAGE:
            types = standard_types(True)
            image = types.get_msgdef(IMAGE)
            return record.data[: image.deserialize_ros1(record.data, 0, image.cls, types)[1]]
        return record.data

    def _open(
        self, files: list[Path], metadata: folder.Metadata, stack: ExitStack
    ) -> dict[Path, Storage]:
        """The files that are parts of one recording, in order of time."""
        parts: dict[Path, Storage] = {}
        for file in files:
            if len(files) > 1 and file.name not in metadata.files and not file.stat().st_size:
                continue  # the recorder was killed just after a split
            storage = self._open_file(file, stack)
            rival = next((p for p in parts if _rivals(p, parts[p], file, storage)), None)
            if rival is None or file.name in metadata.files:
                parts[file] = storage
            elif rival.name in metadata.files:
                self.warnings.append(f"{file} is left out: it is no part of this recording")
            else:
                raise DsrError(
                    f"{self.path} holds several recordings, such as {rival.name} and "
                    f"{file.name}; give one of the files"
                )
        return dict(sorted(parts.items(), key=lambda part: _span(part[1]).stop))

    def _open_file(self, file: Path, stack: ExitStack) -> Storage:
        with self._reading(file):
            storage = _STORAGES[folder.storage_of(file)]
            if file.suffix != folder.PACKED:
                return storage(file, stack)
            with TemporaryDirectory() as scratch:  # an open file outlives its name
                decompress_file(file, Path(scratch, file.stem))
                return storage(Path(scratch, file.stem), stack)

    def _join_connections(self, metadata: folder.Metadata) -> list[Connection]:
        """Number the connections of all files, and count their messages."""
        joined: list[Connection] = []
        for storage in self._files.values():
            numbers, counts = np.unique(storage.index["connection"], return_counts=True)
            count = dict(zip(numbers.tolist(), counts.tolist(), strict=True))
            for number, connection in storage.connections.items():
                storage.connections[number] = connection._replace(
                    id=len(joined),
                    msgcount=count.get(number, 0),
                    digest=connection.digest or metadata.digests.get(connection.topic, ""),
                )
                joined.append(storage.connections[number])
        return joined

    def _compare(self, metadata: folder.Metadata) -> None:
        """A file that metadata.yaml lists was finished once, so its end has been lost since."""
        found, names = self.count(), {name for f in self._files for name in (f.name, f.stem)}
        shortfall = f"{folder.METADATA} lists {metadata.count} messages, but {found} could be read"
        for file, storage in self._files.items():
            if storage.finished:
                continue
            if file.name in metadata.files and found < metadata.count:
                raise DsrError(f"{self.path} is damaged: {file.name} is cut short; {shortfall}")
            self.warnings.append(
                f"{file} is unfinished; its {len(storage.index)} messages are read"
            )
        if absent := [name for name in metadata.files if name not in names]:
            self.warnings.append(f"{self.path} lacks {', '.join(absent)}, listed in its metadata")
        if found < metadata.count:
            self.warnings.append(f"{self.path}: {shortfall}")

    @contextmanager
    def _reading(self, file: Path) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # SQLite, zstd, lz4, YAML and struct each have their own
            cause = " ".join(str(error).split()) or type(error).__name__
            refused = isinstance(error, TooLargeError) or getattr(error, "errno", None)
            state = "cannot be read" if refused else "is damaged"
            where = "" if file == self.path else f"{file.name}: "
            raise DsrError(f"{self.path} {state}: {where}{cause}") from error


def _span(storage: Storage) -> range:
    times = storage.index["time"]
    return range(times[0], times[-1]) if len(times) else range(0)


def _rivals(first: Path, one: Storage, second: Path, other: Storage) -> bool:
    """Whether two files cannot be parts of one recording."""
    if folder.recording_of(first) == folder.recording_of(second):
        return False
    a, b = _span(one), _span(other)
    return type(one) is not type(other) or max(a.start, b.start) < min(a.stop, b.stop)
