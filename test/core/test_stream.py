"""What a stream adds to a single frame: history, and the result's other planes."""

from dataclasses import replace

import numpy as np
import pytest
from worlds import clutter, share_differing

from dsr_ros import DsrError, Upsampler
from dsr_ros.simulation.sequences import registered_rig, sequence

RIG = registered_rig(192, 144)


@pytest.fixture(scope="module")
def up():
    return Upsampler(device="cpu")


@pytest.fixture(scope="module")
def captures():
    return list(sequence(RIG, 10, "stereo", seed=3))


def feed(stream, captures):
    return [stream(c.depth, c.color, rig=RIG, stamp=c.stamp) for c in captures][-1]


def error(depth, capture):
    return np.minimum(np.abs(depth / capture.truth - 1), 0.03).mean()


@pytest.mark.parametrize("noise", ["stereo", "structured light", "time of flight"])
def test_cleaning_and_then_history_lower_each_kind_of_noise(up, noise):
    *_, last = captures = list(sequence(RIG, 10, noise, seed=1, things=5))
    depths = last.depth, up(last.depth, last.color), feed(up.stream(), captures).depth
    sensor, cleaned, fused = (error(depth, last) for depth in depths)
    assert cleaned < 0.6 * sensor
    assert (
        fused < (0.95 if noise == "stereo" else 1.02) * cleaned  # cleaning leaves little of grain
    )  # it leaves little of that


def test_a_clean_sensor_is_left_nearly_alone(up):
    [capture] = sequence(RIG, 1, "none", seed=2)
    assert np.percentile(np.abs(up(capture.depth, capture.color) / capture.truth - 1), 90) < 4e-4


def test_smoothing_scales_the_cleaning_and_zero_turns_it_off(up, captures):
    stream, changes = up.stream(temporal=False), []
    for stream.smoothing in (0, 0.5, 1):
        changes.append(np.median(np.abs(feed(stream, captures[:1]).depth / captures[0].depth - 1)))
    assert changes[0] < 1e-6
    assert changes[1] == pytest.approx(changes[2] / 2, rel=0.15)


@pytest.mark.parametrize("bad", [-0.1, 2.5, np.nan, "1"])
def test_bad_smoothing_is_named(bad):
    with pytest.raises(DsrError, match="smoothing"):
        Upsampler(device="cpu", smoothing=bad)


@pytest.mark.parametrize("cause", ["reset", "gap", "jump back", "calibration", "off", "off and on"])
def test_history_is_dropped(up, captures, cause):
    stream, (*earlier, last) = up.stream(), captures
    feed(stream, earlier)
    stamp, rig = last.stamp + {"gap": 2, "jump back": -0.2}.get(cause, 0), RIG
    if cause == "reset":
        stream.reset()
    if cause == "calibration":
        lens = replace(RIG.color, fx=RIG.color.fx + 2)
        rig = replace(RIG, depth=lens, color=lens)
    if cause.startswith("off"):
        stream.temporal = False
        feed(stream, earlier[-1:])
        stream.temporal = cause.endswith("on")
    result = stream(last.depth, last.color, rig=rig, stamp=stamp).depth
    np.testing.assert_array_equal(result, up(last.depth, last.color, rig=rig))


def test_another_scene_is_not_blended_with_the_last(up, captures):
    stream, [other] = up.stream(), sequence(RIG, 1, "stereo", seed=8)
    feed(stream, captures)
    result = stream(other.depth, other.color, rig=RIG).depth
    assert share_differing(result, up(other.depth, other.color), 0.002) < 0.01


def test_history_fills_no_hole(up, captures):
    stream, depth = up.stream(), captures[-1].depth.copy()
    feed(stream, captures[:-1])
    depth[40:60, 50:53] = np.nan
    np.testing.assert_array_equal(
        stream(depth, captures[-1].color, rig=RIG).mask == 0, np.isnan(depth)
    )


def test_streams_share_an_upsampler_and_nothing_else(up, captures):
    alone, first, second = feed(up.stream(), captures).depth, up.stream(), up.stream()
    for capture in captures:
        second(capture.depth[::-1] * 2, capture.color)
        result = feed(first, [capture])
    np.testing.assert_array_equal(result.depth, alone)


def test_the_unit_does_not_matter_to_history(up, captures):
    millimetres = [capture._replace(depth=1000 * capture.depth) for capture in captures]
    results = feed(up.stream(), captures).depth, feed(up.stream(), millimetres).depth / 1000
    assert share_differing(*results, 3e-4) < 0.005


def test_a_bad_frame_costs_no_history(up, captures):
    stream = up.stream()
    feed(stream, captures[:-1])
    for bad in ({"stamp": np.nan}, {"stamp": "now"}, {"scale": 2}):
        with pytest.raises(DsrError):
            stream(captures[0].depth, rig=RIG, **bad)
    np.testing.assert_array_equal(
        feed(stream, captures[-1:]).depth, feed(up.stream(), captures).depth
    )


def test_sigma_tells_the_error_and_is_higher_at_edges_and_with_short_history(up, captures):
    short, long = (feed(up.stream(), captures[start:]) for start in (-1, 0))
    truth = captures[-1].truth
    errors = np.abs(short.depth - truth)
    assert np.mean(errors < short.sigma) > 0.55 > np.mean(errors < short.sigma / 8)
    assert np.median(long.sigma / short.sigma) < 0.95
    at_edges = np.hypot(*np.gradient(np.log(truth))) > 0.1
    assert np.median((long.sigma / truth)[at_edges]) > 3 * np.median(long.sigma / truth)


@pytest.mark.parametrize("dtype", [np.uint16, np.float64])
def test_a_result_keeps_its_planes_through_later_frames(up, dtype):
    depth, color, _ = clutter(2)
    depth, stream = np.nan_to_num(1000 * depth).astype(dtype), up.stream()
    early, late = up.stream()(depth, color), stream(depth, color)
    sigma, mask = early.sigma, early.mask
    stream(depth[::-1], color)
    np.testing.assert_array_equal(late.sigma, sigma)
    np.testing.assert_array_equal(late.mask, mask)
    assert (sigma.dtype, mask.dtype, set(np.unique(mask))) == (np.float32, np.uint8, {0, 1, 2})
    np.testing.assert_array_equal(np.isfinite(sigma), late.depth > 0)
    np.testing.assert_array_equal(mask > 0, late.depth > 0)
    assert 1 < np.nanmedian(sigma) < 30  # millimetres
