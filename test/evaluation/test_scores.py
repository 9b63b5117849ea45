import cv2
import numpy as np
import pytest
from skimage.metrics import structural_similarity

from dsr_ros import Camera
from dsr_ros.datasets import Scene
from dsr_ros.datasets.holes import fill_holes
from dsr_ros.evaluation.filters import FILTERS
from dsr_ros.evaluation.metrics import Truth
from dsr_ros.evaluation.odometry import Tracker
from dsr_ros.evaluation.shrinking import WAYS, shrink
from dsr_ros.evaluation.surfaces import Flats, floating, jitter

STEP = np.repeat(np.float32([[1, 3]] * 40), 20, axis=1)
RAMP = (1 / np.linspace(0.4, 0.6, 96, dtype="f4")) * np.ones((96, 1), "f4")  # a slanted plane


def noise(seed, millimetres):
    return np.random.default_rng(seed).normal(0, millimetres / 1000, RAMP.shape).astype("f4")


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_a_filter_keeps_a_wall_and_fills_its_holes(name, dtype):
    depth = np.full((8, 10), 2000, dtype)
    depth[2:4, 3] = 0
    color = np.random.default_rng(0).integers(0, 256, (30, 38, 3), "u1")
    result = FILTERS[name](depth, color)
    assert (result.shape, result.dtype) == ((30, 38), np.float32)
    np.testing.assert_allclose(result, 2000, rtol=2e-3)


@pytest.mark.parametrize("name", ["joint bilateral", "weighted median", "global smoother"])
def test_a_guided_filter_moves_an_edge_to_the_colour(name):
    truth = np.roll(STEP, 1, axis=1)[:, 4:]
    color = np.repeat((truth * 80).astype("u1")[..., None], 3, 2)
    errors = [np.std(FILTERS[n](truth[2::4, 2::4], color) - truth) for n in (name, "nearest")]
    assert errors[0] < errors[1]


def test_a_hole_takes_the_nearest_reading():
    assert fill_holes(np.float32([[1, 0, np.nan, np.inf, -1, 3]])).tolist() == [[1, 1, 1, 3, 3, 3]]


def test_errors_are_taken_where_the_truth_is_known():
    truth = STEP.copy()
    truth[:20] = np.nan
    scores = Truth(truth, 1000).score(np.where(np.isnan(truth), 9, STEP + 0.01))
    assert (scores["mae"], scores["rmse"]) == pytest.approx((10, 10), abs=1e-3)
    assert (scores["flying"], scores["coverage"]) == (0, 100)
    assert scores["ssim"] > 0.999


def test_a_pixel_between_surfaces_flies_but_a_misplaced_edge_does_not():
    between, misplaced = STEP.copy(), STEP.copy()
    between[:, 20], misplaced[:, 20:22] = 2, 1
    assert Truth(STEP).score(between)["flying"] == floating(between, 2) == 2.5
    assert Truth(STEP).score(misplaced)["flying"] == floating(misplaced, 2) == 0


def test_leaving_pixels_out_costs_coverage_and_hides_no_error():
    result = np.where(STEP == 1, STEP, np.nan)
    scores = Truth(STEP).score(result)
    assert (scores["coverage"], scores["mae"]) == (50, 1)


def test_ssim_without_holes_is_the_usual_one():
    result = RAMP + noise(0, 20)
    usual = structural_similarity(RAMP.astype(float), result.astype(float), data_range=1)
    assert Truth(RAMP, span=1).score(result)["ssim"] == pytest.approx(usual)


def test_roughness_and_shift_are_measured_on_flat_tiles_only():
    plain = RAMP + noise(0, 4)
    plain[:, :60] += np.indices((96, 60))[0] // 5 % 2  # slats, which are most of the view
    flats = Flats(plain)
    assert flats.score(plain) == pytest.approx({"roughness": 4, "shift": 0}, abs=0.2)
    assert flats.score(RAMP + 0.005) == pytest.approx({"roughness": 0, "shift": 5}, abs=0.3)


def test_jitter_is_the_noise_and_not_steady_motion():
    frames = [RAMP + 0.02 * i + noise(i, 3) for i in range(3)]
    assert jitter(*frames) == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize("way", [way for way in WAYS if way != "real"])
@pytest.mark.parametrize("disparity", [False, True])
def test_shrinking_is_repeatable_and_keeps_the_depth(way, disparity):
    scene = Scene("ramp", np.zeros((96, 96, 3), "u1"), RAMP * (40 if disparity else 1), disparity)
    coarse = shrink(scene, 4, way)
    np.testing.assert_array_equal(coarse, shrink(scene, 4, way))
    assert np.nanmedian(coarse / scene.depth[2::4, 2::4]) == pytest.approx(1, abs=0.02)


def test_odometry_follows_a_camera_along_a_corner():
    camera, tracker, poses = Camera(160, 120, 130, 130, 79.5, 59.5), Tracker(), []
    texture = cv2.GaussianBlur(np.random.default_rng(0).random((300, 300), "f4"), (0, 0), 2)
    texture = cv2.normalize(texture, None, 0, 255, cv2.NORM_MINMAX)
    x, y = camera.rays()
    mount = np.eye(4)[[1, 2, 0, 3]]  # true poses are those of a camera with other axes
    for step in range(4):
        a, b = (
            0.012 * step,
            0.004 * step**2,
        )  # the camera's x and y; the room is z = 2 - |x|/2 - |y|/2
        walls = [
            (2 - i * a - j * b) / (1 + i * x + j * y) for i in (-0.5, 0.5) for j in (-0.5, 0.5)
        ]
        depth = np.min(walls, 0).astype("f4")
        u, v = (np.float32(150 + 80 * place) for place in (a + x * depth, b + y * depth))
        grey = cv2.remap(texture, u, v, cv2.INTER_LINEAR).astype("u1")
        tracker.add(depth, cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), camera, mount)
        poses.append(np.eye(4))
        poses[-1][:2, 3] = a, b
    errors = tracker.errors([pose @ mount.T for pose in poses], lag=3)
    assert not any(error["lost"] for error in errors)
    assert max(error["ate"] for error in errors) < 4
    assert max(error["step_mm"] for error in errors[1:]) < 6
    assert ["drift_mm" in error for error in errors] == [False, False, False, True]
    assert errors[3]["drift_mm"] < 10  # of 51 that it moved

    tracker.add(np.full_like(depth, np.nan), np.zeros((120, 160, 3), "u1"), camera, mount)
    assert tracker.errors([None] * 5, lag=3)[-1] == {"lost": 1}
