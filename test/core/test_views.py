"""The depth camera's own view, colour on the output's grid, and point clouds."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from worlds import Board, camera, capture, kinect, trace

from dsr_ros import DsrError, Rig, Upsampler
from dsr_ros.geometry.cloud import point_cloud
from dsr_ros.result import Result

WALL = Board(3, color=(40, 40, 200))
BOX = Board(0.8, x=(-0.15, 0.1), y=(-0.1, 0.12), color=(230, 40, 40))


@pytest.fixture(scope="module")
def up():
    return Upsampler(device="cpu")


def narrow(**settings):
    """The colour camera sees a third of the depth camera's view."""
    return Rig(camera(160, 90, 80), camera(192, 108, 170), translation=(0.03, 0, 0), **settings)


@pytest.mark.parametrize("settings", [{}, {"rectify": True}, {"output_fraction": 0.5}])
@pytest.mark.parametrize("guided", [True, False])
def test_the_depth_view_is_the_depth_cameras(up, settings, guided):
    rig = kinect(view="depth", **settings)
    depth, color, truth = capture([WALL, BOX], rig)
    result = up(depth, color if guided else None, rig=rig)
    assert result.shape == tuple(side * rig.output_fraction for side in depth.shape)
    assert np.mean(np.abs(result / truth - 1) < 0.01) > 0.98
    assert rig.view_kept() > (0.6 if rig.rectify else 0.99)


def test_an_unknown_view_is_refused():
    with pytest.raises(DsrError, match="view must be color or depth"):
        kinect(view="colour")


def test_the_depth_view_has_no_seam_where_colour_ends(up):
    rig = narrow(view="depth")
    depth, color, truth = capture([Board(1.5, (0.3, 0.1))], rig)
    color[...] = np.random.default_rng(0).integers(0, 256, (*color.shape[:2], 1))
    assert np.abs(up(depth, color, rig=rig) / truth - 1).max() < 0.001


def test_colour_is_fetched_at_each_pixels_depth():
    rig = replace(narrow(view="depth"), translation=(0.06, 0, 0))
    depth, color, _ = capture([WALL, BOX], rig)
    box = cv2.erode(np.uint8(depth < 1), np.ones((3, 3))) > 0
    millimetres = np.rint(depth * 1000).astype(np.uint16)
    for given_depth in (depth, millimetres):
        assert (rig.align(color, given_depth)[box] == BOX.color).all()
    assert (rig.align(color)[box] != BOX.color).any()
    assert (rig.align(color, depth)[:, 0] == WALL.color).all()


def test_a_smaller_output_filters_colour_first():
    lens = camera(180, 90, 150)
    stripes = np.tile(np.uint8([0, 0, 240]), (90, 60))
    for color in (lens, replace(lens, distortion=(0.01,))):
        aligned = Rig(lens, color, output_fraction=1 / 3, rectify=True).align(stripes)
        assert np.abs(aligned[2:-2, 2:-2] - 80.0).max() < 3


def result_of(depth, rig):
    return Result(depth, rig, uncertainty=np.zeros(depth.shape), scale=1)


@pytest.mark.parametrize("view", ["color", "depth"])
def test_points_lie_on_the_scene_in_metres(view):
    rig = kinect(view=view, unit=0.0001)
    pose = np.eye(3, 4) if view == "color" else rig.depth_to_color
    depth, _ = trace([Board(1.5, (0.2, -0.1))], rig.output, pose[:, :3], pose[:, 3])
    depth[10:20] = 0
    points = result_of(np.rint(depth * 10_000).astype(np.uint16), rig).points()
    assert points.dtype == np.float32
    assert points.shape == (np.count_nonzero(depth), 3)
    x, y, z = pose[:, :3] @ points.T + pose[:, 3:]
    np.testing.assert_allclose(z, 1.5 + 0.2 * x - 0.1 * y, atol=2e-4)


@given(st.integers(1, 30), st.integers(1, 30), st.integers(1, 9), st.integers(0, 99))
def test_thinning_keeps_the_nearest_pixel_of_each_block(height, width, step, seed):
    rng, lens = np.random.default_rng(seed), camera(width, height, 20)
    depth = rng.uniform(1, 5, lens.shape).astype(np.float32)
    depth[rng.random(lens.shape) < 0.4] = rng.choice([np.nan, 0, np.inf, -np.inf])
    color = rng.integers(0, 256, (*lens.shape, 3), np.uint8)
    points, colors = point_cloud(depth, Rig(lens, lens), color, step)
    corners = [(y, x) for y in range(0, height, step) for x in range(0, width, step)]
    valid = np.where(depth > 0, depth, np.inf)
    nearest = [valid[y : y + step, x : x + step].min() for y, x in corners]
    assert points[:, 2].tolist() == [z for z in nearest if z < np.inf]
    u, v = np.rint(lens.project(*(points[:, :2] / points[:, 2:]).T)).astype(int)
    np.testing.assert_array_equal(depth[v, u], points[:, 2])
    np.testing.assert_array_equal(color[v, u], colors)


def test_points_that_colour_does_not_see_are_grey():
    rig = narrow(view="depth")
    depth, color, _ = capture([WALL], rig)
    _, colors = result_of(depth, rig).cloud(color)
    seen = (colors == WALL.color).all(1)
    assert seen.mean() == pytest.approx(192 * 108 / 170**2 / (160 * 90 / 80**2), abs=0.02)
    assert (colors[~seen] == 128).all()
    assert result_of(depth, rig).cloud(color[..., 2])[1][seen].tolist() == [[200] * 3] * seen.sum()
    assert result_of(depth, rig).cloud(None)[1] is None


def test_points_need_a_calibration_and_a_sound_step(up):
    depth = np.ones((24, 32), np.float32)
    with pytest.raises(DsrError, match="pass rig="):
        up.stream()(depth, scale=1).points()
    lens = camera(32, 24, 30)
    for step in (0, 1.5, "2"):
        with pytest.raises(DsrError, match="step must be"):
            result_of(depth, Rig(lens, lens)).points(step)
