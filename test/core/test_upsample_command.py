"""`dsr upsample`: units, further outputs, and folders."""

import json
from pathlib import Path

import numpy as np
import pytest

from dsr_ros import Camera, DsrError, Rig, Upsampler
from dsr_ros.cli.main import main
from dsr_ros.files import read_depth, write_image
from dsr_ros.stills import frames_in

DEPTH = np.full((24, 32), 2000, "u2")
DEPTH[8:16, 8:16] = 1000
DEPTH[:4, 24:] = 0
COLOR = np.full((48, 64, 3), (200, 100, 0), "u1")
CAMERA = Camera(64, 48, 64, 64, 31.5, 23.5)
RIG = Rig(CAMERA.resized(32, 24), CAMERA, translation=(0.05, 0, 0))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    def info(c):
        return {"width": c.width, "height": c.height, "k": [c.fx, 0, c.cx, 0, c.fy, c.cy, 0, 0, 1]}

    monkeypatch.chdir(tmp_path)
    write_image("color.png", COLOR)
    write_image("depth.png", DEPTH)
    write_image("mm.tif", DEPTH.astype("f4"))
    pose = {"rotation": RIG.rotation, "translation": RIG.translation}
    rig = {"depth": info(RIG.depth), "color": info(RIG.color), "depth_to_color": pose}
    Path("rig.json").write_text(json.dumps(rig))


def upsample(arguments):
    return main(["upsample", *arguments.split()])


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()


@pytest.mark.parametrize("option", ["--rig rig.json", "--max-range 5", "--output-encoding 16UC1"])
def test_float_millimetres_are_refused_where_metres_matter(capsys, option):
    assert upsample(f"mm.tif color.png -o out.npy {option}") == 1
    assert "--depth-unit 0.001" in capsys.readouterr().err
    assert upsample(f"mm.tif color.png -o out.npy {option} --depth-unit 0.001") == 0
    assert read_depth("out.npy")[40, 40] == pytest.approx(2000, abs=5)


def test_the_unit_places_the_depth_and_is_kept():
    assert upsample("mm.tif color.png -o plain.tif") == 0
    assert upsample("mm.tif color.png -o moved.tif --rig rig.json --depth-unit 0.001") == 0
    plain, moved = (np.flatnonzero(read_depth(f"{n}.tif")[24] < 1500) for n in ("plain", "moved"))
    assert moved.mean() - plain.mean() == pytest.approx(3.2, abs=1)


def test_range_limits_that_remove_most_readings_are_reported(capsys):
    assert upsample("depth.png color.png -o out.png --max-range 1.5") == 0
    assert 900 < read_depth("out.png").max() < 1100
    assert "out of range" in capsys.readouterr().err


def test_float_metres_in_the_depth_cameras_view_with_a_mask():
    options = "--rig rig.json --view depth --output-encoding 32FC1 --mask mask.png --picture p.png"
    assert upsample(f"depth.png color.png -o out.tif {options}") == 0
    depth = read_depth("out.tif")
    assert (depth.shape, depth[20, 20]) == (DEPTH.shape, pytest.approx(2, abs=0.005))
    np.testing.assert_array_equal(read_depth("mask.png"), depth > 0)


def test_sigma_is_in_the_outputs_unit():
    assert upsample("depth.png color.png -o mm.png --sigma in_mm.tif") == 0
    assert upsample("depth.png color.png -o m.tif --sigma in_m.tif --output-encoding 32FC1") == 0
    millimetres, metres = (np.nanmedian(read_depth(f"in_{unit}.tif")) for unit in ("mm", "m"))
    assert 0 < millimetres < 100 and 0 < metres < 0.1


@pytest.mark.parametrize("calibration", ["--rig rig.json", "--intrinsics 64 64 31.5 23.5"])
def test_a_coloured_cloud(calibration):
    assert upsample(f"depth.png color.png -o out.ply --points-step 2 {calibration}") == 0
    header, body = Path("out.ply").read_bytes().split(b"end_header\n", 1)
    cloud = np.frombuffer(body, [("xyz", "<f4", 3), ("rgb", "u1", 3)])
    assert f"element vertex {len(cloud)}\n".encode() in header and 600 < len(cloud) < 24 * 32
    box = cloud["xyz"][cloud["xyz"][:, 2] < 1.5]
    shift = 0.05 * ("rig" in calibration)
    assert box.mean(0) == pytest.approx([shift - 0.125, 0, 1], abs=0.03)
    assert (cloud["rgb"] == COLOR[0, 0]).all()


@pytest.mark.parametrize("temporal", [False, True])
def test_a_folder_has_history_only_on_request(capsys, temporal):
    Path("d").mkdir(), Path("c").mkdir()
    noise = np.random.default_rng(0).integers(0, 12, (3, *DEPTH.shape), "u2")
    frames = dict(zip((9, 10, 11), DEPTH + noise * (DEPTH > 0), strict=True))
    for number, depth in frames.items():
        write_image(f"d/depth_{number}.png", depth)
        write_image(f"c/color_{number:04}.png", COLOR)
    assert upsample("d c -o out --mask masks" + " --temporal" * temporal) == 0
    assert ("with history" in capsys.readouterr().out) == temporal
    stream = Upsampler().stream(temporal)
    for number, depth in frames.items():
        expected = stream(depth, COLOR)
        np.testing.assert_array_equal(read_depth(f"out/depth_{number}.png"), expected.depth)
        np.testing.assert_array_equal(read_depth(f"masks/depth_{number}.png"), expected.mask)


@pytest.mark.parametrize(
    ("depths", "colors"),
    [
        (["d/a.png", "d/b.npy"], ["c/a.jpg", "c/b.png", "c/spare.png"]),
        (["d/frame-2.depth.png", "d/frame-10.depth.png"], ["d/frame-2.c.png", "d/frame-10.c.png"]),
        (["d/9.990.png", "d/10.023.png"], ["c/9.98.png", "c/10.02.png", "c/10.04.png"]),
    ],
)
def test_files_pair_by_name_number_or_time(depths, colors):
    touch(*depths, *colors, "d/notes.txt", "d/._a.png")
    frames = frames_in(Path("d"), Path(colors[0]).parent, 0.02)
    assert [(str(f.depth), str(f.color)) for f in frames] == list(zip(depths, colors, strict=False))


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["d/1.png", "d/2.png", "c/1.png", "c/3.png"], "no partner in c, the first being 2.png"),
        (["d/1.00.png", "c/1.05.png"], "max_skew"),
        (["d/1.png", "d/1.tif", "c/1.png"], "the same frame"),
        (["d/left_1.png", "d/right_1.png", "c/1.png"], "the same frame"),
    ],
)
def test_files_are_never_paired_by_their_order(names, cause):
    touch(*names)
    with pytest.raises(DsrError, match=cause):
        frames_in(Path("d"), Path("c"), 0.02)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("depth.png color.png -o out.ply", "--intrinsics"),
        ("depth.png color.png -o out.png --sigma sigma.png", "sigma.png"),
        ("depth.png color.png -o out.png --temporal", "folders"),
        ("d color.png -o out", "two folders"),
        ("d --scale 2 -o out.png", "--format"),
        ("d --scale 2 -o d --overwrite", "holds inputs"),
    ],
)
def test_a_mistake_writes_nothing(capsys, arguments, cause):
    touch("d/a.png")
    before = set(Path().rglob("*"))
    assert upsample(arguments) == 1
    assert cause in capsys.readouterr().err
    assert set(Path().rglob("*")) == before
