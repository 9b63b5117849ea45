"""The depth upsampling part of ARKitScenes (Baruch et al. 2021)."""

import csv
import io
from functools import partial
from pathlib import Path

import numpy as np

from dsr_ros.datasets.scene import Loader, Scene, known, sized
from dsr_ros.errors import DsrError
from dsr_ros.files import read_color, read_depth, read_text

_TURNS = {"up": 0, "right": 1, "down": 2, "left": 3}  # where the sky is: anticlockwise turns


def find(root: Path, scale: int | None) -> dict[str, Loader]:
    """The whole download, its Training or Validation folder, or one video."""
    videos = (".", "*", "Training/*", "Validation/*")
    loaders: dict[str, Loader] = {}
    tables: dict[Path, dict[str, int]] = {}
    for folder in sorted(path for v in videos for path in root.glob(f"{v}/highres_depth")):
        video = folder.parent.resolve()
        table = video.parent.parent / "metadata.csv"
        if table not in tables:
            tables[table] = read_turns(table)
        if video.name not in tables[table]:
            raise DsrError(f"{table} gives no sky_direction for video {video.name}")
        for path in sorted(folder.glob("*.png")):
            name = f"{video.parent.name}/{path.stem}"
            loaders[name] = partial(_load, name, video, path.name, tables[table][video.name], scale)
    return loaders


def read_turns(path: Path) -> dict[str, int]:
    """For each video with a known sky_direction, the quarter turns that set it upright."""
    text = read_text(path)
    separator = max(",;\t", key=text.partition("\n")[0].count)  # as a spreadsheet saved it
    try:
        table = csv.reader(io.StringIO(text), delimiter=separator)
        rows = [[cell.strip() for cell in row] for row in table]
    except csv.Error as error:
        raise DsrError(f"{path}: {error}") from error
    header = [name.lower() for name in rows[0]] if rows else []
    if not {"video_id", "sky_direction"} <= set(header):
        raise DsrError(f"{path}: line 1 must name video_id and sky_direction")
    videos = (dict(zip(header, row, strict=False)) for row in rows[1:])
    skies = {video.get("video_id", ""): video.get("sky_direction", "").lower() for video in videos}
    return {video: _TURNS[sky] for video, sky in skies.items() if sky in _TURNS}


def _load(name: str, video: Path, file: str, turns: int, scale: int | None) -> Scene:
    def upright(image: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(np.rot90(image, turns))

    def metres(folder: str) -> np.ndarray:
        return upright(known(read_depth(video / folder / file), 0.001))

    color = upright(read_color(video / ("wide" if (video / "wide").is_dir() else "color") / file))
    if scale is None:
        return Scene(name, color, metres("highres_depth"))
    return sized(name, color, metres("highres_depth"), metres("lowres_depth"), scale)
