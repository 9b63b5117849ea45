"""What an evaluation found, before it is put into any format."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

WORST_KEPT = 3
_MOST_SCENE_COLUMNS = 8

Scores = dict[str, float]


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))


class Metric(NamedTuple):
    label: str  # {unit} stands for the study's
    digits: int
    summarise: Callable[[np.ndarray], float] = np.mean


METRICS = {
    "error": Metric("error mm/m", 2),
    "normals": Metric("normals deg", 1),
    "waviness": Metric("waviness mm/m", 2),
    "far_off": Metric("far off %", 2),
    "rmse": Metric("RMSE {unit}", 2),
    "mae": Metric("MAE {unit}", 2),
    "ssim": Metric("SSIM", 4),
    "flying": Metric("flying %", 2),
    "coverage": Metric("coverage %", 1),
    "roughness": Metric("roughness mm", 2),
    "shift": Metric("shift mm", 2),
    "jitter": Metric("jitter mm", 2),
    "ms": Metric("time ms", 1, np.median),
    "drift_mm": Metric("drift mm", 1, _rms),
    "drift_deg": Metric("drift deg", 2, _rms),
    "ate": Metric("ATE mm", 1, _rms),
    "step_mm": Metric("step error mm", 2, _rms),
    "step_deg": Metric("step error deg", 3, _rms),
    "lost": Metric("frames lost", 0, np.sum),
}


class Entry(NamedTuple):
    """One method's scores on one frame."""

    frame: str
    place: float  # seconds into a recording, or the number of a scene
    scores: Scores


class Table(NamedTuple):
    caption: str
    header: list[str]
    rows: list[list[str]]
    labels: int  # how many columns hold names; the rest are numbers


@dataclass(frozen=True)
class Trial:
    """The images of one frame, and the scores of each method's result."""

    frame: str
    input: str
    color: np.ndarray
    coarse: np.ndarray
    truth: np.ndarray | None
    results: dict[str, np.ndarray]
    scores: dict[str, Scores]
    focal: float | None = None  # in pixels, where the camera is known and the depth is metres


@dataclass
class Study:
    """One comparison: the scores of each method, on each kind of input, frame by frame."""

    name: str
    title: str
    note: str
    headline: str  # the metric that ranks frames, where more is worse
    unit: str = "mm"
    over_time: bool = False
    entries: dict[tuple[str, str], list[Entry]] = field(default_factory=dict)
    first: Trial | None = None
    worst: list[Trial] = field(default_factory=list)

    def add(self, trial: Trial, place: float) -> None:
        """Record a frame's scores, and keep its images if it is the first or among the worst."""
        for method, scores in trial.scores.items():
            entry = Entry(trial.frame, place, scores)
            self.entries.setdefault((trial.input, method), []).append(entry)
        self.first = self.first or trial
        ranked = sorted([*self.worst, trial], key=self._badness)
        distinct = {trial.frame: trial for trial in ranked}.values()
        self.worst = sorted(distinct, key=self._badness, reverse=True)[:WORST_KEPT]

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys(kind for kind, _ in self.entries))

    @property
    def metrics(self) -> list[str]:
        found = {key for run in self.entries.values() for entry in run for key in entry.scores}
        return [key for key in METRICS if key in found]

    def label(self, metric: str) -> str:
        return METRICS[metric].label.format(unit=self.unit)

    def text(self, metric: str, value: float) -> str:
        """A value as tables show it. Papers give errors in disparity levels to four decimals."""
        in_levels = self.unit == "levels" and metric in ("rmse", "mae")
        return "-" if np.isnan(value) else f"{value:.{4 if in_levels else METRICS[metric].digits}f}"

    def summary(self) -> dict[tuple[str, str], Scores]:
        """The scores of each (input, method) over all frames; NaN where no frame has one."""

        def over(run: list[Entry], key: str) -> float:
            values = np.array([entry.scores.get(key, np.nan) for entry in run])
            values = values[~np.isnan(values)]
            return float(METRICS[key].summarise(values)) if values.size else np.nan

        metrics = self.metrics
        return {row: {key: over(run, key) for key in metrics} for row, run in self.entries.items()}

    def tables(self) -> list[Table]:
        """Every metric; then the headline scene by scene, and input by input, where that helps."""
        summary, key, inputs = self.summary(), self.headline, self.inputs
        rows = [[*row, *(self.text(*pair) for pair in s.items())] for row, s in summary.items()]
        tables = [Table("", ["input", "method", *map(self.label, self.metrics)], rows, 2)]
        runs = {row: {e.frame: e.scores for e in run} for row, run in self.entries.items()}
        frames = list(dict.fromkeys(frame for run in runs.values() for frame in run))
        if not self.over_time and 1 < len(frames) <= _MOST_SCENE_COLUMNS:
            rows = [[*row, *self._cells(run, frames)] for row, run in runs.items()]
            caption = f"{self.label(key)}, scene by scene"
            tables.append(Table(caption, ["input", "method", *frames], rows, 2))
        if len(inputs) > 1 and "lost" not in self.metrics:
            methods = dict.fromkeys(method for _, method in summary)
            rows = [[m, *self._cells(summary, [(i, m) for i in inputs])] for m in methods]
            caption = f"{self.label(key)}, method against input"
            tables.append(Table(caption, ["method", *inputs], rows, 1))
        return tables

    def _cells(self, scores: dict, columns: list) -> list[str]:
        values = (scores.get(column, {}).get(self.headline, np.nan) for column in columns)
        return [self.text(self.headline, value) for value in values]

    def _badness(self, trial: Trial) -> float:
        """The headline of the last method, since models come after filters."""
        return float(np.nan_to_num(list(trial.scores.values())[-1][self.headline]))
