"""The pictures of one frame: each method's depth, normals, error and side view."""

import base64
import io
from typing import Any

import cv2
import numpy as np
from PIL import Image

from dsr_ros.datasets.holes import JUMP, fill_holes
from dsr_ros.evaluation.filters import resized
from dsr_ros.evaluation.results import Study, Trial
from dsr_ros.pictures import colorize, depth_range, normal_map, side_by_side

_PICTURE_WIDTH = 480
_CLOSE_UP = 64  # pixels a side
_SIDE_VIEW_HEIGHT = 200
_SLICE = 8  # rows of depth in a side view
_MARK = 255, 0, 255


def gallery(study: Study, trial: Trial) -> dict[str, Any]:
    """A column of pictures for each source and each result, on shared scales."""
    coarse = resized(trial.coarse, trial.color.shape, cv2.INTER_NEAREST_EXACT)
    reference = coarse if trial.truth is None else trial.truth
    near, far = depth_range(reference)
    window = _busiest_edges(coarse if trial.focal else reference)
    close_range = depth_range(coarse[window] if trial.focal else reference[window])
    unit, middle = 1000 if study.unit == "mm" else 1, (near + far) / 2
    worst = JUMP * (reference if trial.focal else middle)
    worst_text = f"{100 * JUMP:g} %" if trial.focal else f"{JUMP * middle * unit:.1f} {study.unit}"
    top = max(0, (window[0].start + window[0].stop - _SLICE) // 2)
    band = slice(top, top + _SLICE)
    band_range = depth_range(coarse[band])

    def column(name: str, depth: np.ndarray, scored: bool = False) -> dict[str, str]:
        whole = normal_map(depth, trial.focal) if trial.focal else colorize(depth, near, far)
        pictures = {
            "name": name,
            "whole": _embedded(whole),
            "close": _embedded(colorize(depth[window], *close_range), "PNG"),
        }
        if trial.focal:
            pictures["side"] = _embedded(_side_view(depth[band], *band_range), "PNG")
        if scored:
            score = study.text(study.headline, trial.scores[name][study.headline])
            pictures["score"] = f"{study.label(study.headline)} {score}"
        if scored and trial.truth is not None:
            pictures["error"] = _embedded(_heat(np.abs(depth - trial.truth) / worst))
        return pictures

    marked, stroke = trial.color.copy(), 1 + trial.color.shape[1] // _PICTURE_WIDTH
    first, last = (window[1].start, window[0].start), (window[1].stop, window[0].stop)
    cv2.rectangle(marked, first, last, _MARK, stroke)
    if trial.focal:
        marked[top + _SLICE // 2 : top + _SLICE // 2 + stroke] = _MARK
    close = _embedded(trial.color[window], "PNG")
    columns = [{"name": "colour", "whole": _embedded(marked), "close": close}]
    columns += [] if trial.focal else [column("input", coarse)]
    columns += [] if trial.truth is None else [column("reference", trial.truth)]
    names = list(trial.results)
    columns += [  # the untouched depth and the last model stand side by side
        column(name, trial.results[name], scored=True)
        for name in dict.fromkeys([names[0], names[-1], *names] if trial.focal else names)
    ]
    return {
        "columns": columns,
        "range": f"{near * unit:.0f} to {far * unit:.0f} {study.unit}",
        "slice": "{:.2f} m to {:.2f} m".format(*band_range),
        "worst": None if trial.truth is None else worst_text,
    }


def before_and_after(study: Study) -> np.ndarray:
    """The first frame's colour, and its normals: untouched, by a filter, and by the last model.

    The filter is librealsense's better chain for that frame, or else the best of the others.
    """
    trial = study.first
    assert trial is not None
    plain, *others, model = trial.results
    peers = [name for name in others if name.startswith("librealsense")] or others
    best = sorted(peers, key=lambda name: trial.scores[name][study.headline])[:1]
    names = {"sensor": plain} | {name: name for name in best} | {"dsr_ros": model}
    maps = {label: normal_map(trial.results[name], trial.focal) for label, name in names.items()}
    return side_by_side({"colour": trial.color, **maps})


def _side_view(rows: np.ndarray, near: float, far: float) -> np.ndarray:
    """The points of a few rows from above, with the camera below.

    The scale is even in 1 / z, so planes are straight and flying pixels lie between them.
    """
    picture = np.full((_SIDE_VIEW_HEIGHT, _PICTURE_WIDTH), 245, np.uint8)
    low, high = 1 / (far * (1 + JUMP)), (1 + JUMP) / max(near, far / 100)
    y = (1 / rows - low) / (high - low) * _SIDE_VIEW_HEIGHT
    seen = (y >= 0) & (y < _SIDE_VIEW_HEIGHT)
    picture[y[seen].astype(int), np.nonzero(seen)[1] * _PICTURE_WIDTH // rows.shape[1]] = 0
    return picture


def _busiest_edges(depth: np.ndarray) -> tuple[slice, slice]:
    """The square that holds the most depth edges between known pixels."""
    dense = fill_holes(depth)
    spread = cv2.morphologyEx(dense, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    edges = (spread > 3 * JUMP * dense) & np.isfinite(depth)
    side = min(_CLOSE_UP, *depth.shape)
    counts = cv2.boxFilter(edges.astype(np.float32), -1, (side, side), anchor=(0, 0))
    counts = counts[: len(depth) - side + 1, : depth.shape[1] - side + 1]
    top, left = map(int, np.unravel_index(counts.argmax(), counts.shape))
    return slice(top, top + side), slice(left, left + side)


def _heat(share: np.ndarray) -> np.ndarray:
    levels = (255 * np.nan_to_num(share).clip(0, 1)).astype(np.uint8)
    picture = cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO), cv2.COLOR_BGR2RGB)
    picture[np.isnan(share)] = 128
    return picture


def _embedded(picture: np.ndarray, kind: str = "JPEG") -> str:
    image, file = Image.fromarray(picture), io.BytesIO()
    image.thumbnail((_PICTURE_WIDTH, _PICTURE_WIDTH), Image.Resampling.BOX)
    image.save(file, kind, quality=80)
    return f"data:image/{kind.lower()};base64,{base64.b64encode(file.getvalue()).decode()}"
