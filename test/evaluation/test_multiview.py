"""The reference from many views, on simulated sequences whose truth is known."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from dsr_ros import Camera, DsrError
from dsr_ros.bags import Tally
from dsr_ros.datasets.capture import Capture
from dsr_ros.datasets.holes import relative_error
from dsr_ros.datasets.multiview import Shortfall, clips, examples
from dsr_ros.datasets.multiview.icp import align
from dsr_ros.datasets.multiview.scan import Scan
from dsr_ros.datasets.recordings import Recording
from dsr_ros.evaluation import deployment
from dsr_ros.evaluation.fidelity import Yardstick
from dsr_ros.simulation.sequences import registered_rig, sequence

RIG = registered_rig(200, 150)
END, LENGTH = 29, 12
CAMERAS = [
    Camera(160, 120, 140, 140, 79.5, 59.5),
    Camera(160, 120, 140, 140, 83, 57, (-0.2, 0.05, 0.002, -0.001)),
    Camera(160, 120, 110, 110, 79.5, 59.5, (0.02,), fisheye=True),
]


@cache
def simulated(noise="stereo"):
    return list(sequence(RIG, 50, noise, seed=1, speed=2))


def captures(noise="stereo"):
    return [Capture(str(n), f.stamp, f.depth, f.color, RIG) for n, f in enumerate(simulated(noise))]


def recording(frames, length=None):
    return Recording((lambda c=c: c for c in frames), length or len(frames), "test", Tally())


def clip_of(frames, end=END):
    (clip,) = clips(recording(frames), [end], LENGTH)
    return clip


def corner(camera, pose):
    """The depth of a room's corner, from a camera at `pose`."""
    x, y = camera.rays()
    rays = np.dstack([x, y, np.ones_like(x)]) @ pose[:3, :3].T
    walls = np.array([[0.7, 0.4, 1], [-0.7, 0.4, 1], [0, -0.8, 1]])  # wall @ point = 2
    return 1 / (rays @ walls.T / (2 - walls @ pose[:3, 3])).max(2).astype(np.float32)


@settings(max_examples=20)
@given(st.sampled_from(CAMERAS), st.lists(st.floats(-0.04, 0.04), min_size=6, max_size=6))
def test_scans_are_aligned_and_warped_through_any_lens(camera, twist):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_rotvec(twist[:3]).as_matrix(), twist[3:]
    here, there = (Scan(corner(camera, place), camera) for place in (np.eye(4), pose))
    found = align(there, here, np.eye(4))
    assert np.abs(found - pose).max() < 0.002
    error = np.abs(there.seen_from(here, found) / here.depth - 1)
    assert np.isfinite(error).mean() > 0.75
    assert np.nanmean(error) < 2e-4


@pytest.mark.parametrize("noise", ["stereo", "structured light", "time of flight"])
def test_the_reference_ranks_methods_as_the_truth_does(noise):
    clip, truth = clip_of(captures(noise)), simulated(noise)[END].truth
    runs = deployment.denoisers(deployment.DENOISERS)
    runs |= deployment.enlargers(["guided", "weighted median"], RIG)
    results = {name: list(run(clip.captures))[-1][0] for name, run in runs.items()}
    plain, reference = results[deployment.PLAIN], clip.reference.depth
    results["blurred"] = cv2.GaussianBlur(plain, (0, 0), 3)
    results["too far"] = plain * 1.01
    results["half the noise"], results["the truth"] = (plain + truth) / 2, truth
    truth = np.where(np.isnan(reference), np.nan, truth)
    true, found = (
        [Yardstick(depth, plain, RIG.color.fx).score(result) for result in results.values()]
        for depth in (truth, reference)
    )
    for metric in ("error", "normals", "waviness"):
        a, b = (np.array([scores[metric] for scores in side]) for side in (true, found))
        clearly_lower = a[:, None] < 0.85 * a
        assert clearly_lower.sum() >= len(results)
        assert (b[:, None] < b)[clearly_lower].all(), (metric, a, b)


def test_the_reference_has_far_less_noise_and_knows_about_how_much():
    reference, frame = clip_of(captures()).reference, simulated()[END]
    error = relative_error(reference.depth, frame.truth).mean()
    assert np.isfinite(reference.depth).mean() > 0.5
    assert error < relative_error(frame.depth, frame.truth).mean() / 2
    assert reference.noise == pytest.approx(error, rel=0.5)


def test_nothing_that_the_clip_shows_gets_into_its_reference():
    frames, patch = captures(), np.s_[60:80, 90:110]
    for number in range(END - LENGTH + 1, END + 1):
        depth = frames[number].depth.copy()
        depth[patch] *= 0.99
        frames[number] = replace(frames[number], depth=depth)
    clip = clip_of(frames)
    assert [capture.name for capture in clip.captures] == list(map(str, range(18, 30)))
    change = clip.reference.depth / clip_of(captures()).reference.depth - 1
    assert abs(np.nanmedian(change[patch])) < 0.001


def test_what_moved_is_left_out():
    frames, bar = captures(), np.s_[40:110, 100:102]
    assert np.isfinite(clip_of(frames).reference.depth[bar]).mean() > 0.5
    depth = frames[END].depth.copy()
    depth[bar] *= 0.9
    frames[END] = replace(frames[END], depth=depth)
    assert np.isnan(clip_of(frames).reference.depth[bar]).mean() > 0.95


def test_a_recording_without_a_reference_says_why():
    frames, rng = captures(), np.random.default_rng(0)
    first = frames[0]

    def cause(depths):
        return clip_of([replace(first, depth=depth.astype("f4")) for depth in depths]).reference

    assert cause(first.depth * rng.normal(1, 0.003, (50, 150, 200))) == Shortfall.STILL
    assert cause(np.zeros((50, 150, 200))) == Shortfall.NO_DEPTH
    assert clip_of(frames[:16], end=15).reference == Shortfall.SHORT
    rooms = [next(sequence(RIG, 1, seed=seed, things=4)).depth for seed in range(10)]
    assert isinstance(cause(rooms[n] for n in rng.integers(10, size=50)), Shortfall)


def test_a_recording_that_is_shorter_than_it_said_still_gives_a_clip():
    (clip,) = clips(recording(captures()[:5], length=1000), [500], LENGTH)
    assert (clip.index, len(clip.captures), clip.reference) == (4, 5, Shortfall.SHORT)


def test_frames_far_from_every_clip_are_not_decoded():
    first, loaded = captures()[0], []
    frames = (lambda n=n: loaded.append(n) or first for n in range(5000))
    list(clips(Recording(frames, 5000, "test", Tally()), [1000], 1))
    assert 900 < min(loaded) < max(loaded) < 1100


def test_examples_of_a_range_use_no_frame_outside_it(kinect_clip, tmp_path):
    for name in ("rgb.txt", "depth.txt", "camera.txt"):
        (tmp_path / name).write_text((kinect_clip / name).read_text())
    for name in ("rgb", "depth"):
        (tmp_path / name).mkdir()
        for path in sorted((kinect_clip / name).iterdir())[4:26]:  # the others cannot be read
            (tmp_path / name / path.name).symlink_to(path)
    (tmp_path / "rgb/00.jpg").symlink_to(kinect_clip / "rgb/00.jpg")  # gives the camera's size
    found = list(examples(tmp_path, frames=range(4, 26, 8)))
    assert [example.number for example in found] == [4, 12, 20]
    assert all(0.002 < relative_error(e.depth, e.reference).mean() < 0.01 for e in found)
    with pytest.raises(DsrError, match="too few frames"):
        list(examples(kinect_clip, frames=range(6)))
