"""Results as one HTML page that needs no other file, and runs no script."""

import base64
import io
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.resources import files
from itertools import cycle
from typing import Any

import cv2
import jinja2
import numpy as np
from PIL import Image

from dsr_ros.datasets.holes import JUMP, fill_holes
from dsr_ros.evaluation.filters import resized
from dsr_ros.evaluation.results import Study, View
from dsr_ros.pictures import colorize, depth_range

_PICTURE_WIDTH = 480
_CLOSE_UP = 64  # pixels a side
_MOST_POINTS = 400  # on a curve
_CURVES = ("mae", "flying", "coverage", "roughness", "jitter", "ate")
_INKS = "#0072b2 #e69f00 #009e73 #cc79a7 #56b4e9 #8c6d31 #7f7f7f #d55e00 #6a3d9a #b2182b"


def as_html(studies: Sequence[Study], facts: dict[str, str]) -> str:
    page = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    template = jinja2.Template(page, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    methods = dict.fromkeys(method for study in studies for _, method in study.entries)
    inks = dict(zip(methods, cycle(_INKS.split())))
    inks |= {list(study.first.results)[-1]: "#000" for study in studies if study.first}
    return template.render(
        studies=studies, facts=facts, charts=partial(_charts, inks), gallery=_gallery
    )


def _charts(inks: dict[str, str], study: Study, kind: str) -> Iterator[dict[str, Any]]:
    """Curves of one input's scores, with points in a box of 100 by 100."""
    runs = {method: run for (of, method), run in study.entries.items() if of == kind}
    for metric in (m for m in study.metrics if m == study.headline or m in _CURVES):
        curves = {
            method: _thinned(np.array([(e.place, e.scores.get(metric, np.nan)) for e in run]))
            for method, run in runs.items()
        }
        points = np.concatenate(list(curves.values()))
        if not len(points) or not np.ptp(points, axis=0).all():  # one frame, or one value
            continue
        low, high = points.min(0), points.max(0)
        span = high - low
        yield {
            "title": study.label(metric),
            "across": [f"{round(x, 2):g}{' s' * study.over_time}" for x in (low[0], high[0])],
            "up": [study.text(metric, low[1] + share * span[1]) for share in (1, 0.5, 0)],
            "lines": [
                (method, inks[method], " ".join(f"{x:.1f},{100 - y:.1f}" for x, y in curve))
                for method, curve in ((m, 100 * (c - low) / span) for m, c in curves.items())
            ],
        }


def _thinned(points: np.ndarray) -> np.ndarray:
    """The defined points; on a long curve, the highest of each stretch, so that spikes show."""
    points = points[np.isfinite(points[:, 1])]
    if len(points) <= _MOST_POINTS:
        return points
    return np.array([part[part[:, 1].argmax()] for part in np.array_split(points, _MOST_POINTS)])


def _gallery(study: Study, view: View) -> dict[str, Any]:
    """A column of pictures for each source and each result, on shared colour scales."""
    coarse = resized(view.coarse, view.color.shape, cv2.INTER_NEAREST_EXACT)
    reference = coarse if view.truth is None else view.truth
    near, far = depth_range(reference)
    window = _busiest_edges(reference)
    close_range = depth_range(reference[window])
    worst = JUMP * float(np.median([near, far]))

    def column(name: str, depth: np.ndarray, scored: bool = False) -> dict[str, str]:
        pictures = {
            "name": name,
            "whole": _embedded(colorize(depth, near, far)),
            "close": _embedded(colorize(depth[window], *close_range), "PNG"),
        }
        if scored:
            score = study.text(study.headline, view.scores[name][study.headline])
            pictures["score"] = f"{study.label(study.headline)} {score}"
        if scored and view.truth is not None:
            pictures["error"] = _embedded(_heat(np.abs(depth - view.truth) / worst))
        return pictures

    marked = view.color.copy()
    first, last = (window[1].start, window[0].start), (window[1].stop, window[0].stop)
    cv2.rectangle(marked, first, last, (255, 0, 255), 1 + marked.shape[1] // _PICTURE_WIDTH)
    sources = [
        {
            "name": "colour",
            "whole": _embedded(marked),
            "close": _embedded(view.color[window], "PNG"),
        },
        column("input", coarse),
        *([] if view.truth is None else [column("reference", view.truth)]),
    ]
    unit = 1000 if study.unit == "mm" else 1
    return {
        "sources": sources,
        "results": [column(name, depth, scored=True) for name, depth in view.results.items()],
        "range": f"{near * unit:.0f} to {far * unit:.0f} {study.unit}",
        "worst": None if view.truth is None else f"{worst * unit:.1f} {study.unit}",
    }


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
