"""A camera pair's calibration, from a JSON or YAML file."""

from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import yaml

from dsr_ros.errors import DsrError
from dsr_ros.files import read_text, reading
from dsr_ros.geometry import Camera, Rig
from dsr_ros.messages import read_camera
from dsr_ros.settings.files import TextLoader

_MOST_CHARACTERS = 1 << 16
_WIDEST_BASELINE = 2.0  # metres
_ROI = ("x_offset", "y_offset", "width", "height")
_CAMERA = ("distortion_model", "d", "binning_x", "binning_y", "roi", "header", "r", "p")


def read_rig(path: str | Path) -> Rig:
    """The rig in a file with the sections `depth`, `color` and `depth_to_color`.

    Each camera has the fields of a CameraInfo. `depth_to_color` has a row-major `rotation` and a
    `translation` in metres. A name that is not known is refused, since it may be a misspelt one.
    """
    text = read_text(path)
    with reading(path):
        if len(text) > _MOST_CHARACTERS:
            raise DsrError(f"over the limit of {_MOST_CHARACTERS} characters for a calibration")
        try:
            document = yaml.load(text.expandtabs(), TextLoader)  # JSON allows tabs, YAML does not
        except (yaml.YAMLError, RecursionError) as error:
            raise DsrError(" ".join(str(error).split())) from error
        top = _section(document, "the file", ("depth", "color", "depth_to_color"))
        pose = _section(top["depth_to_color"], "depth_to_color", ("rotation", "translation"))
        translation = _numbers(pose["translation"], "translation", 3)
        if np.abs(translation).max() > _WIDEST_BASELINE:
            raise DsrError(f"translation {translation} is over {_WIDEST_BASELINE} m; give metres")
        rotation = _numbers(pose["rotation"], "rotation", 9)
        return Rig(_camera(top, "depth"), _camera(top, "color"), rotation, translation)


def _camera(top: dict[str, Any], name: str) -> Camera:
    given = _section(top[name], name, ("width", "height", "k"), _CAMERA)
    roi = _section(given.get("roi", {}), f"{name}'s roi", (), (*_ROI, "do_rectify"))
    try:
        k = _numbers(given["k"], "k", 9)
        if (k[3], *k[6:]) != (0, 0, 0, 1) and any(k):
            raise DsrError(f"k is [fx, 0, cx, 0, fy, cy, 0, 0, 1], row by row, not {list(k)}")
        if not isinstance(model := given.get("distortion_model", ""), str):
            raise DsrError("distortion_model must be a name")
        info = SimpleNamespace(
            k=k,
            p=[0] * 12,
            d=_numbers(given.get("d", []), "d"),
            distortion_model=model,
            roi=SimpleNamespace(**{key: _count(roi, key) for key in _ROI}),
            **{key: _count(given, key) for key in ("width", "height", "binning_x", "binning_y")},
        )
        return read_camera(info)
    except DsrError as error:
        raise DsrError(f"{name}: {error}") from error


def _section(
    value: Any, name: str, needed: tuple[str, ...], allowed: tuple[str, ...] = ()
) -> dict[str, Any]:
    """A mapping's entries by lower-case name, since ROS 1 writes K and D."""
    if not isinstance(value, dict):
        raise DsrError(f"{name} must hold the names {', '.join(needed or allowed)}")
    entries = {key.lower(): entry for key, entry in value.items()}
    if len(entries) < len(value):
        raise DsrError(f"{name} has one name twice, in upper and lower case")
    if unknown := sorted(entries.keys() - {*needed, *allowed}):
        raise DsrError(f"{name} has {unknown[0]!r}, but takes only {', '.join(needed + allowed)}")
    if missing := [key for key in needed if key not in entries]:
        raise DsrError(f"{name} lacks {', '.join(missing)}")
    return entries


def _numbers(value: Any, name: str, count: int | None = None) -> tuple[float, ...]:
    """A list of numbers, or of rows of them."""
    with suppress(TypeError, ValueError):
        rows = (row if isinstance(row, list) else [row] for row in value)
        if isinstance(value, list) and len(value) <= 16:
            numbers = tuple(float(number) for row in rows for number in row)
            if count in (None, len(numbers)):
                return numbers
    raise DsrError(f"{name} must be a list of {f'{count} ' if count else ''}numbers")


def _count(section: dict[str, Any], key: str) -> int:
    with suppress(TypeError, ValueError):
        if (number := float(section.get(key, 0))).is_integer() and number >= 0:
            return int(number)
    raise DsrError(f"{key} must be a whole number")
