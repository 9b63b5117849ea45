"""`dsr upsample`, `doctor` and `bench`, and what all verbs share."""

import re

import numpy as np
import pytest
from worlds import clutter

from dsr_ros import Upsampler
from dsr_ros.cli.main import VERBS, main
from dsr_ros.files import read_color, read_depth, write_image

DEPTH, COLOR, _ = clutter(4)
MILLIMETRES = np.nan_to_num(DEPTH * 1000).astype(np.uint16)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_image("color.png", COLOR)
    write_image("depth.png", MILLIMETRES)


@pytest.mark.parametrize("verb", VERBS)
def test_help_has_an_example(verb, capsys):
    with pytest.raises(SystemExit):
        main([verb, "--help"])
    assert re.search(rf"examples?:\n\s+dsr {verb}", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("suffix", "depth"), [("png", MILLIMETRES), ("tiff", DEPTH), ("npy", DEPTH)]
)
def test_upsample_gives_the_librarys_pixels(suffix, depth):
    write_image(f"in.{suffix}", depth)
    assert main(f"upsample in.{suffix} color.png -o out.{suffix} --picture p.png".split()) == 0
    np.testing.assert_array_equal(read_depth(f"out.{suffix}"), Upsampler()(depth, COLOR))
    assert read_color("p.png").shape[1] > 3 * COLOR.shape[1]


def test_upsample_without_colour():
    assert main(["upsample", "depth.png", "--scale", "2", "-o", "out.png"]) == 0
    np.testing.assert_array_equal(read_depth("out.png"), Upsampler()(MILLIMETRES, scale=2))


def test_upsample_an_unregistered_pair(shared_data):
    names = ("depth.png", "color.jpg", "calibration.json")
    depth, color, rig = (str(shared_data / "real/azure_kinect" / name) for name in names)
    assert main(["upsample", depth, color, "--rig", rig, "-o", "out.png"]) == 0
    result = read_depth("out.png")
    assert result.shape == (720, 1280)
    assert 0.3 < np.mean(result > 0) < 0.8


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.png color.png -o out.png", "absent.png"),
        ("color.png depth.png -o out.png", "color.png"),
        ("depth.png -o out.png", "--scale"),
        ("depth.png color.png -o depth.png", "--overwrite"),
        ("depth.png color.png -o out.jpg", "out.jpg"),
        ("depth.png color.png -o out.png --picture out.png", "both"),
    ],
)
def test_a_mistake_gets_one_line(capsys, arguments, cause):
    assert main(["upsample", *arguments.split()]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    np.testing.assert_array_equal(read_depth("depth.png"), MILLIMETRES)


def test_doctor_covers_every_path(capsys):
    assert main(["doctor", "--prepare", "64x48"]) == 0
    report = capsys.readouterr().out
    for path in ("tensorrt", "tensorrt_rtx", "torch"):
        assert re.search(rf"^{path} +(no|works): \w", report, re.MULTILINE)
    assert re.search(r"^cpu +works", report, re.MULTILINE)
    assert "64x48 is ready" in report


def test_bench_reports_stages_floors_and_peers(capsys):
    assert main(["bench", "--cases", "vga", "--peers", "global-smoother", "--seconds", "0"]) == 0
    report = capsys.readouterr().out
    for figure in ("median", "percentile", "memory", "edges in", "enlarge", "refine", "smoother"):
        assert float(re.search(rf"{figure} +([\d.]+)", report)[1]) > 0
    assert re.search(r"[\d.]+ times the floor", report)
