"""What a robot relies on, at each of the default model's scales."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from worlds import clutter

from dsr_ros import Upsampler

ROWS, COLUMNS = 32, 48
pytestmark = pytest.mark.parametrize("scale", [1, 2, 4, 8])


@pytest.fixture(scope="module")
def up():
    return Upsampler(device="cpu")


def enlarge(cells, scale):
    return cells.repeat(scale, 0).repeat(scale, 1)


def paint(mask):
    return np.where(mask[..., None], np.uint8([220, 50, 40]), np.uint8([40, 90, 160]))


def guides(mask):
    """Colour that shows an object, colour that does not, and none."""
    return paint(mask), paint(np.zeros_like(mask)), None


def centres(scale):
    """Each output pixel's place, in coarse pixels."""
    return (np.indices((ROWS * scale, COLUMNS * scale)) + 0.5) / scale


def on_surface(result, *depths):
    return np.min([np.abs(result / depth - 1) for depth in depths], 0) < 0.02


@pytest.mark.parametrize("slant", [0, 0.002, 0.008])
@pytest.mark.parametrize("millimetres", [False, True])
def test_a_painted_wall_stays_flat(up, scale, slant, millimetres):
    coarse, truth = (2000 / (1 + slant * (x - 0.6 * y)) for y, x in (centres(1), centres(scale)))
    y, x = centres(scale)
    pattern = paint((x // 3.3 + y // 5.1) % 2 > 0)
    result = up(coarse.round().astype(np.uint16) if millimetres else coarse, pattern)
    assert np.abs(result / truth - 1).max() < 0.001


@pytest.mark.parametrize("lean", [0, 0.4])
@pytest.mark.parametrize("mixed", [False, True])
def test_a_step_leaves_nothing_in_between(up, scale, lean, mixed):
    y, x = centres(1)
    depth = np.where(x + lean * y < 24, 1.0, 3.0)
    if mixed:
        depth[np.arange(ROWS), np.argmax(depth, 1)] = 2
    y, x = centres(scale)
    for color in guides(x + lean * y < 24 + mixed / 2):
        result = up(depth, color, scale=scale)
        assert on_surface(result, 1, 3).all()
        assert (result[x + lean * y < 22] < 1.01).all()
        assert (result[x + lean * y > 27] > 2.97).all()


@pytest.mark.parametrize("where", [np.s_[:, 20], np.s_[11, :], np.s_[9:11, 9:11], np.s_[15, 15]])
def test_poles_and_small_objects_survive(up, scale, where):
    near = np.zeros((ROWS, COLUMNS), bool)
    near[where] = True
    for color in guides(enlarge(near, scale)):
        result = up(np.where(near, 1.0, 3.0), color, scale=scale)
        nearest = result.reshape(ROWS, scale, COLUMNS, scale).min((1, 3))
        np.testing.assert_allclose(nearest[near], 1, rtol=0.01)


def test_holes_and_missing_lines_stay(up, scale):
    depth = np.full((ROWS, COLUMNS), 2.0)
    depth[4:12, 4:14] = depth[:, 30] = depth[28, 3:6] = depth[range(14, 24), range(14, 24)] = np.nan
    holes = enlarge(np.isnan(depth), scale)
    for color in guides(holes):
        result = up(depth, color, scale=scale)
        assert np.isnan(result[holes]).all()
        assert (
            np.isfinite(result).reshape(ROWS, scale, COLUMNS, scale).any((1, 3))[depth == 2].all()
        )
        np.testing.assert_array_equal(np.isnan(result)[: 13 * scale], holes[: 13 * scale])
        np.testing.assert_allclose(result[np.isfinite(result)], 2, rtol=1e-4)


def test_a_holes_outline_follows_the_colour(up, scale):
    y, x = centres(scale)
    disc = np.hypot(y - 15.3, x - 22.6) < 9
    depth = np.where(disc.reshape(ROWS, scale, COLUMNS, scale).mean((1, 3)) > 0.5, np.nan, 2.0)
    wrong, stairs = (
        np.sum(disc & np.isfinite(d)) for d in (up(depth, paint(disc)), enlarge(depth, scale))
    )
    assert wrong <= stairs / 3


def test_a_slanted_edge_comes_out_straight(up, scale):
    y, x = centres(scale)
    near = x < 14 + 0.37 * y
    depth = np.where(near, 1.0, 3.0).reshape(ROWS, scale, COLUMNS, scale).mean((1, 3))
    widths = (up(depth, paint(near)) < 2).sum(1) - near.sum(1)
    assert widths.std() < 0.6  # output pixels


def test_nothing_passes_the_readings_around_it(up, scale):
    depth, color, _ = clutter(scale)
    result, window = up(depth, color), np.ones((3, 3), np.uint8)
    nearest = enlarge(cv2.erode(np.nan_to_num(depth, nan=9), window), scale)
    farthest = enlarge(cv2.dilate(np.nan_to_num(depth), window), scale)
    assert np.nanmin(result / nearest) > 0.99
    assert np.nanmax(result / farthest) < 1.01


@pytest.mark.parametrize("shift", [-15, 15])
def test_displaced_colour_moves_no_edge_far(up, scale, shift):
    _, x = centres(scale)
    depth = np.where(centres(1)[1] < 24, 1.0, 3.0)
    result = up(depth, paint(x < 24 + shift / scale))
    assert (np.abs((result < 2).sum(1) - 24 * scale) <= scale).all()


def test_noise_is_not_amplified_over_time(up, scale):
    _, color, truth = clutter(scale)
    rng = np.random.default_rng(1)
    clean = truth[scale // 2 :: scale, scale // 2 :: scale]
    frames = [clean * rng.normal(1, 0.004, clean.shape) for _ in range(8)]
    noisy = [(color + rng.normal(0, 2, color.shape)).clip(0, 255).astype(np.uint8) for _ in frames]
    jitter = np.std(list(map(up, frames, noisy)), 0) / truth
    limit = np.mean(np.std(frames, 0) / clean)
    assert np.median(jitter) < 0.7 * limit
    assert np.mean(jitter) < limit


def test_it_beats_plain_enlargement(up, scale):
    depth, color, truth = clutter(scale, 240 // scale, 352 // scale)
    errors = [np.nanmean(np.abs(d - truth)) for d in (up(depth, color), enlarge(depth, scale))]
    assert errors[0] < 0.6 * errors[1]


def test_refining_only_at_edges_is_close_to_refining_everywhere(up, scale):
    depth, color, _ = clutter(scale, 240 // scale, 352 // scale)
    everywhere = Upsampler(device="cpu")
    everywhere.refinement = replace(up.refinement, edge=0)
    gap = np.abs(up(depth, color) / everywhere(depth, color) - 1)
    assert np.nanmean(gap) < 0.0005
    assert np.nanpercentile(gap, 99) < 0.003
