"""Lenses against OpenCV, and registration against ray tracing."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from worlds import PLUMB_BOB, RATIONAL, Board, camera, capture, kinect, rotation, trace

from dsr_ros import Camera, DsrError, Rig, Upsampler
from dsr_ros.geometry import register

LENSES = [((), False), (PLUMB_BOB, False), (RATIONAL, False), ((), True), ((0.02, -0.01), True)]
WALL = Board(3)
BOX = Board(0.8, x=(-0.15, 0.1), y=(-0.1, 0.12), color=(230, 40, 40))


def between(low, high):
    return st.floats(low, high, allow_subnormal=False)


@st.composite
def rigs(draw):
    ratio = draw(between(0.6, 8.5))
    size = (round(side * max(ratio, 1)) + draw(st.integers(0, 7)) for side in (40, 30))
    turn = rotation(
        draw(between(-7, 7)), draw(between(-7, 7)), draw(st.sampled_from([0, 3, 40, 90, 180]))
    )
    return Rig(
        camera(80, 64, 90, *draw(st.sampled_from(LENSES))),
        camera(*size, 90 * ratio, *draw(st.sampled_from(LENSES))),
        turn,
        draw(st.tuples(*[between(-0.05, 0.05)] * 3)),
        rectify=draw(st.booleans()),
    )


@pytest.fixture(scope="module")
def up():
    return Upsampler(device="cpu")


@pytest.mark.parametrize(("distortion", "fisheye"), LENSES)
def test_lenses_are_opencvs(distortion, fisheye):
    lens = camera(640, 480, 500, distortion, fisheye)
    x, y = np.random.default_rng(0).uniform(-0.6, 0.6, (2, 200))
    matrix = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]])
    project, terms = (cv2.fisheye.projectPoints, 4) if fisheye else (cv2.projectPoints, 8)
    points = np.c_[x, y, np.ones_like(x)][:, None]
    expected, _ = project(points, np.zeros(3), np.zeros(3), matrix, np.array(lens.terms[:terms]))
    np.testing.assert_allclose(np.transpose(lens.project(x, y)), expected[:, 0], atol=1e-6)
    np.testing.assert_allclose(lens.unproject(*expected[:, 0].T), [x, y], atol=1e-6)


def inverse_rays(lens):
    """The rays of a lens whose polynomial leads from pixel to ray."""
    v, u = np.indices(lens.shape)
    x, y = (u - lens.cx) / lens.fx, (v - lens.cy) / lens.fy
    radius = np.hypot(x, y)
    if lens.fisheye:
        angle = radius + sum(k * radius ** (3 + 2 * i) for i, k in enumerate(lens.distortion))
        return x * np.tan(angle) / radius, y * np.tan(angle) / radius
    points, zero = np.dstack([x, y, np.ones_like(x)]).reshape(-1, 3), np.zeros(3)
    rays, _ = cv2.projectPoints(points, zero, zero, np.eye(3), np.array(lens.terms))
    return rays.T.reshape(2, *lens.shape)


@pytest.mark.parametrize(
    "lens",
    [
        Camera(224, 172, 128.57, 128.57, 112.28, 82.93, (0.5029, -0.4034, 0, 0, 0.6368)),
        Camera(224, 172, 260, 260, 111.3, 85.2, (0.1, 0.2, 2e-3, -1e-3, -0.1)),
        Camera(128, 80, 57, 57, 63.2, 40.4, (0.02, -0.01, 0.003), fisheye=True),
    ],
)
def test_an_inverse_lens_leads_from_pixel_to_ray(up, lens):
    lens = replace(lens, inverse=True)
    rays, pixels = inverse_rays(lens), np.indices(lens.shape)[::-1]
    np.testing.assert_allclose(lens.rays(), rays, rtol=1e-9)
    np.testing.assert_allclose(lens.project(*rays), pixels, atol=1e-3)
    assert not lens.forward.inverse
    misses = np.abs(lens.forward.project(*rays) - pixels)
    assert misses.max() < 1.5
    assert misses.mean() < 0.2
    ranges = np.hypot(1, np.hypot(*rays)).astype(np.float32)
    np.testing.assert_allclose(up(ranges, rig=Rig(lens, lens, radial=True)), 1, atol=1e-3)


@given(rigs(), st.booleans())
def test_kernels_project_as_cameras_do(rig, inverse):
    color = replace(rig.color, inverse=inverse)
    rig = replace(rig, depth=replace(rig.depth, inverse=not inverse), color=color, view="depth")
    x, y = rig.output.rays()
    x, y, z = np.tensordot(rig.depth_to_color, [x, y, x * 0 + 1, x * 0 + 1 / 0.7], 1)
    expected = np.array(color.project(x / z, y / z))
    seen = ((expected > 0) & (expected < np.reshape(color.shape[::-1], (2, 1, 1)))).all(0)
    places = np.array(rig.color_view.places(0.7))
    np.testing.assert_allclose(places[:, seen], expected[:, seen], atol=0.01)


def test_a_camera_takes_opencvs_arrays_and_whole_floats():
    given = Camera(640.0, np.int64(480), np.float32(500), 500, 320, 240, np.array([PLUMB_BOB]))
    assert repr(given) == repr(Camera(640, 480, 500, 500, 320, 240, PLUMB_BOB))


def test_far_off_rays_do_not_fold_back_into_the_image():
    lens = camera(100, 100, 100, (-0.3,))
    assert np.isnan(lens.project(np.array(1.8), np.array(0.0))).all()
    depth = np.ones((60, 200), np.float32)
    depth[:, :40] = depth[:, -40:] = 0.5  # only the depth camera's wide lens sees these
    result = register(depth, Rig(camera(200, 60, 45), lens))
    np.testing.assert_allclose(result[np.isfinite(result)], 1, atol=1e-4)


@given(between(0.2, 9), between(-0.5, 0.5))
def test_resizing_keeps_pixel_centres(factor, ray):
    lens = camera(640, 480, 500)
    resized = lens.resized(round(640 * factor), 480)
    (u, _), (new, _) = (c.project(np.array(ray), np.array(0.0)) for c in (lens, resized))
    assert new == pytest.approx((u + 0.5) * resized.width / 640 - 0.5, abs=1e-6)


@pytest.mark.parametrize(
    ("ratio", "scale"), [(0.5, 1), (1.2, 1), (1.8, 2), (3.4, 2), (7.5, 8), (20, 8)]
)
def test_scale_choice(ratio, scale):
    assert Rig(camera(64, 48, 50), camera(64, 48, 50 * ratio)).scale((1, 2, 4, 8)) == scale


@settings(max_examples=40)
@given(rigs(), between(-0.5, 0.5), between(-0.5, 0.5))
@example(Rig(camera(80, 64, 90, RATIONAL), camera(40, 30, 54.84375), rotation(1, 0, 90)), 0, 0.5)
def test_planes_come_out_within_a_millimetre_and_whole(up, rig, across, down):
    depth, color, truth = capture([Board(1.5, (across, down))], rig)
    for result in (register(depth, rig), up(depth, color, rig=rig)):
        assert np.nanmax(np.abs(result - truth)) < 1e-3
        x, y = rig.output.rays()
        points = np.dstack([x, y, np.ones_like(x)]) * truth[..., None] - rig.translation
        points = points @ np.reshape(rig.rotation, (3, 3))
        u, v = rig.depth.project(*np.moveaxis(points[..., :2] / points[..., 2:], -1, 0))
        outside = np.maximum(np.abs(u - 39.5) - 40, np.abs(v - 31.5) - 32)  # in depth pixels
        assert np.isfinite(result[outside < -1.5]).all()
        assert np.isnan(result[outside > 1.5]).all()


def _off_surface(result, truth, reach):
    """Valid pixels that match no true depth within `reach` pixels."""
    window = np.ones((2 * reach + 1,) * 2, np.uint8)
    near, far = cv2.erode(truth, window), cv2.dilate(truth, window)
    return np.isfinite(result) & (np.minimum(abs(result / near - 1), abs(result / far - 1)) > 0.02)


@pytest.mark.parametrize("settings", [{}, {"rectify": True}, {"output_fraction": 0.5}])
def test_edges_land_within_a_pixel_and_shadows_stay_invalid(up, settings):
    rig = replace(kinect(**settings), translation=(-0.06, 0, 0))
    depth, color, truth = capture([WALL, BOX], rig)
    result = up(depth, color, rig=rig)
    assert not _off_surface(result, truth, 1).any()
    row = result[len(result) // 2]
    edge = np.flatnonzero(truth[len(result) // 2] < 1)[-1]
    width = rig.output.fx * 0.06 * (1 / 0.8 - 1 / 3)
    assert np.isnan(row[edge + 3 : edge + int(width) - 1]).all()
    assert np.isfinite(row[edge + int(width) + 4 : edge + 30]).all()


@settings(max_examples=40)
@given(rigs())
def test_hidden_background_never_shows_through(rig):
    depth, _, truth = capture([WALL, BOX], rig)
    depth *= np.random.default_rng(0).normal(1, 0.003, depth.shape).astype(np.float32)
    reach = int(rig.output.fx / rig.depth.fx) + 1
    assert not _off_surface(register(depth, rig), truth, reach).any()


@pytest.mark.parametrize("ratio", [0.3, 0.87, 1.2, 1.7])
def test_thin_poles_and_missing_lines_survive_resampling(ratio):
    source = camera(90, 40, 100)
    rig = Rig(source, source.resized(round(90 * ratio), round(40 * ratio)))
    for column in range(40, 48):
        depth = np.full(source.shape, 3, np.float32)
        depth[:, column] = 1
        assert (register(depth, rig).min(1) < 1.01).all()
        depth[:, column] = 0
        assert np.isnan(register(depth, rig)).any(1).all()


def test_radial_range_becomes_z(up):
    lens = camera(64, 48, 46)
    ranges = np.hypot(1, np.hypot(*lens.rays())).astype(np.float32)
    result = up(ranges, rig=Rig(lens, lens.resized(256, 192), radial=True))
    np.testing.assert_allclose(result, 1, atol=1e-4)


def test_units_and_range_limits(up):
    rig = kinect(min_range=1, max_range=4)
    depth, color, _ = capture([WALL, BOX], rig)
    metres = up(depth, color, rig=rig)
    assert np.nanmin(metres) > 2.9
    for unit, own in ((0.001, rig), (0.0001, replace(rig, unit=0.0001))):
        whole = up(np.rint(np.nan_to_num(depth) / unit).astype(np.uint16), color, rig=own)
        assert np.mean(np.abs(whole * unit - np.nan_to_num(metres)) > 0.002) < 0.001
    assert np.nanmax(up(depth, color, rig=kinect(max_range=2))) < 0.82


def test_aligned_colour_matches_the_output():
    rig = kinect(rectify=True, output_fraction=0.7)
    expected = trace([WALL, BOX], rig.output)[1].astype(int)
    aligned = rig.align(trace([WALL, BOX], rig.color)[1])
    assert np.mean(np.abs(aligned - expected).max(-1) > 100) < 0.003


def test_view_kept():
    assert Rig(camera(64, 48, 50), camera(64, 48, 100)).view_kept() == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Camera(64, 48, 0, 0, 0, 0), "not calibrated"),
        (lambda: Camera(64, 48, 50, 50, np.nan, 0), "not finite"),
        (lambda: Camera(64, 48, 50, 50, 0, 0, (1,) * 9), "8 distortion terms"),
        (lambda: Camera(64.5, 48, 50, 50, 0, 0), "whole numbers"),
        (lambda: Camera(64, 48, None, 50, 0, 0), "not a number"),
        (lambda: Camera(9000, 48, 50, 50, 0, 0), "over the limit"),
        (lambda: replace(kinect(), rotation=np.zeros(9)), "not a rotation"),
        (lambda: replace(kinect(), translation=(1, 2)), "3 finite numbers"),
        (lambda: kinect(min_range=2, max_range=1), "no depth lies"),
        (lambda: kinect(output_fraction=0), "output_fraction"),
    ],
)
def test_bad_calibration_is_named(make, cause):
    with pytest.raises(DsrError, match=cause):
        make()
