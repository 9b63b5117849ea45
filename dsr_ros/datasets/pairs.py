"""A plain folder of registered pairs."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from dsr_ros.datasets.scene import Loader, Scene, known, sized
from dsr_ros.errors import DsrError
from dsr_ros.files import read_color, read_depth
from dsr_ros.geometry import default_unit

_IMAGE = re.compile(r"\.(png|jpe?g|bmp|webp|p[pgf]m|tiff?|npy)", re.IGNORECASE)


def find(root: Path, scale: int | None) -> dict[str, Loader]:
    """depth/NAME.* beside color/NAME.* (or rgb/), and optionally the real input, sensed/NAME.*."""
    folders = [root / "depth", root / ("rgb" if (root / "rgb").is_dir() else "color")]
    if not all(folder.is_dir() for folder in folders):
        return {}
    if scale and (root / "sensed").is_dir():
        folders.append(root / "sensed")
    listings = [_listing(folder) for folder in folders]
    files = {name: path for listing in listings for name, path in listing.items()}
    for folder, listing in zip(folders, listings, strict=True):
        if lonely := files.keys() - listing.keys():
            raise DsrError(f"{files[min(lonely)]} has no partner in {folder}")
    return {n: partial(_load, n, scale, *(listing[n] for listing in listings)) for n in files}


def _listing(folder: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in sorted(folder.glob("[!.]*")):
        if _IMAGE.fullmatch(path.suffix) and files.setdefault(path.stem, path) != path:
            raise DsrError(f"{path} and {files[path.stem].name} have one name; keep one of them")
    return files


def _metres(path: Path) -> np.ndarray:
    depth = read_depth(path)
    if depth.dtype != np.uint16 and depth.dtype.kind != "f":
        raise DsrError(f"{path}: depth is uint16 millimetres or float metres, not {depth.dtype}")
    return known(depth, default_unit(depth.dtype))


def _load(
    name: str, scale: int | None, truth: Path, color: Path, sensed: Path | None = None
) -> Scene:
    if scale and sensed:
        return sized(name, read_color(color), _metres(truth), _metres(sensed), scale)
    return Scene(name, read_color(color), _metres(truth))
