"""The `register` stage and the planes of colour, against their references and on odd readings."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import color as plain_color
from references import registration as plain
from worlds import Board, camera, capture, kinect, rotation, share_differing

from dsr_ros import Camera, Rig, Upsampler
from dsr_ros.compute.backend import TILE, tile_shape
from dsr_ros.compute.cpu import CpuBackend
from dsr_ros.geometry import register
from dsr_ros.geometry.registration import Registration
from dsr_ros.pipeline.color import Color
from dsr_ros.pipeline.transfer import Transfer

SCENE = [Board(2, (0.4, -0.3)), Board(0.8, (0.1, 0), (-0.15, 0.1), (-0.1, 0.12), (230, 40, 40))]
SOURCE = camera(90, 70, 80)
RIGS = {
    "one grid": Rig(SOURCE, SOURCE),
    "stereo": Rig(SOURCE, camera(128, 80, 173), rotation(0.3, 0.2, 0.4), (0.015, 0, 0)),
    "two lenses": kinect(),
    "inverse lenses": Rig(
        replace(SOURCE, distortion=(0.5, -0.4, 1e-3, 0, 0.6), inverse=True),
        replace(camera(120, 90, 99, (0.05, -0.02), fisheye=True), inverse=True),
        translation=(0, 0.02, 0),
        radial=True,
    ),
}


@pytest.fixture(scope="module")
def up():
    return Upsampler(device="cpu")


def registration_of(values, rig, scale=1):
    backend = CpuBackend()
    transfer = Transfer(backend, rig, values.dtype)
    transfer.put(values, None)
    return Registration(backend, rig, scale, transfer.depth)


def cells_of(registration):
    for step in registration.steps:
        step()
    return registration.cells


def faulty(rig, dtype, seed=0):
    """The scene with noise, dropouts, a hole, and readings that are too near or too far."""
    rng = np.random.default_rng(seed)
    depth = capture(SCENE, rig)[0] * rng.normal(1, 0.003, rig.depth.shape)
    depth[rng.random(depth.shape) < 0.02] = depth[20:26, 30:37] = 0
    depth[45:50, 40:44], depth[30, 55], depth[50, 55] = 0.2, 65.535, -np.inf
    return np.rint(depth.clip(0) * 1000).astype(dtype) if dtype == "u2" else depth.astype(dtype)


@pytest.mark.parametrize("dtype", ["u2", "f4"])
@pytest.mark.parametrize("name", RIGS)
def test_registration_matches_its_reference(name, dtype):
    rig = replace(RIGS[name], min_range=0.3, max_range=100 if dtype == "u2" else 10)
    values, scale = faulty(rig, dtype), rig.scale((1, 2))
    cells = cells_of(registration_of(values, rig, scale))
    for plane, expected in zip(cells, plain.register(values, rig, scale), strict=True):
        assert np.nansum(expected) > 10
        assert share_differing(plane, expected, 1e-4) < 0.002


@pytest.mark.parametrize("name", RIGS)
@pytest.mark.parametrize("value", [-np.inf, 0.1])
@pytest.mark.parametrize("width", [1, 2])
def test_what_is_too_near_is_never_filled(up, name, value, width):
    rig = replace(RIGS[name], min_range=0.3)
    depth = np.full(rig.depth.shape, 2, np.float32)
    before = np.isnan(up(depth, rig=rig))
    depth[35, 45 : 45 + width] = 0
    assert (np.isnan(up(depth, rig=rig)) == before).all()
    depth[35, 45 : 45 + width] = value
    assert np.isnan(up(depth, rig=rig))[~before].any()
    cells = cells_of(registration_of(depth, rig))
    assert cells.blocked.any()
    assert np.isnan(cells.depth[cells.blocked > 0]).all()


def test_something_too_near_hides_what_lies_behind_it():
    rig = replace(RIGS["stereo"], min_range=0.3, translation=(0.05, 0, 0))
    depth, _, truth = capture([Board(3), Board(0.25, x=(0.02, 0.04))], rig)
    assert np.mean(np.isnan(register(depth, rig))[truth < 1]) > 0.85


@pytest.mark.parametrize("name", RIGS)
def test_saturated_readings_are_invalid(up, name):
    depth = np.full(RIGS[name].depth.shape, 1000, np.uint16)
    depth[30:40, 40:50] = depth[20, 45] = 65535
    assert up(depth, rig=RIGS[name]).max() < 1100


@pytest.mark.parametrize(("coarse", "fine"), [((33, 62), (192, 361)), ((62, 33), (361, 192))])
def test_no_border_is_lost(up, coarse, fine):
    assert np.isfinite(up(np.ones(coarse, np.float32), np.zeros(fine, np.uint8))).all()


@given(st.integers(1, 40), st.integers(1, 40), st.floats(1, 9))
def test_a_resized_view_covers_every_cell(height, width, factor):
    source = Camera(width, height, 50, 50, width / 2, height / 2)
    rig = Rig(source, source.resized(round(width * factor), round(height * factor)))
    cells = cells_of(registration_of(np.ones(source.shape, "f4"), rig, rig.scale((1, 2, 4, 8))))
    np.testing.assert_allclose(cells.depth, 1, rtol=1e-5)


@pytest.mark.parametrize("name", RIGS)
def test_an_interrupted_frame_leaves_nothing_behind(name):
    values = faulty(RIGS[name], "f4")
    registration = registration_of(values, replace(RIGS[name], min_range=0.3))
    expected = np.array(cells_of(registration))
    for count in range(1, len(registration.steps) + 1):
        registration.sensor.values[...] = values[::-1] / 6
        for step in registration.steps[:count]:
            step()
        registration.sensor.values[...] = values
        np.testing.assert_array_equal(cells_of(registration), expected)


@pytest.mark.parametrize("settings", [{}, {"view": "depth"}, {"rectify": True}, {"radial": True}])
def test_a_new_calibration_is_taken_on_in_place(up, settings):
    rig, stream = kinect(**settings), up.stream(temporal=False)
    depth, color, _ = capture(SCENE, rig)
    first, pipeline = stream(depth, color, rig=rig).depth, stream.pipeline
    changed = replace(
        rig,
        depth=replace(rig.depth, cx=47, distortion=(0.02,)),
        color=replace(rig.color, fx=163, fy=163),
        translation=(-0.03, 0, 0),
        max_range=2.1,
    )
    result = stream(depth, color, rig=changed).depth
    assert stream.pipeline is pipeline
    assert share_differing(result, first, 1e-3) > 0.05
    fresh = up.stream(temporal=False)(depth, color, rig=changed).depth
    np.testing.assert_allclose(result, fresh, rtol=1e-5)
    stream(depth, color, rig=replace(changed, output_fraction=0.5))
    assert stream.pipeline is not pipeline


@pytest.mark.parametrize(
    ("rig", "scale"),
    [
        *((Rig(SOURCE, camera(75, 37, 80)), scale) for scale in (1, 2, 3, 4, 8)),
        (kinect(output_fraction=1 / 3), 1),
        (kinect(rectify=True, output_fraction=0.6), 2),
        (replace(RIGS["stereo"], view="depth"), 1),
    ],
)
@pytest.mark.parametrize("sparse", [False, True])
def test_colour_matches_its_reference(rig, scale, sparse):
    sparse = sparse and TILE % scale == 0  # tiles hold whole cells
    backend, rng, shape = CpuBackend(), np.random.default_rng(0), rig.output.shape
    rgb = rng.integers(0, 256, (*rig.color.shape, 3), np.uint8)
    transfer, color = Transfer(backend, rig, np.dtype("f4")), Color.blank(backend, shape, scale)
    transfer.put(np.ones(rig.depth.shape), rgb)
    metres = backend.constant(rng.uniform(0.5, 2, shape))
    tiles = backend.constant(np.indices(tile_shape(shape)).sum(0) % 2 if sparse else np.ones(shape))
    view = None if rig.color_view.same_grid else rig.color_view.on(backend, 1)
    for step in color.read(transfer.rgb, view, metres, tiles if sparse else None):
        step()
    if rig.color_view.resize_only:
        rig = replace(rig, color=rig.color.pinhole)
    expected = plain_color.channels(plain_color.on_output(rgb, rig, metres))
    active = np.kron(tiles, np.ones((TILE, TILE)))[: shape[0], : shape[1]]
    np.testing.assert_allclose(color.fine, expected * active, atol=0.3)
    whole = plain_color.cell_means(active[None], scale)[0] == 1
    means = plain_color.cell_means(expected, scale)
    np.testing.assert_allclose(np.array(color.cells)[:, whole], means[:, whole], atol=0.3)


@pytest.mark.parametrize(
    "view",
    [
        np.s_[:, :, :3],
        np.s_[:, :, 2::-1],
        np.s_[::-1, ::-1, :3],
        np.s_[::-1, :, 1],
        np.s_[:, :, 1:2],
    ],
)
@pytest.mark.parametrize("channels", [3, 4])
def test_colour_of_any_strides_is_staged(view, channels):
    image = np.random.default_rng(0).integers(0, 256, (70, 90, channels), np.uint8)[view]
    transfer = Transfer(CpuBackend(), RIGS["one grid"], np.dtype("u2"))
    transfer.put(np.ones(SOURCE.shape, np.uint16), image)
    assert (transfer.rgb.reshape(70, 90, 3) == image.reshape(70, 90, -1)).all()
