"""Writing a copy of a bag, with topics added."""

import io
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any, Final, cast

from rosbags import rosbag1, rosbag2
from rosbags.convert.converter import create_connections_converters
from rosbags.highlevel import AnyReader
from rosbags.interfaces import (
    Connection,
    ConnectionExtRosbag1,
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore

from dsr_ros.bags.folder import METADATA, SUFFIXES, storage_of
from dsr_ros.bags.reader import CAMERA_INFO, Bag, Record, standard_types
from dsr_ros.bags.sqlite import SqliteWriter
from dsr_ros.errors import DsrError

_METADATA_VERSION: Final = 8  # keeps QoS as text, which is how Humble reads it
_UNSET = QosTime(0, 0)
_RELIABLE = Qos(
    history=QosHistory.KEEP_LAST,
    depth=10,
    reliability=QosReliability.RELIABLE,
    durability=QosDurability.VOLATILE,
    deadline=_UNSET,
    lifespan=_UNSET,
    liveliness=QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=_UNSET,
    avoid_ros_namespace_conventions=False,
)


class _NoHash(str):
    """An empty type hash, as in Humble's bags, in the form that rosbags' writer lets through."""

    def __bool__(self) -> bool:
        return True


class Copy:
    """An open bag that takes the records of `bag`, and new messages, from any thread."""

    def __init__(self, bag: Bag, writer: rosbag1.Writer | rosbag2.Writer) -> None:
        self._bag, self._writer = bag, writer
        self._lock = threading.Lock()
        self._ros1 = isinstance(writer, rosbag1.Writer)
        self._types = standard_types(self._ros1)
        self._added: dict[str, Connection] = {}
        self._converters: dict[str, Callable[[memoryview], memoryview]] = {}
        if bag.ros1 == self._ros1:
            self._twins = {c.id: self._twin(c) for c in bag.connections}
            return
        recorded = get_typestore(Stores.EMPTY)
        for definition, kind in {(c.msgdef.data, c.msgtype) for c in bag.connections}:
            recorded.register(get_types_from_msg(definition, kind))
        reader = cast(AnyReader, SimpleNamespace(typestore=recorded, is2=False))
        with redirect_stdout(io.StringIO()):
            twins, converters = create_connections_converters(
                bag.connections, get_typestore(Stores.ROS2_HUMBLE), reader, writer
            )
        self._twins = {number: twin for (number, _), twin in twins.items()}
        self._converters.update(converters)

    def keep(self, record: Record) -> None:
        """Write one of the original's records."""
        connection, _, data = record
        if convert := self._converters.get(connection.msgtype):
            try:
                data = convert(self._bag.payload(record))
            except Exception as error:  # as in Bag.decode
                raise DsrError(
                    f"{self._bag.path}: a message on {connection.topic} is damaged, so it has "
                    "no ROS 2 form; write a .bag file to keep it as it is"
                ) from error
        with self._lock:
            self._writer.write(self._twins[connection.id], record.time, data)

    def add(
        self, topic: str, time: int, kind: str, stamp: Any, frame_id: str, fields: dict[str, Any]
    ) -> None:
        """Write a new message that has a header, from its other fields as ROS 2 spells them."""
        types = self._types.types
        header = types["std_msgs/msg/Header"](*[0] * self._ros1, stamp, frame_id)  # ROS 1 has seq
        if kind == CAMERA_INFO:
            fields = {k.upper() if self._ros1 and len(k) == 1 else k: v for k, v in fields.items()}
            fields["roi"] = types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
        if "fields" in fields:
            point_field = types["sensor_msgs/msg/PointField"]
            fields = {**fields, "fields": [point_field(**each) for each in fields["fields"]]}
        serialize = self._types.serialize_ros1 if self._ros1 else self._types.serialize_cdr
        data = serialize(types[kind](header, **fields), kind)
        with self._lock:
            if topic not in self._added:
                qos: dict[str, Any] = {} if self._ros1 else {"offered_qos_profiles": [_RELIABLE]}
                self._added[topic] = self._writer.add_connection(
                    topic, kind, typestore=self._types, **qos
                )
            self._writer.write(self._added[topic], time, data)

    def _twin(self, original: Connection) -> Connection:
        writer, (_, topic, kind, definition, digest, _, ext, _) = self._writer, original
        for twin in writer.connections:  # publishers that cannot be told apart share one
            if (twin.topic, twin.msgtype, twin.ext) == (topic, kind, ext):
                return twin
        text = definition.data
        if isinstance(ext, ConnectionExtRosbag1):
            assert isinstance(writer, rosbag1.Writer)
            return writer.add_connection(topic, kind, msgdef=text, md5sum=digest, **ext._asdict())
        assert isinstance(writer, rosbag2.Writer)
        if not text and not digest and kind in self._types.types:  # Humble records neither
            text, _ = self._types.generate_msgdef(kind, ros_version=2)
        twin = writer.add_connection(
            topic, kind, msgdef=text, rihs01=digest or _NoHash(), **ext._asdict()
        )
        writer.connections[-1] = twin._replace(digest=digest)
        return writer.connections[-1]


@contextmanager
def copying(
    bag: Bag, path: Path, storage: str | None = None, compress: bool = False, force: bool = False
) -> Iterator[Copy]:
    """A copy under way, which gets the name `path` only if the block ends well.

    A name that ends in .mcap, .db3 or .bag makes one file; any other makes a ROS 2 folder.
    """
    path = path.resolve()
    storage = _storage(bag, path, storage)
    _check_target(bag, path, force)
    if storage == "sqlite3" and compress:
        raise DsrError("SQLite output does not take compression; add --storage mcap")
    with TemporaryDirectory(".partial", ".dsr-", path.parent) as folder:
        draft = Path(folder, "new", path.name)
        draft.parent.mkdir()
        try:
            with _writer(bag, draft, storage, compress) as writer:
                yield Copy(bag, writer)
        except (TypesysError, rosbag1.WriterError, rosbag2.WriterError, sqlite3.Error) as error:
            raise DsrError(f"cannot write {path}: {error}") from error
        if path.suffix in SUFFIXES and draft.is_dir():
            draft = draft / (draft.name + path.suffix)
        _check_target(bag, path, force)
        if path.exists():  # the old bag goes only once the new one is on the disk
            for file in draft.iterdir() if draft.is_dir() else [draft]:
                with file.open("rb") as written:
                    os.fsync(written.fileno())
            if path.is_dir() or draft.is_dir():
                path.rename(Path(folder, "old"))
        draft.replace(path)


def _storage(bag: Bag, path: Path, wanted: str | None) -> str:
    named = SUFFIXES.get(path.suffix)
    if named and wanted and named != wanted:
        raise DsrError(f"{path} names {named} storage, not {wanted}")
    if named == "ros1" and not bag.ros1:
        raise DsrError(f"{path} names a ROS 1 bag, which would lose the QoS of {bag.path}")
    return named or wanted or ("mcap" if bag.ros1 else bag.storage)


def _check_target(bag: Bag, path: Path, force: bool) -> None:
    original = bag.path.resolve()
    if path.is_relative_to(original) or original.is_relative_to(path):
        raise DsrError(f"the output {path} overlaps the input {bag.path}; choose another name")
    if not path.parent.is_dir():
        raise DsrError(f"cannot write {path}: there is no folder {path.parent}")
    if not path.exists():
        return
    if not force:
        raise DsrError(f"{path} exists; add --force to replace it")
    parts = [file for file in path.iterdir() if file.name != METADATA] if path.is_dir() else [path]
    described = path.is_file() or (path / METADATA).is_file()
    if not (described and all(file.is_file() and storage_of(file) for file in parts)):
        raise DsrError(f"{path} is not just a bag, so --force does not replace it")


def _writer(bag: Bag, path: Path, storage: str, compress: bool) -> rosbag1.Writer | rosbag2.Writer:
    if storage == "ros1":
        old = rosbag1.Writer(path)
        if compress:
            old.set_compression(old.CompressionFormat.LZ4)
        return old
    plugin = rosbag2.StoragePlugin[storage.upper()]
    writer = rosbag2.Writer(path, version=_METADATA_VERSION, storage_plugin=plugin)
    writer.STORAGE_PLUGINS = {**writer.STORAGE_PLUGINS, rosbag2.StoragePlugin.SQLITE3: SqliteWriter}
    if compress:
        writer.set_compression(rosbag2.CompressionMode.STORAGE, rosbag2.CompressionFormat.ZSTD)
    writer.custom_data.update(bag.custom_data)
    return writer
