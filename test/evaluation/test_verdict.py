from collections import Counter
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsr_ros import Camera, Rig, Upsampler
from dsr_ros.bags import Tally
from dsr_ros.datasets.capture import Capture
from dsr_ros.datasets.recordings import Recording
from dsr_ros.evaluation.deployment import PLAIN
from dsr_ros.evaluation.methods import Methods
from dsr_ros.evaluation.odometry import STILL, keep_what_beats_standing_still
from dsr_ros.evaluation.recorded import Plan, evaluate_recording
from dsr_ros.evaluation.results import Entry, Study
from dsr_ros.evaluation.verdict import Findings, judge
from dsr_ros.simulation.sequences import sequence

WIDE, NARROW = (Camera(64, 48, focal, focal, 31.5, 23.5) for focal in (32, 64))
MODEL, FRAMES = "model sensor", 6


def study(rows):
    """Each method's scores: a number for all frames, or a list with one for each."""
    result = Study("study", "", "", "error")
    for method, scores in rows.items():
        series = {key: np.broadcast_to(value, FRAMES) for key, value in scores.items()}
        result.entries[STILL if method == STILL[1] else ("deployed", method)] = [
            Entry(str(n), n, {key: float(values[n]) for key, values in series.items()})
            for n in range(FRAMES)
        ]
    return result


def verdict(error, normals=None, *, coverage=90, ms=10, drifts=None):
    """The untouched depth scores 10 and the filter 8."""
    ours = {"error": error, "normals": error if normals is None else normals}
    peers = {PLAIN: {"error": 10, "normals": 10}, "bilateral": {"error": 8, "normals": 8}}
    odometry = study({name: {"drift_mm": mm} for name, mm in (drifts or {}).items()})
    keep_what_beats_standing_still(odometry)
    findings = Findings(
        model=MODEL,
        filters=["bilateral"],
        rig=Rig(WIDE, NARROW),
        scale=2,
        rate=30,
        reference=study(peers | {MODEL: ours}),
        deployed=study({PLAIN: {"coverage": 90}, MODEL: {"coverage": coverage, "ms": ms}}),
        odometry=odometry,
        has_poses=bool(drifts),
        qualities=[(0.001, 20, 0.8)] * FRAMES,
        shortfalls=Counter(),
    )
    return judge(findings)


@pytest.mark.parametrize(
    ("error", "normals", "outcome", "words"),
    [
        (5, 5, "better", "better than both"),
        (7.9, 5, "better", "A filter does about as well in error."),
        (12, 12, "worse", "Do not deploy"),
        (9, 9, "worse", "A filter does better"),
        (5, 9, "mixed", "wins by some scores and loses by others"),
        (7.9, 7.9, "unclear", "a filter does about as well"),
        ([1, 14, 2, 13, 1, 12], None, "unclear", "within noise"),
    ],
)
def test_the_headline_says_who_wins(error, normals, outcome, words):
    found = verdict(error, normals)
    assert found.outcome == outcome
    assert words in found.headline


def test_gains_are_given_over_the_untouched_depth_and_over_the_best_filter():
    text = " ".join(verdict(5, 9).details)
    assert "error is 50 % lower (5.00 against 10.00 mm/m)" in text
    assert "normals is 12 % HIGHER (9.0 against 8.0 degrees for bilateral)" in text


def test_lost_coverage_a_narrow_view_and_a_slow_machine_are_named():
    found = verdict(5, coverage=72, ms=50)
    assert (found.outcome, found.figures["keeps_up"]) == ("mixed", False)
    assert "drops 20 %" in found.headline
    assert "too slow" in found.headline
    assert found.figures["view_kept"] == pytest.approx(0.25)
    assert "--view depth" in " ".join(found.details)


@pytest.mark.parametrize(
    ("plain", "ours", "words"),
    [(20, 10, "is 50 % lower"), (20, 60, "NOT on this model's"), (70, 60, "not judged")],
)
def test_odometry_counts_only_where_it_beats_standing_still(plain, ours, words):
    found = verdict(5, drifts={PLAIN: plain, MODEL: ours, STILL[1]: 50})
    assert words in found.details[-1]


@given(st.integers(1, 5000), st.integers(12, 46), st.none() | st.integers(1, 100))
def test_clips_are_whole_and_spread_over_the_recording(frames, length, count):
    ends = Plan(count).ends(frames, length, rate=30)
    assert ends == sorted(set(ends))
    assert min(length, frames) - 1 <= ends[0] <= ends[-1] < frames
    assert abs(np.mean(ends) - (min(length, frames) - 1 + frames) / 2) <= 1
    assert not count or len(ends) == min(count, max(1, frames - length + 1))


@pytest.mark.parametrize(("view", "output"), [("color", "192x144"), ("depth", "128x96")])
def test_an_unregistered_camera_is_judged_in_its_view(view, output):
    color = Camera(192, 144, 200, 200, 95.5, 71.5)
    rig = Rig(Camera(128, 96, 100, 100, 63.5, 47.5), color, translation=(0.03, 0, 0), view=view)
    frames = [
        partial(Capture, str(n), frame.stamp, frame.depth, frame.color, rig)
        for n, frame in enumerate(sequence(rig, 36, seed=1, speed=2))
    ]
    methods = Methods(["guided"], {MODEL: Upsampler(device="cpu").stream()})
    recording = Recording(iter(frames), len(frames), "test", Tally())
    _, found = evaluate_recording(recording, methods, Plan(times=[1.1], scales=[]))
    assert found.figures["output"] == output
    assert (found.figures["view_kept"] < 0.7) == (view == "color")
    assert (
        found.figures["reference"]["noise"] < found.figures["against_untouched"]["error"]["theirs"]
    )
