"""Scoring against truth: shrink it, enlarge it again, and compare."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from dsr_ros.datasets import Scene, open_scenes
from dsr_ros.errors import DsrError
from dsr_ros.evaluation.methods import Methods
from dsr_ros.evaluation.metrics import Truth
from dsr_ros.evaluation.results import Study, Trial
from dsr_ros.evaluation.shrinking import cropped, shrink

_PAPER_BORDERS = {2: 4, 3: 6, 4: 8, 8: 24}
_LEVELS = 255
_EMPTY = "A pixel left empty counts against coverage, and takes the nearest value for the rest."
_SIMULATED = " The sensor input is simulated, by the family that the sensor model is trained on."
_PAPER = (
    "The protocol of Song, Dai and Qin 2016: results are rounded to 8-bit levels, and a border "
    "of 4, 6, 8 or 24 pixels (x2, x3, x4, x8) is left out."
)


def evaluate_scenes(
    path: Path,
    methods: Methods,
    scales: Sequence[int],
    ways: Sequence[str] = (),
    paper: bool = False,
    limit: int | None = None,
) -> list[Study]:
    """Score on a data set, or on `limit` scenes spread over it. Each unit gets its own study."""
    if paper and (others := set(scales) - _PAPER_BORDERS.keys()):
        raise DsrError(f"the paper's protocol has scales 2, 3, 4 and 8, not {min(others)}")
    note = f"{_PAPER} {_EMPTY}" if paper else _EMPTY
    depth = Study("depth", "Against true depth", note, "mae")
    disparity = Study("disparity", "Against true disparity", note, "rmse", "levels")
    for scale in scales:
        scenes = open_scenes(path, scale)
        count = min(limit or len(scenes), len(scenes))
        for place in tqdm(range(count), f"x{scale}", unit="scene", leave=False, disable=None):
            scene = scenes[place * len(scenes) // count]
            if paper and not scene.disparity:
                raise DsrError(f"the paper's protocol needs 8-bit disparity; {scene.name} is depth")
            usual = "bicubic" if paper else "sensor" if scene.sensed is None else "real"
            for trial in trials(scene, methods, scale, ways or [usual], paper=paper):
                (disparity if scene.disparity else depth).add(trial, place + 1)
    for study in (depth, disparity):
        study.note += _SIMULATED * any(kind.endswith("sensor") for kind in study.inputs)
    return [study for study in (depth, disparity) if study.entries]


def trials(
    scene: Scene,
    methods: Methods,
    scale: int,
    ways: Sequence[str],
    *,
    paper: bool = False,
    keep_holes: bool = False,
) -> Iterator[Trial]:
    """Every method's result and scores for each way of shrinking; none if nothing is known."""
    scene = cropped(scene, scale)
    inner = (slice(_PAPER_BORDERS[scale], -_PAPER_BORDERS[scale]) if paper else slice(None),) * 2
    if np.isnan(scene.depth[inner]).all():
        return
    unit, span = (1, _LEVELS) if scene.disparity else (1000, None)
    truth = Truth(scene.depth[inner], unit, span)
    for way in ways:
        coarse = shrink(scene, scale, way, keep_holes)
        outputs = methods.filters(coarse, scene.color, keep_holes)
        outputs |= methods.models(coarse, scene.color)
        results, scores = {}, {}
        for name, (result, ms) in outputs.items():
            results[name] = np.floor(result + 0.5).clip(0, _LEVELS) if paper else result
            scores[name] = truth.score(results[name][inner]) | {"ms": ms}
        yield Trial(
            scene.name, f"x{scale} {way}", scene.color, coarse, scene.depth, results, scores
        )
