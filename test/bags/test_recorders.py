"""Bags in the states that recorders leave them in."""

import os
import shutil
import signal
import sqlite3
import struct
import tracemalloc
from contextlib import closing

import pytest
from bagmaker import DEPTH, OUTPUT, Take, dsr, edit_metadata, read
from hypothesis import given, settings
from hypothesis import strategies as st

from dsr_ros import DsrError
from dsr_ros.bags import Bag
from dsr_ros.bags.compression import zstd
from dsr_ros.bags.writer import Copy

ENDINGS = {"MCAP": ".mcap", "SQLITE3": ".db3"}
LARGE = (160, 200)  # so that a chunk holds two or three frames


def contents(path):
    with Bag(path) as bag:
        rows = [(c.topic, time, bytes(data)) for c, time, data in bag.records()]
        assert len(rows) == bag.count()
        return rows, " ".join(bag.warnings)


def split(folder, storage, parts=12):
    """A recording in numbered files, with the metadata of its first, and all that it holds."""
    folder.mkdir()
    whole = Take(parts)
    for number in range(parts):
        take, name = Take(), f"in_{number}"
        take.rows = whole.rows[5 * number + bool(number) : 5 * number + 6]
        part = take.write(folder.parent / name, storage)
        shutil.copy(part / f"{name}{ENDINGS[storage]}", folder)
    shutil.copy(folder.parent / "in_0/metadata.yaml", folder)
    return contents(whole.write(folder.parent / "whole"))[0]


@pytest.mark.parametrize("storage", ENDINGS)
def test_the_files_count_whatever_the_metadata_says(tmp_path, storage):
    folder = tmp_path / "in"
    expected = split(folder, storage)
    assert contents(folder) == (expected, "")
    edit_metadata(folder, lambda info: info.update(relative_file_paths=["renamed.db3"]))
    assert contents(folder)[0] == expected
    edit_metadata(folder, lambda info: info.update(message_count=99, topics_with_message_count=[]))
    rows, warnings = contents(folder)
    assert rows == expected and "lists 99 messages, but 61" in warnings and "renamed" in warnings
    text = (folder / "metadata.yaml").read_text()
    for stump in ("", text[:70], "[", "\0" * 50):
        (folder / "metadata.yaml").write_text(stump)
        assert contents(folder)[0] == expected
    (folder / "metadata.yaml").unlink()
    (folder / f"in_12{ENDINGS[storage]}").touch()
    assert contents(folder) == (expected, "")


def test_another_recording_in_the_folder_is_not_mixed_in(tmp_path):
    folder = Take().write(tmp_path / "in")
    expected, _ = contents(folder)
    shutil.copy(folder / "in.mcap", folder / "backup.mcap")
    rows, warnings = contents(folder)
    assert rows == expected and "backup.mcap is left out" in warnings
    (folder / "metadata.yaml").unlink()
    with pytest.raises(DsrError, match="several recordings"):
        Bag(folder)


@pytest.mark.parametrize("storage", ENDINGS)
@pytest.mark.parametrize("compression", ["FILE", "MESSAGE"])
def test_compressed_bags_and_their_lone_files(tmp_path, storage, compression):
    plain = Take().write(tmp_path / "in", storage)
    folder = Take().write(tmp_path / "packed/in", storage, compression)
    (file,) = folder.glob("in.*")
    assert contents(file) == contents(folder) == contents(plain)
    if compression == "FILE":  # as `ros2 bag play` leaves it
        shutil.copy(plain / file.stem, folder)
        assert contents(folder) == contents(plain)


@pytest.mark.parametrize("method", ["LZ4", "BZ2"])
def test_compressed_ros_1_bags(tmp_path, method):
    packed = Take(ros1=True).write(tmp_path / "packed.bag", compression=method)
    assert contents(packed) == contents(Take(ros1=True).write(tmp_path / "plain.bag"))


def test_odd_characters_in_a_path(tmp_path):
    folder = Take().write(tmp_path / "in", "SQLITE3").rename(tmp_path / "run #2 %20?é")
    assert dsr("bag", folder, tmp_path / "out #2 %41?") == 0
    with Bag(tmp_path / "out #2 %41?") as bag:
        assert (bag.storage, bag.count([OUTPUT])) == ("sqlite3", 4)


@pytest.mark.parametrize("target", ["out", "out.bag"])
def test_topics_without_a_leading_slash(tmp_path, target):
    take = Take(ros1=True)
    take.rename("^/", "")
    assert dsr("bag", take.write(tmp_path / "in.bag"), tmp_path / target) == 0
    assert len(read(tmp_path / target, OUTPUT)) == len(read(tmp_path / target, DEPTH)) == 4


@pytest.fixture(
    scope="module",
    params=[("MCAP", "NONE"), ("MCAP", "STORAGE"), ("SQLITE3", "NONE"), ("", "NONE"), ("", "LZ4")],
    ids="-".join,
)
def recorded(request, tmp_path_factory):
    """A lone file's name, its bytes while it was still open, and its messages."""
    storage, compression = request.param
    path = tmp_path_factory.mktemp("killed") / ("in" if storage else "in.bag")
    Take(12, not storage, LARGE).write(path, storage, compression)
    file = path / f"in{ENDINGS[storage]}" if storage else path
    whole = bytearray(file.read_bytes())
    if not storage:
        at = whole.index(b"index_pos=") + len(b"index_pos=")
        whole[at : at + 8] = bytes(8)
    return file.with_suffix(file.suffix + ".active" * (not storage)), whole, contents(file)[0]


@settings(max_examples=12)
@given(share=st.floats(0.6, 0.99))
def test_a_killed_recorder_leaves_its_messages_so_far(recorded, share):
    file, whole, expected = recorded
    file.write_bytes(whole[: int(share * len(whole))])
    rows, warnings = contents(file)
    assert rows == expected[: len(rows)] and "unfinished" in warnings
    assert len(rows) >= (share - 0.45) * len(expected)


def test_a_killed_sqlite_recorder_leaves_messages_in_its_log(tmp_path):
    source, left = Take().write(tmp_path / "in", "SQLITE3"), tmp_path / "left"
    expected, _ = contents(source)
    with closing(sqlite3.connect(source / "in.db3")) as database:
        rows = database.execute("SELECT * FROM messages WHERE id > 9").fetchall()
        database.executescript("DELETE FROM messages WHERE id > 9; PRAGMA journal_mode = WAL")
        database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)
        database.commit()
        shutil.copytree(source, left, ignore=shutil.ignore_patterns("*.yaml"))
    before = {file: file.read_bytes() for file in left.iterdir()}
    assert contents(left)[0] == expected
    assert before == {file: file.read_bytes() for file in left.iterdir()}


def test_mcap_without_chunks_or_indexes(tmp_path):
    """rosbag2's `fastwrite` preset, here with zeros at the end, as after a power cut."""
    file = Take().write(tmp_path / "in") / "in.mcap"
    expected, whole = contents(file)[0], file.read_bytes()
    chunk = 17 + struct.unpack_from("<Q", whole, 9)[0]
    (size,) = struct.unpack_from("<Q", whole, chunk + 41)
    file.write_bytes(whole[:chunk] + whole[chunk + 49 : chunk + 49 + size] + bytes(4096))
    assert contents(file)[0] == expected


@pytest.fixture(scope="module")
def bomb():
    packer = zstd.ZstdCompressor(1)
    return b"".join([*(packer.compress(bytes(1 << 24)) for _ in range(20)), packer.flush()])


@pytest.mark.parametrize("level", ["message", "chunk", "file"])
def test_a_small_bag_that_unpacks_to_a_huge_one_is_refused(tmp_path, monkeypatch, bomb, level):
    path = tmp_path / ("in.mcap.zstd" if level == "file" else "in")
    if level == "message":
        Take(1).write(path, "SQLITE3", mangle=lambda _: bomb)
    elif level == "chunk":
        monkeypatch.setattr(zstd, "compress", lambda _: bomb)
        Take(1).write(path, "MCAP", "STORAGE")
    else:
        path.write_bytes(bomb)
    tracemalloc.start()
    try:
        with pytest.raises(DsrError, match="over the limit"):
            contents(path)
        assert tracemalloc.get_traced_memory()[1] < 150 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM])
def test_a_signal_removes_the_draft(tmp_path, monkeypatch, number):
    source, keep = Take().write(tmp_path / "in"), Copy.keep

    def keep_until_signal(copy, record):
        keep(copy, record)
        if record.connection.topic == "/chatter":
            assert list(tmp_path.glob(".*.partial"))
            os.kill(os.getpid(), number)

    monkeypatch.setattr(Copy, "keep", keep_until_signal)
    before = signal.signal(number, signal.SIG_DFL)  # the tests may run under nohup
    try:
        with pytest.raises(SystemExit, match=str(128 + number)):
            dsr("bag", source, tmp_path / "out")
    finally:
        signal.signal(number, before)
    assert [path.name for path in tmp_path.iterdir()] == ["in"]
