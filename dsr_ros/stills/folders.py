"""The frames in a folder of depth images and a folder of colour images, paired by name."""

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Hashable
from pathlib import Path
from typing import NamedTuple

from dsr_ros.errors import DsrError
from dsr_ros.files import COLOR_SUFFIXES, DEPTH_SUFFIXES

_TIME = re.compile(r"\d+\.\d+")
_PAIRING = "partners have the same name, or the same numbers in their names"


class FrameFiles(NamedTuple):
    depth: Path
    color: Path | None
    seconds: float | None = None  # if the name is a time


def frames_in(depth_folder: Path, color_folder: Path | None, max_skew: float) -> list[FrameFiles]:
    """Every depth image with its partner, in the order of the numbers in their names.

    Partners have the same name, the same numbers in their names, or names that are the nearest
    times. Where one folder holds both kinds, the depth images have `depth` in their names.
    """
    depths = _images(depth_folder, DEPTH_SUFFIXES)
    colors = _images(color_folder, COLOR_SUFFIXES) if color_folder else []
    if color_folder and color_folder.samefile(depth_folder):
        depths = [path for path in depths if "depth" in path.stem.lower()]
        colors = [path for path in colors if "depth" not in path.stem.lower()]
    if not depths:
        raise DsrError(f"{depth_folder} has no depth images ({', '.join(DEPTH_SUFFIXES)})")
    _index(depths, _stem)  # their outputs would have one name
    timed = all(_TIME.fullmatch(path.stem) for path in depths + colors)
    if timed:
        depths, colors = sorted(depths, key=_time), sorted(colors, key=_time)
        partners = [_nearest(colors, _time(depth), max_skew) for depth in depths]
    else:
        same_names = {*map(_stem, depths)} & {*map(_stem, colors)}
        key = _stem if same_names or not colors else _numbers
        index = _index(colors, key)
        partners = [index.get(key(depth)) for depth in _index(depths, key).values()]
    if color_folder and None in partners:
        raise DsrError(
            f"{partners.count(None)} depth images have no partner in {color_folder}, the first "
            f"being {depths[partners.index(None)].name}; "
            + (f"give max_skew:=S for times over {max_skew:g} s apart" if timed else _PAIRING)
        )
    return [
        FrameFiles(depth, color, _time(depth) if timed else None)
        for depth, color in zip(depths, partners, strict=True)
    ]


def _images(folder: Path, suffixes: Collection[str]) -> list[Path]:
    paths = [p for p in folder.iterdir() if p.suffix.lower() in suffixes and p.name[0] != "."]
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda m: m[0].zfill(24), path.name))


def _stem(path: Path) -> Hashable:
    return path.stem


def _numbers(path: Path) -> Hashable:
    return tuple(map(int, re.findall(r"\d+", path.stem))) or path.stem


def _time(path: Path) -> float:
    return float(path.stem)


def _index(paths: list[Path], key: Callable[[Path], Hashable]) -> dict[Hashable, Path]:
    index: dict[Hashable, Path] = {}
    for path in paths:
        if (first := index.setdefault(key(path), path)) is not path:
            raise DsrError(f"{first} and {path.name} name the same frame; remove or rename one")
    return index


def _nearest(paths: list[Path], time: float, reach: float) -> Path | None:
    at = bisect_left(paths, time, key=_time)
    near = [path for path in paths[max(at - 1, 0) : at + 1] if abs(_time(path) - time) <= reach]
    return min(near, key=lambda path: abs(_time(path) - time), default=None)
