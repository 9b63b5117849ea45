"""Whether to deploy a model on the camera of a recording, in figures and in plain words."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from dsr_ros.datasets.multiview import Shortfall
from dsr_ros.evaluation.deployment import PLAIN
from dsr_ros.evaluation.odometry import STILL
from dsr_ros.evaluation.results import METRICS, Study
from dsr_ros.geometry import Rig

BETTER, WORSE, UNCLEAR = "better", "worse", "within the noise"
_CONFIDENCE, _FEWEST_FRAMES = 0.95, 3
_LEAST_CHANGE = 0.05  # a smaller share may come from the bias that the reference keeps
_LEAST_COVERAGE, _NARROW_VIEW = 0.97, 0.9  # of the untouched depth's
_HEADROOM = 0.8  # of the time between frames: the node needs the rest for its messages


class _Quantity(NamedTuple):
    name: str
    unit: str
    resolution: float  # a smaller difference means nothing


_QUANTITIES = {
    "error": _Quantity("error", "mm/m", 0.1),
    "normals": _Quantity("error of the normals", "degrees", 0.2),
    "waviness": _Quantity("waviness of flat surfaces", "mm/m", 0.05),
    "roughness": _Quantity("roughness of flat surfaces", "mm", 0.05),
    "drift_mm": _Quantity("drift over half a second", "mm", 0.5),
}


@dataclass(frozen=True)
class Findings:
    """What the clips of a recording showed."""

    model: str
    filters: list[str]
    rig: Rig
    scale: int
    rate: float  # frames a second; NaN if the stamps do not tell
    reference: Study
    deployed: Study
    odometry: Study
    has_poses: bool
    qualities: list[tuple[float, float, float]]  # each reference's noise, views and share covered
    shortfalls: Counter[Shortfall]


class Difference(NamedTuple):
    """Our score beside a peer's, where lower is better."""

    peer: str
    ours: float
    theirs: float
    result: str  # BETTER, WORSE or UNCLEAR


class Verdict(NamedTuple):
    outcome: str  # better, worse, mixed, unclear or unknown
    headline: str
    details: list[str]
    figures: dict[str, Any]


def judge(findings: Findings) -> Verdict:
    judged = bool(findings.reference.entries)
    study = findings.reference if judged else findings.deployed
    metrics = ("error", "normals", "waviness") if judged else ("roughness",)
    untouched = _against(study, findings.model, [PLAIN], metrics)
    best = _against(study, findings.model, findings.filters, metrics)
    parts = _setting(findings), _kept(findings), _speed(findings), _reference(findings)
    figures = {key: value for part, _ in parts for key, value in part.items()}
    setting, *remarks = (sentence for _, sentence in parts)
    drift = _against(findings.odometry, findings.model, [PLAIN], ("drift_mm",))
    groups = {"against_untouched": untouched, "against_best_filter": best, "odometry": drift}
    for key, group in groups.items():
        figures[key] = {metric: difference._asdict() for metric, difference in group.items()}

    outcome, headline = _outcome(untouched, best) if judged else ("unknown", _UNKNOWN)
    if judged and figures["coverage_kept"] < _LEAST_COVERAGE:
        outcome = "mixed" if outcome == "better" else outcome
        headline += f" It drops {100 * (1 - figures['coverage_kept']):.0f} % of the readings."
    if any(difference.result == WORSE for difference in drift.values()):
        outcome = "mixed" if outcome == "better" else outcome
        headline += " Odometry drifts more with it."
    if figures["keeps_up"] is False:
        headline += " This machine is too slow for the camera's rate."
    details = [
        setting,
        *_sentence("Against the untouched depth", untouched),
        *_sentence("Against the best filter for each score", best),
        *remarks,
        *_odometry(findings, drift),
    ]
    return Verdict(outcome, headline, details, figures)


def compare(study: Study, method: str, peer: str, metric: str) -> Difference | None:
    """Two methods on the frames that both have a score for; None if there are none.

    A difference is clear if it holds from frame to frame by a paired t-test, and is not tiny.
    """
    runs = {name: run for (_, name), run in study.entries.items()}
    pairs = np.array(
        [[entry.scores.get(metric, np.nan) for entry in runs[name]] for name in (method, peer)]
    )
    pairs = pairs[:, np.isfinite(pairs).all(0)]
    if not (count := pairs.shape[1]):
        return None
    ours, theirs = (float(METRICS[metric].summarise(scores)) for scores in pairs)
    gaps, result = pairs[0] - pairs[1], UNCLEAR
    least = max(_LEAST_CHANGE * theirs, _QUANTITIES[metric].resolution)
    if count >= _FEWEST_FRAMES and abs(ours - theirs) > least:
        margin = stats.t.ppf((1 + _CONFIDENCE) / 2, count - 1) * gaps.std(ddof=1) / np.sqrt(count)
        if np.sign(ours - theirs) * gaps.mean() > margin:
            result = BETTER if ours < theirs else WORSE
    return Difference(peer, ours, theirs, result)


def _against(
    study: Study, model: str, peers: list[str], metrics: tuple[str, ...]
) -> dict[str, Difference]:
    """For each metric, the difference from the peer that is best at it."""
    best = {}
    for metric in metrics if study.entries else ():
        if found := [d for peer in peers if (d := compare(study, model, peer, metric))]:
            best[metric] = min(found, key=lambda difference: difference.theirs)
    return best


_UNKNOWN = "This recording cannot tell whether the depth gets better, since it gives no reference."


def _outcome(untouched: dict[str, Difference], best: dict[str, Difference]) -> tuple[str, str]:
    plain, filters = ({d.result for d in group.values()} - {UNCLEAR} for group in (untouched, best))
    if plain == {WORSE}:
        return "worse", "Do not deploy it: the result is worse than the untouched depth."
    if filters == {WORSE}:
        return "worse", "A filter does better on this recording, so use that instead."
    if WORSE in plain | filters:
        return "mixed", "The result is mixed: it wins by some scores and loses by others."
    if not plain:
        return "unclear", "No clear gain: the difference from the untouched depth is within noise."
    if not best:
        return "better", "It is better than the untouched depth. No filter was compared."
    if not filters:
        return "unclear", "It beats the untouched depth, but a filter does about as well."
    headline = "It is better than both the untouched depth and the best filter."
    if ties := [_QUANTITIES[key].name for key, d in best.items() if d.result == UNCLEAR]:
        headline += f" A filter does about as well in {' and '.join(ties)}."
    return "better", headline


def _sentence(opening: str, differences: dict[str, Difference]) -> list[str]:
    clauses = [_clause(metric, difference) for metric, difference in differences.items()]
    return [f"{opening}: {'; '.join(clauses)}."] if clauses else []


def _clause(metric: str, difference: Difference) -> str:
    (name, unit, _), (peer, ours, theirs, result) = _QUANTITIES[metric], difference
    digits = METRICS[metric].digits
    figures = f"{ours:.{digits}f} against {theirs:.{digits}f} {unit}"
    figures += "" if peer == PLAIN else f" for {peer}"
    if result == UNCLEAR:
        return f"{name} is {UNCLEAR} ({figures})"
    size = f"{100 * abs(ours / theirs - 1):.0f} % " if ours < 10 * theirs else "far "
    return f"{name} is {size}{'lower' if result == BETTER else 'HIGHER'} ({figures})"


Part = tuple[dict[str, Any], str]  # figures, and the sentence that gives them


def _setting(findings: Findings) -> Part:
    rig, model = findings.rig, findings.model
    source, output = (f"{camera.width}x{camera.height}" for camera in (rig.depth, rig.output))
    figures = {"model": model, "scale": findings.scale, "view": rig.view}
    return figures | {"input": source, "output": output}, (
        f"The {model} takes {source} depth to {output} in the {rig.view} camera's view, "
        f"at scale {findings.scale}."
    )


def _deployed(findings: Findings, method: str, metric: str) -> float:
    return next(s[metric] for (_, name), s in findings.deployed.summary().items() if name == method)


def _kept(findings: Findings) -> Part:
    ours, plain = (_deployed(findings, method, "coverage") for method in (findings.model, PLAIN))
    coverage, view = ours / plain if plain else 1.0, findings.rig.view_kept()
    sentence = (
        f"It keeps {100 * view:.0f} % of the depth camera's field of view, and there "
        f"{100 * coverage:.1f} % of the untouched depth's coverage."
    )
    if view < _NARROW_VIEW and findings.rig.view == "color":
        sentence += " With --view depth it keeps the whole field."
    return {"view_kept": view, "coverage_kept": coverage}, sentence


def _speed(findings: Findings) -> Part:
    ms, rate = _deployed(findings, findings.model, "ms"), findings.rate
    load = ms * rate / 1000
    figures = {"ms": ms, "camera_rate": rate, "keeps_up": None if np.isnan(load) else load <= 1}
    if np.isnan(load):
        return figures, "The frames are too few to tell whether this machine keeps up."
    how = "keeps up" if load <= _HEADROOM else "barely keeps up" if load <= 1 else "cannot keep up"
    return figures, (
        f"This machine {how} with the camera's {rate:.0f} Hz: a frame takes {ms:.1f} ms, which "
        f"allows {1000 / ms:.0f} Hz before the node's messages."
    )


def _reference(findings: Findings) -> Part:
    found, missing = len(findings.qualities), sum(findings.shortfalls.values())
    cause = findings.shortfalls.most_common(1)[0][0].value if missing else None
    figures: dict[str, Any] = {"frames": found, "frames_without": missing, "cause": cause}
    if not found:
        return {"reference": figures}, f"There is no reference, because {cause}."
    noise, views, covered = np.mean(findings.qualities, 0).tolist()
    figures |= {"noise": 1000 * noise, "views": views, "covered": covered}
    sentence = (
        f"The reference has {views:.0f} views for each of {found} frames, covers "
        f"{100 * covered:.0f} % of their readings, and has {1000 * noise:.2f} mm/m of noise itself."
    )
    if found < _FEWEST_FRAMES:
        sentence += f" It takes {_FEWEST_FRAMES} frames to tell any difference from noise."
    if missing:
        sentence += f" {missing} more had none, mostly because {cause}."
    return {"reference": figures}, sentence


def _odometry(findings: Findings, drift: dict[str, Difference]) -> list[str]:
    if drift or not findings.has_poses:
        return _sentence("Odometry, against that on the untouched depth", drift)
    summary = findings.odometry.summary()
    if np.isnan(summary.get(STILL, {}).get("drift_mm", np.nan)):
        return ["Odometry is not judged: the true poses span no half second of these frames."]
    usable = {name for (_, name), scores in summary.items() if np.isfinite(scores["drift_mm"])}
    if PLAIN in usable:
        return ["Odometry beats standing still on the untouched depth, but NOT on this model's."]
    if findings.model in usable:
        return ["Odometry beats standing still on this model's depth, but not on the untouched."]
    return ["Odometry is not judged: its position does no better than standing still here."]
