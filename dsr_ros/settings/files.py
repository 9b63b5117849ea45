"""ROS parameter files, read the same way with and without ROS."""

from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import yaml

from dsr_ros.errors import DsrError
from dsr_ros.settings.parameters import TRUTH, Settings

NODE = "/depth_upsampler"
SIM_TIME = "use_sim_time"
_SECTION = "ros__parameters"
_MAX_BYTES = 1 << 20


class TextLoader(yaml.BaseLoader):
    """Leaves every value as text, for Settings to judge, and refuses aliases and repeated keys."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise DsrError("it uses a YAML alias, which ROS does not support either")
        return super().compose_node(parent, index)

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        for key, count in Counter(key.value for key, _ in node.value).items():
            if count > 1:
                raise DsrError(f"{key} is given {count} times")
        return mapping


def read_settings(path: str | Path) -> Settings:
    values = read_parameters(path)
    values.pop(SIM_TIME, None)
    return Settings(**values)


def read_parameters(path: str | Path, node: str = NODE) -> dict[str, Any]:
    """The checked values that a file gives `node`, as text. A flat mapping will do too."""
    try:
        with Path(path).expanduser().open("rb") as file:
            text = file.read(_MAX_BYTES + 1)
        if len(text) > _MAX_BYTES:
            raise DsrError(f"it is over the limit of {_MAX_BYTES} bytes")
        values = _values(yaml.load(text, TextLoader), node)
        sim_time = TRUTH.get(str(values.pop(SIM_TIME, False)).lower())
        if sim_time is None:
            raise DsrError(f"{SIM_TIME} takes true or false")
        Settings().updated(values)
    except (DsrError, OSError, RecursionError, yaml.YAMLError) as error:
        raise DsrError(f"{path}: {' '.join(str(error).split())}") from None
    return {**values, SIM_TIME: True} if sim_time else values


def _values(document: Any, node: str) -> dict[str, Any]:
    if not isinstance(document, dict):
        raise DsrError("it does not hold lines of the form `name: value`")
    sections = dict(_sections(document, []))
    if not sections:
        return document
    ours = [name for name in sections if _addresses(name, node)]
    if not ours:
        raise DsrError(f"it has parameters for {', '.join(sections)}, but none for {node}")
    ours.sort(key=lambda name: "*" not in name)  # the node's own name beats a wildcard
    return {key: value for name in ours for key, value in sections[name].items()}


def _sections(mapping: dict[str, Any], path: list[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    for key, value in mapping.items():
        if key == _SECTION and isinstance(value or {}, dict):
            yield "/".join(path) or "/**", value or {}
        elif isinstance(value, dict):
            yield from _sections(value, [*path, key])
        elif path or any(isinstance(other, dict) for other in mapping.values()):
            raise DsrError(f"{key} stands outside a {_SECTION} section; check its indentation")


def _addresses(section: str, node: str) -> bool:
    """A bare node name holds in every namespace, so that `namespace:=` cannot silence a file."""
    pattern = "/" + section.replace("//", "/").strip("/")
    bare = pattern.replace("/**/", "/")
    return fnmatchcase(node, pattern) or bare in (node, node[node.rindex("/") :])
