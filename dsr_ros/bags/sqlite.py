"""SQLite files of ROS 2, in every version of their schema."""

from __future__ import annotations

import shutil
import sqlite3
import struct
from array import array
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from rosbags.rosbag2.storage_sqlite3 import Sqlite3Writer

from dsr_ros.bags.connections import ros2_connection
from dsr_ros.bags.storage import FIELDS, NO_CHUNK, Storage

_HEADER = struct.Struct(">16xH10xI")  # the size of a page, and their number
# Large pages, and no wait for the disk: a draft that fails is thrown away whole.
_FOR_IMAGES = "PRAGMA synchronous = OFF; PRAGMA page_size = 65536;"
_LOGS = ("-wal", "-journal")


class Sqlite(Storage):
    def read(self, entry: np.void) -> memoryview:
        return self._data(int(entry["offset"]))

    def _open(self, path: Path, stack: ExitStack) -> array[int]:
        logs = [Path(f"{path}{ending}") for ending in _LOGS]
        if logs := [log for log in logs if log.exists() and log.stat().st_size]:
            # A killed recorder's last writes are in its log, and applying that changes the files.
            with TemporaryDirectory() as scratch:  # an open file outlives its name
                copy, *_ = [Path(shutil.copyfile(f, Path(scratch, f.name))) for f in (path, *logs)]
                with closing(sqlite3.connect(copy)) as database:
                    database.execute("PRAGMA journal_mode = DELETE")
                entries = self._open(copy, stack)
            self.finished = False
            return entries
        address = f"{path.resolve().as_uri()}?immutable=1"
        self._database = sqlite3.connect(address, uri=True, check_same_thread=False)
        stack.enter_context(closing(self._database))
        cut = _is_cut(path)
        self.finished = not cut
        self._database.execute(f"PRAGMA writable_schema = {cut}")  # also waives the check of size
        self._read_topics()
        entries = array("q")
        with suppress(*[sqlite3.DatabaseError] * cut):
            query = f"SELECT timestamp, topic_id, {NO_CHUNK}, id FROM messages ORDER BY id"
            for row in self._database.execute(query):
                entries.extend(row)
        while cut and entries and not self._is_whole(entries[-1]):
            del entries[-len(FIELDS) :]
        return entries

    def _read_topics(self) -> None:
        tables = {table["name"] for table in self._rows("sqlite_master")}
        defined = self._rows("message_definitions") if "message_definitions" in tables else []
        definitions = {row["topic_type"]: row for row in defined}
        for topic in self._rows("topics"):
            definition = definitions.get(topic["type"], {})
            self.connections[topic["id"]] = ros2_connection(
                topic=topic["name"],
                kind=topic["type"],
                serialization=topic["serialization_format"],
                qos=topic.get("offered_qos_profiles", ""),
                digest=topic.get("type_description_hash", ""),
                encoding=definition.get("encoding", ""),
                definition=definition.get("encoded_message_definition", ""),
            )

    def _rows(self, table: str) -> list[dict[str, Any]]:
        cursor = self._database.execute(f"SELECT * FROM {table}")
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor]

    def _data(self, row: int) -> memoryview:
        ((data,),) = self._database.execute("SELECT data FROM messages WHERE id = ?", [row])
        return memoryview(data)

    def _is_whole(self, row: int) -> bool:
        try:
            self._data(row)
        except sqlite3.DatabaseError:
            return False
        return True


class SqliteWriter(Sqlite3Writer):
    """Unlike rosbags' own, it takes a path with ?, # or % in it."""

    def __init__(self, path: Path, compression: object) -> None:
        self.path = path / f"{path.name}.db3"
        self.conn = sqlite3.connect(self.path, check_same_thread=False)
        self.cursor = self.conn.executescript(_FOR_IMAGES + self.SQLITE_SCHEMA)


def _is_cut(path: Path) -> bool:
    """Whether the file is not as long as its header says, as it is in the middle of a commit."""
    with path.open("rb") as file:
        page_size, pages = _HEADER.unpack(file.read(_HEADER.size))
    return path.stat().st_size != pages * (1 << 16 if page_size == 1 else page_size)
