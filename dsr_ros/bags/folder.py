"""Which files make up a bag. They are the evidence; metadata.yaml is a hint, and often stale."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from dsr_ros.errors import DsrError
from dsr_ros.files import read_text
from dsr_ros.settings.files import TextLoader

METADATA = "metadata.yaml"
SUFFIXES = {".bag": "ros1", ".mcap": "mcap", ".db3": "sqlite3"}
PACKED = ".zstd"
_NAME = re.compile(r"(?P<recording>.+?)(_\d{1,4})?(?P<suffix>\.bag|\.mcap|\.db3)(\.zstd|\.active)?")


@dataclass
class Metadata:
    """As much of metadata.yaml as makes sense."""

    files: list[str] = field(default_factory=list)
    count: int = 0
    digests: dict[str, str] = field(default_factory=dict)  # by topic
    custom_data: dict[str, str] = field(default_factory=dict)


def read_metadata(folder: Path) -> Metadata:
    metadata, info = Metadata(), {}
    senseless = suppress(
        AttributeError, DsrError, KeyError, RecursionError, TypeError, ValueError, yaml.YAMLError
    )
    with senseless:
        info = yaml.load(read_text(folder / METADATA), TextLoader)["rosbag2_bagfile_information"]
    with senseless:
        metadata.files = [Path(name).name for name in info["relative_file_paths"]]
    with senseless:
        metadata.count = int(info["message_count"])
    with senseless:
        topics = [entry["topic_metadata"] for entry in info["topics_with_message_count"]]
        metadata.digests = {topic["name"]: str(topic["type_description_hash"]) for topic in topics}
    with senseless:
        metadata.custom_data = {key: str(value) for key, value in info["custom_data"].items()}
    return metadata


def storage_of(file: Path) -> str | None:
    """ros1, mcap or sqlite3, if the name is that of a bag's file."""
    match = _NAME.fullmatch(file.name)
    return SUFFIXES[match["suffix"]] if match else None


def recording_of(file: Path) -> str:
    """What the names of a split recording's files have in common."""
    return _NAME.sub(r"\g<recording>\g<suffix>", file.name)


def is_bag(path: Path) -> bool:
    """Whether `path` looks like a bag: a .mcap, .db3 or .bag file, or a folder of them."""
    if not path.is_dir():
        return storage_of(path) is not None
    entries = list(path.iterdir())
    loose = any(map(storage_of, entries)) and not any(map(Path.is_dir, entries))
    return loose or path / METADATA in entries


def files_in(folder: Path, metadata: Metadata) -> list[Path]:
    """The folder's bag files, those that `metadata` lists first.

    Recording and playing both leave a compressed file's plain twin, of which only one counts.
    """
    files = [file for file in folder.iterdir() if storage_of(file) and file.name[0] != "."]
    twins: dict[str, Path] = {}
    for file in sorted(files, key=lambda file: (file.name not in metadata.files, file.name)):
        twins.setdefault(file.name.removesuffix(PACKED), file)
    return list(twins.values())
