"""The library's contract, for every shipped model."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from worlds import clutter, kinect, share_differing

from dsr_ros import DsrError, Upsampler
from dsr_ros.compute.cpu import CpuBackend
from dsr_ros.models.model import SHIPPED, Model
from dsr_ros.pipeline.patches import layout

DEPTH, COLOR, TRUTH = clutter(4)


@pytest.fixture(scope="module", params=["sensor", "bicubic", "paper"])
def any_model(request):
    return Upsampler(request.param, "cpu")


@pytest.fixture(scope="module")
def up():
    return Upsampler(device="cpu")


@pytest.mark.parametrize("factor", [1000, 0.037])
def test_the_unit_does_not_matter(any_model, factor):
    scaled = any_model(DEPTH * np.float32(factor), COLOR) / factor
    assert share_differing(scaled, any_model(DEPTH, COLOR), 2e-4) < 0.002


def test_millimetres_agree_with_metres(any_model):
    whole = np.nan_to_num(DEPTH * 1000).round().astype(np.uint16)
    result = any_model(whole, COLOR)
    assert result.dtype == np.uint16
    metres = np.nan_to_num(any_model(whole / 1000, COLOR))
    assert np.mean(np.abs(result - 1000 * metres) > 0.7) < 0.002


@pytest.mark.parametrize("nothing", [0, np.nan, np.inf, -np.inf, -1, 1e300])
def test_holes_never_bleed(any_model, nothing):
    depth = np.full((20, 24), 2.0)
    depth[5:12, 6:15] = depth[:, 20] = nothing
    holes = (depth != 2).repeat(4, 0).repeat(4, 1)
    np.testing.assert_array_equal(np.isnan(any_model(depth, scale=4)), holes)
    result = any_model(depth, COLOR[:80, :96])  # which may move an outline out, by under a cell
    assert np.isnan(result[holes]).all()
    assert np.isfinite(result).reshape(20, 4, 24, 4).any((1, 3))[depth == 2].all()
    np.testing.assert_allclose(result[np.isfinite(result)], 2, rtol=2e-3)


def test_only_lone_dropouts_with_agreeing_neighbours_are_filled(any_model):
    depth = np.full((20, 24), 2.0)
    depth[:, 18:] = 3
    kept = np.zeros(depth.shape, bool)
    kept[10, 3:6] = kept[14:16, 8:10] = kept[5, 18] = True
    depth[kept] = depth[3, 3] = depth[3, 8:10] = depth[6, 12] = depth[7, 13] = 0
    np.testing.assert_array_equal(np.isnan(any_model(depth, scale=2))[::2, ::2], kept)


def test_a_frame_leaves_no_trace_on_the_next(any_model):
    first, alone = any_model(DEPTH, COLOR), any_model(DEPTH, scale=4)
    assert np.isnan(any_model(np.zeros_like(DEPTH), COLOR)).all()
    any_model(DEPTH[::-1] * 2, COLOR[::-1])
    np.testing.assert_array_equal(any_model(DEPTH, scale=4), alone)
    np.testing.assert_array_equal(any_model(DEPTH, COLOR), first)


def test_tiles_and_threads_change_nothing(any_model, monkeypatch):
    for scale in any_model.scales:
        depth, color, _ = clutter(scale, 300 // scale + 1, 270 // scale + 1)
        whole = any_model(depth, color)
        with monkeypatch.context() as patch:
            patch.setattr(CpuBackend, "tile_pixels", 1)
            patch.setattr("dsr_ros.pipeline.patches._HALOS", 3)
            tiled = Upsampler(any_model.model.folder, "cpu", threads=3)(depth, color)
        assert share_differing(tiled, whole, 1e-5) < 1e-4


@given(
    st.integers(1, 3000), st.integers(1, 900), st.sampled_from([1, 4, 8, 32]), st.integers(0, 60)
)
def test_tiles_cover_the_image_with_their_halos(height, most, multiple, halo):
    rows, tiles = layout(height, most, multiple, halo)
    assert [y for _, decided in tiles for y in range(height)[decided]] == list(range(height))
    for top, decided in tiles:
        assert top % multiple == rows % multiple == 0
        assert top == 0 or decided.start - top >= halo
        assert top + rows >= min(decided.stop + halo, height)
        assert top + rows < height + multiple


@settings(max_examples=25)
@given(st.integers(1, 20), st.integers(1, 20), st.sampled_from([1, 1.5, 2, 3, 4, 7.5, 8, 12]))
def test_any_size_and_ratio(up, rows, columns, scale):
    result = up(np.full((rows, columns), 1234, np.uint16), scale=scale)
    assert result.shape == (round(rows * scale), round(columns * scale))
    assert set(np.unique(result)) <= {0, 1234}
    assert (result[:-8, :-8] == 1234).all()


def test_the_far_end_of_uint16_never_wraps(up):
    depth = np.tile(np.linspace(60000, 65535, 16).astype(np.uint16), (8, 1))
    result = up(depth, scale=4)
    assert ((result == 0) | (result > 59000)).all()


def test_memory_layout_and_float_type_do_not_matter(up):
    expected = up(DEPTH, COLOR)
    frozen = np.asfortranarray(COLOR)
    frozen.flags.writeable = False
    for depth in (DEPTH.astype(">f4"), DEPTH.astype(float), np.ma.masked_invalid(DEPTH)):
        result = up(depth, frozen)
        assert result.dtype == depth.dtype
        np.testing.assert_array_equal(result, expected)
    grey = COLOR[..., 1]
    np.testing.assert_array_equal(up(DEPTH, grey), up(DEPTH, np.dstack([grey] * 3)))


def test_the_result_is_the_callers(up):
    first = up(DEPTH, COLOR)
    kept, out = first.copy(), np.empty_like(first)
    assert up(DEPTH * 2, COLOR, out=out) is out
    np.testing.assert_array_equal(first, kept)
    assert share_differing(out, 2 * kept, 2e-4) < 0.002


def test_callers_may_share_one(up):
    frames = [DEPTH * factor for factor in (1, 2, 3, 4)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda depth: up(depth, COLOR), frames))
    np.testing.assert_array_equal(results, [up(depth, COLOR) for depth in frames])


def test_refinement_can_be_switched(up):
    plain = Upsampler(device="cpu", refine=False)
    assert share_differing(plain(DEPTH, COLOR), up(DEPTH, COLOR), 1e-5) > 0.01
    plain.refinement = plain.model.refinement
    np.testing.assert_array_equal(plain(DEPTH, COLOR), up(DEPTH, COLOR))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ({"depth": DEPTH}, "give scale= or rig="),
        ({"depth": COLOR, "scale": 2}, "HxW"),
        ({"depth": COLOR[..., 0], "scale": 2}, "uint16 or float"),
        ({"depth": DEPTH[:0], "scale": 2}, "empty"),
        ({"depth": DEPTH, "scale": 0}, "from 1 up"),
        ({"depth": DEPTH, "scale": 1000}, "over the limit"),
        ({"depth": DEPTH, "color": COLOR / 255}, "uint8"),
        ({"depth": DEPTH, "color": COLOR[:60]}, "aspect ratio"),
        ({"depth": DEPTH, "color": COLOR, "scale": 2}, "176x120, where 88x60"),
        ({"depth": DEPTH, "rig": kinect()}, "44x30, where 96x84"),
        ({"depth": DEPTH, "rig": kinect(), "scale": 2}, "not both"),
        ({"depth": DEPTH, "color": COLOR, "out": DEPTH}, "out must be"),
    ],
)
def test_mistakes_are_named(up, call, cause):
    with pytest.raises(DsrError, match=cause):
        up(**call)


@pytest.mark.parametrize(
    "bad", [{"device": "tpu"}, {"threads": 0}, {"model": "no/such/model"}], ids=str
)
def test_bad_settings_are_named(bad):
    with pytest.raises(DsrError, match=str(next(iter(bad.values())))):
        Upsampler(**bad)


def test_a_model_refuses_to_shrink_depth_to_fit_its_scales():
    with pytest.raises(DsrError, match="under 2 times"):
        Upsampler("bicubic", "cpu")(DEPTH, scale=1)


def test_a_device_by_name_never_falls_back():
    code = "import dsr_ros; print(dsr_ros.Upsampler().path); dsr_ros.Upsampler(device='cuda')"
    code = f"import os; os.environ['CUDA_VISIBLE_DEVICES'] = ''; {code}"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.startswith("cpu")
    assert "DsrError: device cuda does not work here" in done.stderr


def test_inference_loads_no_ros_torch_or_cuda():
    code = (
        "import sys, numpy, dsr_ros; dsr_ros.Upsampler(device='cpu')(numpy.ones((8, 8)), scale=2);"
        "print({'rclpy', 'torch', 'cupy', 'tensorrt'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("model", "name"),
    [("sensor", "x4.safetensors"), ("sensor", "model.json"), ("paper", "x4.onnx")],
)
def test_a_damaged_model_names_the_file(tmp_path, model, name):
    folder = shutil.copytree(SHIPPED / model, tmp_path / "copy")
    (folder / name).write_bytes((folder / name).read_bytes()[:-40])
    with pytest.raises(DsrError, match=name):
        Upsampler(folder, "cpu")(DEPTH, COLOR)
    (folder / name).unlink()
    with pytest.raises(DsrError, match=name):
        Upsampler(folder, "cpu")(DEPTH, COLOR)


@given(st.data(), st.none() | st.integers(-2, 9) | st.text(max_size=3) | st.just([]) | st.just({}))
def test_any_edit_of_a_description_loads_or_is_named(tmp_path_factory, data, value):
    part = fields = json.loads((SHIPPED / "sensor" / "model.json").read_text())
    while isinstance(part[key := data.draw(st.sampled_from(sorted(part)))], dict):
        if data.draw(st.booleans()):
            break
        part = part[key]
    part[key] = value
    folder = tmp_path_factory.mktemp("model")
    (folder / "model.json").write_text(json.dumps(fields))
    try:
        assert Model.load(folder).scales
    except DsrError as error:
        assert "model.json" in str(error)


@pytest.mark.parametrize("folder", sorted(SHIPPED.iterdir()), ids=lambda path: path.name)
def test_shipped_models_are_small(folder):
    assert sum(path.stat().st_size for path in folder.iterdir()) < 2_000_000
