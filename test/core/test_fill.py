"""Hole filling, on scenes whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from worlds import Board, camera, capture, kinect, rotation, trace

from dsr_ros import Rig, Upsampler
from dsr_ros.pipeline.recall import OLDEST

LENS = camera(160, 120, 150)
SAME = Rig(LENS, LENS)
BOX = Board(0.8, x=(-0.15, 0.1), y=(-0.1, 0.12), color=(230, 40, 40))
ROOM = [Board(2, (0.5, 0.1)), Board(2, (-0.6, 0.2)), Board(1.9, (0, -0.9))]
SPOT = np.s_[55:65, 75:85]


@pytest.fixture(scope="module")
def up():
    return Upsampler(device="cpu", fill_holes=True)


@pytest.mark.parametrize("tilt", [(0, 0), (0.5, -0.3), (0, 1.8)])
@pytest.mark.parametrize("scale", [1, 2])
def test_a_printed_hole_in_a_surface_closes_without_a_mark(up, tilt, scale):
    rig = Rig(LENS, LENS.resized(160 * scale, 120 * scale))
    depth, color, truth = capture([Board(1, tilt)], rig)
    depth[50:66, 60:78] = 0
    color[50 * scale : 66 * scale : 3, 60 * scale : 78 * scale] = 250
    result = up.stream(temporal=False)(depth, color, rig=rig)
    hole = np.kron(depth == 0, np.ones((scale, scale), bool))
    assert np.abs(result.depth / truth - 1)[hole].max() < 1e-3
    np.testing.assert_array_equal(result.mask, 1 + hole)
    relative = result.sigma / result.depth
    assert relative[hole].min() > np.median(relative[~hole])


@settings(max_examples=15)
@given(st.floats(-0.8, 0.8), st.floats(-0.8, 0.8), st.integers(0, 999))
def test_whatever_is_filled_in_a_plane_lies_on_it(up, across, down, seed):
    rng = np.random.default_rng(seed)
    depth, color, truth = capture([Board(1.5, (across, down))], SAME)
    for top, left, height, width in rng.integers(0, (120, 160, 16, 16), (6, 4)):
        depth[top : top + height, left : left + width] = np.nan
    result = up(depth, rng.integers(0, 256, color.shape, np.uint8), rig=SAME)
    assert np.nanmax(np.abs(result / truth - 1)) < 0.005
    assert np.isnan(result).sum() <= np.isnan(depth).sum() / 2


@pytest.mark.parametrize("look", ["contrast", "camouflage", "none"])
def test_shadows_take_the_far_surface(up, look):
    rig = Rig(LENS, LENS, translation=(0.06, 0, 0))
    box = BOX if look == "contrast" else replace(BOX, color=(90, 90, 90))
    depth, color, truth = capture([Board(3), box], rig)
    result = up.stream(temporal=False)(depth, None if look == "none" else color, rig=rig)
    filled = result.mask == 2
    assert filled.sum() > 250
    assert np.mean(np.abs(result.depth / truth - 1)[filled] < 0.01) > 0.95
    assert np.isfinite(result.depth[:, 5:]).all()


def test_measured_cells_stay_as_they_are(up):
    depth, color, _ = capture(ROOM, SAME)
    depth *= np.random.default_rng(0).normal(1, 0.001, depth.shape).astype(np.float32)
    depth[SPOT] = np.nan
    stream = up.stream(temporal=False)
    filled = stream(depth, color, rig=SAME).depth
    stream.fill_holes = False
    plain = stream(depth, color, rig=SAME).depth
    assert np.isnan(plain[SPOT]).all()
    assert np.isfinite(filled).all()
    np.testing.assert_allclose(np.where(np.isnan(plain), np.nan, filled), plain, rtol=1e-3)


@pytest.mark.parametrize("rig", [SAME, kinect()])
@pytest.mark.parametrize("value", [-np.inf, 0.1, 9, np.inf])
def test_what_is_out_of_range_is_not_filled(up, rig, value):
    rig = replace(rig, min_range=0.3, max_range=5)
    depth, color, _ = capture([Board(2)], rig)
    depth[40:46, 44:50] = value
    stream = up.stream(temporal=False)
    filled = stream(depth, color, rig=rig).depth
    stream.fill_holes = False
    plain = stream(depth, color, rig=rig).depth
    assert np.isnan(plain[20:-20, 50:-40]).any() or rig.color == LENS
    assert np.isnan(filled).sum() >= max(36, 0.98 * np.isnan(plain).sum())


def test_what_has_no_evidence_stays_invalid(up):
    depth, color, _ = capture([Board(2)], SAME)
    depth[:, 80:], color[:60, 80:] = np.nan, 255
    result = up(depth, color, rig=SAME)
    assert np.isnan(result[:50, 83:]).all()
    assert np.isnan(result[:, 97:]).all()
    assert np.isnan(up(depth, rig=SAME)[:, 83:]).all()
    assert np.isnan(up(depth * np.nan, color, rig=SAME)).all()


def test_what_the_depth_camera_cannot_see_stays_invalid(up):
    rig = Rig(camera(80, 60, 150), LENS, translation=(0.05, 0, 0))
    depth, color, _ = capture([Board(1)], rig)
    assert np.isfinite(up(depth, color, rig=rig)).sum() <= 81 * 61


def test_an_opening_that_the_depth_camera_saw_through_stays_open(up):
    rig = Rig(LENS, LENS, translation=(0.1, 0, 0))
    sides = [((-0.1, -0.03), (-0.1, 0.1)), ((0.03, 0.1), (-0.1, 0.1))]
    frame = [Board(0.6, x=a, y=b) for pair in sides for a, b in (pair, pair[::-1])]
    depth, color, truth = capture([Board(3), *frame], rig)
    assert np.mean(up(depth, color, rig=rig)[52:64, 75:88] < 1) < 0.05
    assert (truth[52:64, 75:88] == 3).all()


def turning(number, boards):
    depth, color = trace(boards, LENS, rotation(0, 0.3 * number, 0), (0.002 * number, 0, 0))
    return depth, color


def test_history_fills_a_hole_for_some_frames(up):
    boards, stream = (
        [*ROOM, Board(1.5, x=(-0.04, 0.08), y=(-0.06, 0.04), color=(91, 90, 90))],
        up.stream(),
    )
    for number in range(OLDEST + 5):
        truth, color = turning(number, boards)
        depth = truth.copy()
        if number > 2:
            depth[46:68, 58:96] = np.nan
        result = stream(depth, color, rig=SAME)
        board = color[..., 0] == 91
        found = np.mean(np.abs(result.depth[board] / truth[board] - 1) < 0.01)
        assert found > 0.75 if number <= OLDEST + 2 else found == 0


@pytest.mark.parametrize("break_", ["reset", "off"])
def test_stale_history_fills_nothing(up, break_):
    stream = up.stream()
    stream(*turning(0, [*ROOM, Board(1.5, x=(-0.03, 0.03), y=(-0.02, 0.04))]), rig=SAME)
    depth, color = turning(0, ROOM)
    if break_ == "reset":
        stream.reset()
    else:
        stream.fill_holes = False
        stream(depth, color, rig=SAME)
        stream.fill_holes = True
    depth[53:68, 73:88] = np.nan
    assert stream(depth, color, rig=SAME).depth[SPOT].min() > 1.7


def test_history_does_not_show_through_what_has_come_before_it(up):
    stream = up.stream()
    stream(*turning(0, ROOM), rig=SAME)
    depth, color = turning(0, [*ROOM, BOX])
    depth[SPOT] = np.nan
    np.testing.assert_allclose(stream(depth, color, rig=SAME).depth[SPOT], 0.8, rtol=0.01)


def test_a_speckle_goes_only_if_history_and_colour_contradict_it(up):
    stream = up.stream()
    depth, color = turning(0, ROOM)
    stream(depth, color, rig=SAME)
    depth[30, 40] = depth[30, 120] = depth[80, 30:50] = 1
    color[30, 120] = 255
    result = stream(depth, color, rig=SAME).depth
    assert np.isnan(result[30, 40])
    assert result[30, 120] < 1.1
    assert (result[80, 30:50] < 1.1).all()
    assert stream(depth, color, rig=SAME).depth[30, 40] < 1.1
