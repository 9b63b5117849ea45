"""Sintel, ARKitScenes and pairs are tested on small files written to their specifications."""

import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from dsr_ros import DsrError
from dsr_ros.datasets import arkit, middlebury, open_scenes, sintel, tum
from dsr_ros.files import write_image

READERS = [middlebury.read_calibration, arkit.read_turns, tum.read_list, tum.Trajectory]
WORDS = ["cam0=[", "doffs=", "baseline=", "video_id", "sky_direction", "Up", "nan", "1e999", "0"]
WORDS += ["1", "-2.5", " ", ",", "\n", "\r", "#", '"', "\0", "é", "0 0 0 0 0 0 1\n"]
positive = st.floats(1e-3, 1e4)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("text")


def put(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_image(path, image)


def grey(height, width):
    return np.full((height, width, 3), 128, np.uint8)


def millimetres(height, width, value=2000):
    return np.full((height, width), value, np.uint16)


def dpt(depth):
    return struct.pack("<fii", 202021.25, *depth.shape[::-1]) + depth.astype("<f4").tobytes()


@pytest.mark.parametrize(
    ("name", "count", "metric"), [("train", 35, 4), ("validation", 3, 3), ("paper_test", 4, 0)]
)
def test_real_middlebury(shared_data, name, count, metric):
    scenes = list(open_scenes(shared_data / name))
    assert len(scenes) == count
    medians = [np.nanmedian(scene.depth) for scene in scenes if not scene.disparity]
    assert len(medians) == metric
    assert all(1 < median < 6 for median in medians)


def test_middlebury_2014_is_in_metres(tmp_path):
    put(tmp_path / "a/im0.png", grey(1, 2))
    put(tmp_path / "a/disp0.pfm", np.array([[30, np.inf]], "f4"))
    (tmp_path / "a/calib.txt").write_text(
        "cam0=[1000 0 1; 0 1000 1; 0 0 1]\ndoffs=20\nbaseline=100"
    )
    for path in (tmp_path, tmp_path / "a"):
        assert open_scenes(path).names == ["a"]
        np.testing.assert_allclose(open_scenes(path)[0].depth, [[2, np.nan]])


@given(positive, positive, positive, st.sampled_from(["", " "]), st.sampled_from(["\n", "\r\n"]))
def test_calib_txt_in_any_spacing(folder, focal, offset, baseline, gap, end):
    lines = [f"cam0=[{gap}{focal} 0 1;]", f"{gap}doffs={gap}{-offset}", f"baseline{gap}={baseline}"]
    (folder / "calib.txt").write_bytes(end.join(lines).encode("utf-8-sig"))
    assert middlebury.read_calibration(folder / "calib.txt") == (focal, -offset, baseline / 1000)


@pytest.mark.parametrize("read", READERS)
@given(st.lists(st.sampled_from(WORDS), max_size=20))
def test_any_text_is_read_or_refused_by_name(folder, read, words):
    (folder / "any.txt").write_bytes("".join(words).encode())
    try:
        assert read(folder / "any.txt") is not None
    except DsrError as error:
        assert str(error).count("any.txt") == 1


def test_sintel_is_in_metres_without_the_sky(tmp_path):
    put(tmp_path / "training/final/alley/frame_0001.png", grey(1, 2))
    (tmp_path / "training/depth/alley").mkdir(parents=True)
    (tmp_path / "training/depth/alley/frame_0001.dpt").write_bytes(dpt(np.array([[3.5, 1e11]])))
    (scene,) = open_scenes(tmp_path)
    assert scene.name == "alley/frame_0001"
    np.testing.assert_array_equal(scene.depth, [[3.5, np.nan]])


@given(arrays("f4", array_shapes(min_dims=2, max_dims=2)), st.integers(1, 200))
def test_a_dpt_file_is_read_whole_or_not_at_all(folder, depth, lost):
    (folder / "a.dpt").write_bytes(dpt(depth))
    np.testing.assert_array_equal(sintel.read_dpt(folder / "a.dpt"), depth)
    (folder / "a.dpt").write_bytes(dpt(depth)[:-lost])
    with pytest.raises(DsrError, match=r"a\.dpt"):
        sintel.read_dpt(folder / "a.dpt")


def write_arkit(root, sky, size=(60, 80), coarse=(12, 16)):
    color = grey(*size)
    color[: size[0] // 2, : size[1] // 2] = 255  # the top left quarter
    put(root / "Training/41/wide/41_1.5.png", color)
    put(
        root / "Training/41/highres_depth/41_1.5.png",
        np.where(color[..., 0] > 128, 1000, 0).astype("u2"),
    )
    put(root / "Training/41/lowres_depth/41_1.5.png", millimetres(*coarse))
    (root / "metadata.csv").write_text(
        f"video_id,visit_id,sky_direction,fold\n41,NA,{sky},Training"
    )


@pytest.mark.parametrize(
    ("sky", "shape", "corner"),
    [
        ("Up", (48, 64), (0, 0)),
        ("Left", (64, 48), (0, -1)),
        ("Down", (48, 64), (-1, -1)),
        ("Right", (64, 48), (-1, 0)),
    ],
)
def test_arkit_frames_are_turned_upright(tmp_path, sky, shape, corner):
    write_arkit(tmp_path, sky)
    for path in (tmp_path, tmp_path / "Training", tmp_path / "Training/41"):
        (scene,) = open_scenes(path, 4)
        assert scene.depth.shape == shape == tuple(4 * side for side in scene.sensed.shape)
        assert (scene.depth[corner], scene.color[corner][0], scene.sensed[0, 0]) == (1, 255, 2)
        assert np.isnan(scene.depth).mean() == 0.75


def test_arkit_sizes_follow_the_benchmark(tmp_path):
    write_arkit(tmp_path, "Up", (1440, 1920), (192, 256))
    scenes = [open_scenes(tmp_path, scale)[0] for scale in (2, 4, 8)]
    assert [(scene.sensed.shape, scene.depth.shape) for scene in scenes] == [
        ((192, 256), (384, 512)),
        ((192, 256), (768, 1024)),
        ((180, 240), (1440, 1920)),
    ]


def test_arkit_never_guesses_where_the_sky_is(tmp_path):
    write_arkit(tmp_path, "NA")
    with pytest.raises(DsrError, match="no sky_direction for video 41"):
        open_scenes(tmp_path)


def test_pairs_are_in_metres_and_read_only_when_asked_for(tmp_path):
    for name, depth in {"a.png": millimetres(4, 6), "b.npy": np.full((4, 6), 2.0)}.items():
        put(tmp_path / "depth" / name, depth)
        put(tmp_path / "color" / f"{name[0]}.jpg", grey(4, 6))
        put(tmp_path / "sensed" / name, depth[::2, ::2])
    scenes = open_scenes(tmp_path, 2)
    assert all((scene.depth == 2).all() and scene.sensed.shape == (2, 3) for scene in scenes)
    (tmp_path / "depth/a.png").write_bytes(b"")
    assert [scene.name for scene in open_scenes(tmp_path)[1:]] == ["b"]


def test_pairs_that_do_not_match_are_named(tmp_path):
    put(tmp_path / "depth/hall.png", millimetres(4, 6))
    put(tmp_path / "color/hall.png", grey(8, 6))
    with pytest.raises(DsrError, match="hall: the colour is 6x8 but the depth is 6x4"):
        open_scenes(tmp_path)[0]
    put(tmp_path / "color/yard.png", grey(4, 6))
    with pytest.raises(DsrError, match=r"yard\.png has no partner"):
        open_scenes(tmp_path)


@pytest.mark.parametrize(("name", "cause"), [("", "holds no Middlebury"), ("typo", "no such")])
def test_a_wrong_path_is_named(tmp_path, name, cause):
    with pytest.raises(DsrError, match=cause):
        open_scenes(tmp_path / name)


def test_real_tum(kinect_clip):
    recording = tum.Tum(kinect_clip)
    assert (len(recording.frames), recording.camera.fx) == (32, 258.65)
    assert all(recording.trajectory.at(frame.stamp) is not None for frame in recording.frames)
    assert 0.5 < np.nanmedian(open_scenes(recording.folder)[0].depth) < 3


@given(st.lists(st.integers(0, 40), min_size=1, unique=True), st.integers(-15, 15), st.randoms())
def test_tum_pairs_each_image_once_with_the_nearest(folder, numbers, skew, random):
    depths = random.sample(numbers, random.randint(1, len(numbers)))
    for name, frames, late in (("rgb", numbers, 0), ("depth", depths, skew / 1000)):
        lines = (f"{1e9 + n / 30 + late:.6f} {name}/{n} a.png" for n in frames)
        (folder / f"{name}.txt").write_text("\n".join(["# list", *lines]))
    frames = tum.Tum(folder).frames
    assert [frame.color.name for frame in frames] == [f"{n} a.png" for n in sorted(depths)]
    assert all(frame.color.name == frame.depth.name for frame in frames)


def test_a_tum_camera_is_never_guessed(tmp_path):
    put(tmp_path / "a.png", grey(4, 6))
    for name in ("rgb.txt", "depth.txt"):
        (tmp_path / name).write_text("1 a.png")
    with pytest.raises(DsrError, match=r"camera\.txt"):
        _ = tum.Tum(tmp_path).camera
    (tmp_path / "camera.txt").write_text("5 5 2.5 1.5")
    assert tum.Tum(tmp_path).camera.cx == 2.5


def test_poses_are_interpolated_but_not_across_gaps(tmp_path):
    (tmp_path / "t").write_text("0 0 0 0 0 0 0 1\n0.1 2 0 0 0 0 0.7071 0.7071\n5 0 0 0 0 0 0 1")
    trajectory = tum.Trajectory(tmp_path / "t")
    np.testing.assert_allclose(trajectory.at(0.05)[0], [0.5**0.5, -(0.5**0.5), 0, 1], atol=1e-6)
    assert [trajectory.at(stamp) is None for stamp in (-1, 0, 2, 5, 6)] == [1, 0, 1, 0, 1]
