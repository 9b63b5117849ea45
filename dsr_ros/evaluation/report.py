"""Results as one HTML page that needs no other file, and runs no script."""

from collections.abc import Iterator, Sequence
from functools import partial
from importlib.resources import files
from itertools import cycle
from typing import Any

import jinja2
import numpy as np

from dsr_ros.evaluation.gallery import gallery
from dsr_ros.evaluation.results import Study
from dsr_ros.evaluation.verdict import Verdict

_MOST_POINTS = 400  # on a curve
_CURVES = ("normals", "waviness", "mae", "flying", "coverage", "roughness", "jitter", "ate")
_INKS = (
    "#0072b2 #e69f00 #009e73 #cc79a7 #56b4e9 #8c6d31 "
    "#7f7f7f #d55e00 #6a3d9a #b2182b #1b9e9e #a6a600"
)


def as_html(studies: Sequence[Study], facts: dict[str, str], verdict: Verdict | None) -> str:
    page = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    template = jinja2.Template(page, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    methods = dict.fromkeys(method for study in studies for _, method in study.entries)
    inks = dict(zip(methods, cycle(_INKS.split())))
    inks |= {list(study.first.results)[-1]: "#000" for study in studies if study.first}
    return template.render(
        studies=studies,
        facts=facts,
        verdict=verdict,
        charts=partial(_charts, inks),
        gallery=gallery,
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
