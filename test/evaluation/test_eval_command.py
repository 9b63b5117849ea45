import csv
import json
import re

import numpy as np
import pytest

from dsr_ros.cli.main import main
from dsr_ros.evaluation.accuracy import evaluate_scenes
from dsr_ros.evaluation.filters import FILTERS
from dsr_ros.evaluation.methods import Methods
from dsr_ros.files import read_color, write_image

ODD_NAME = '=1+<img src=x onerror="alert(1)">'


def dsr_eval(*words):
    return main(["eval", *map(str, words)])


def write_box(root, name, edge, color_folder="color"):
    depth = np.full((50, 66), 10000, "u2")
    depth[10:30, edge : edge + 20] = 5000
    depth[36:48, 4:20] = 0
    for folder, image in (
        ("depth", depth),
        (color_folder, np.dstack([depth // 50] * 3).astype("u1")),
    ):
        (root / folder).mkdir(exist_ok=True)
        write_image(root / folder / f"{name}.png", image)


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    root = tmp_path_factory.mktemp("pairs")
    write_box(root, "plain", 12)
    write_box(root, ODD_NAME, 14)
    return root


@pytest.fixture(scope="module")
def report(pairs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    assert dsr_eval(pairs, "--shrink", "nearest", "area", "--scale", 2, 4, "-o", folder) == 0
    return folder


def test_the_papers_bicubic_rows(shared_data):
    methods = Methods(["bicubic"], {})
    (study,) = evaluate_scenes(shared_data / "paper_test", methods, [2, 4], paper=True)
    assert study.tables()[1][1:3] == (
        ["input", "method", "cones", "teddy", "tsukuba", "venus"],
        [
            ["x2 bicubic", "bicubic", "2.5245", "1.9495", "5.7828", "1.3119"],
            ["x4 bicubic", "bicubic", "3.8635", "2.8930", "8.7103", "1.9403"],
        ],
    )


def test_every_method_meets_every_input(report):
    study = json.loads((report / "results.json").read_text())["studies"]["depth"]
    rows = {(row["input"], row["method"]): row for row in study["summary"]}
    inputs = "x2 nearest", "x2 area", "x4 nearest", "x4 area"
    assert list(rows) == [(i, m) for i in inputs for m in (*FILTERS, "model sensor")]
    assert rows["x4 nearest", "nearest"]["flying"] == 0 < rows["x4 nearest", "bilinear"]["flying"]
    frames = [
        f["mae"] for f in study["frames"] if (f["input"], f["method"]) == ("x4 area", "guided")
    ]
    assert rows["x4 area", "guided"]["mae"] == pytest.approx(np.mean(frames))


def test_the_csv_has_the_same_scores_and_no_formula(report):
    study = json.loads((report / "results.json").read_text())["studies"]["depth"]
    rows = list(csv.DictReader((report / "results.csv").read_text().splitlines()))
    expected = [row["rmse"] for row in study["summary"] + study["frames"]]
    assert [float(row["rmse"]) for row in rows] == expected
    assert {row["frame"] for row in rows} == {"", "plain", f"'{ODD_NAME}"}


def test_the_page_stands_alone_and_keeps_names_as_text(report):
    page = (report / "report.html").read_text()
    assert "<img src=x" not in page
    assert "=1+&lt;img src=x" in page
    assert {link[:1] for link in re.findall(r'(?:src|href)="([^"]*)', page)} == {"#", "d"}
    for part in ("method against input", "<polyline", "close-up", ", error", "Among the worst"):
        assert part in page


def test_a_report_is_replaced_only_by_force(pairs, tmp_path, capsys):
    (tmp_path / "results.csv").write_text("mine")
    assert dsr_eval(pairs, "-o", tmp_path) == 1
    assert "--force" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    assert dsr_eval(pairs, "-o", tmp_path, "--force", "--filters", "--frames", 1) == 0
    assert len((tmp_path / "results.csv").read_text().splitlines()) == 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--protocol", "paper", "--model", "sensor"], "needs 8-bit disparity"),
        (["--shrink", "real"], "no real low-resolution input"),
        (["--model", "no_such_model"], "no_such_model"),
        (["--frames", 0], "1 or more"),
        (["--poses", "poses.txt"], "for recordings"),
        (["--at", 1], "for recordings"),
        (["--filters", "bilateral"], "for recordings"),
        (["--picture", "normals.txt"], ".png or .jpg"),
    ],
)
def test_a_mistake_gets_one_line(pairs, capsys, options, cause):
    assert dsr_eval(pairs, *options) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_a_recording_without_truth_or_poses(tmp_path, capsys):
    for number in range(4):
        write_box(tmp_path, number, 14, "rgb")
    write_image(tmp_path / "depth/0.png", np.zeros((50, 66), "u2"))  # a covered lens
    for name in ("rgb", "depth"):
        (tmp_path / f"{name}.txt").write_text("".join(f"{n} {name}/{n}.png\n" for n in range(4)))
    assert dsr_eval(tmp_path, "-o", tmp_path / "report") == 0
    assert capsys.readouterr().out.startswith("Verdict: This recording cannot tell")
    results = json.loads((tmp_path / "report/results.json").read_text())
    assert results["verdict"]["outcome"] == "unknown"
    assert "camera.txt" in results["verdict"]["reference"]["cause"]
    studies = results["studies"]
    assert list(studies) == ["deployed", "held_back"]
    plain, *others = studies["deployed"]["summary"]
    assert (plain["method"], plain["jitter"], plain["flying"]) == ("plain registration", 0, 0)
    assert plain["coverage"] == pytest.approx(100 * (1 - 12 * 16 / 50 / 66))
    assert all(row["coverage"] <= plain["coverage"] + 1e-6 for row in others)  # the hole stays


@pytest.fixture(scope="module")
def kinect_report(kinect_clip, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinect")
    options = "--at", 0.5, 1, "--filters", "bilateral", "librealsense", "guided", "nearest"
    assert dsr_eval(kinect_clip, *options, "-o", folder, "--picture", folder / "normals.png") == 0
    return folder


def test_real_frames_get_a_verdict_at_their_own_scale(kinect_report):
    results = json.loads((kinect_report / "results.json").read_text())
    verdict, study = results["verdict"], results["studies"]["reference"]
    assert (verdict["scale"], verdict["output"], verdict["view_kept"]) == (1, "320x240", 1)
    assert verdict["camera_rate"] == pytest.approx(30, abs=2)
    assert verdict["outcome"] in ("unclear", "mixed")  # two frames settle nothing
    rows = {row["method"]: row for row in study["summary"]}
    assert "nearest" not in rows  # there is nothing to enlarge
    plain = rows["plain registration"]
    assert 0 < verdict["reference"]["noise"] < plain["error"]
    assert verdict["against_untouched"]["error"]["theirs"] == pytest.approx(plain["error"])
    for smoother in ("bilateral", "librealsense spatial", "model sensor"):
        assert rows[smoother]["normals"] < plain["normals"]


def test_the_page_opens_with_the_verdict_and_shows_normals(kinect_report):
    page = (kinect_report / "report.html").read_text()
    assert page.index('id="verdict"') < page.index("<table")
    assert "model sensor, normals" in page
    assert "model sensor, side view" in page
    assert read_color(kinect_report / "normals.png").shape[1] == 4 * (320 + 4)


def test_odometry_on_real_frames(kinect_report):
    results = json.loads((kinect_report / "results.json").read_text())
    rows = {row["method"]: row for row in results["studies"]["odometry"]["summary"]}
    for method in ("plain registration", "model sensor"):
        assert rows[method]["drift_deg"] < rows["standing still"]["drift_deg"] / 2


def test_a_time_outside_the_recording_is_refused(kinect_clip, capsys):
    assert dsr_eval(kinect_clip, "--at", 5) == 1
    assert "from 0 to about 1." in capsys.readouterr().err


def test_simulated_cameras_need_no_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("dsr_ros.evaluation.simulated._WIDTH", 160)
    monkeypatch.setattr("dsr_ros.evaluation.simulated._HEIGHT", 120)
    options = "--scale", 1, "--frames", 1, "--filters", "bilateral", "-o", "report"
    assert dsr_eval("simulated", *options) == 0
    rows = json.loads((tmp_path / "report/results.json").read_text())["studies"]["simulated"]
    normals = {(row["input"], row["method"]): row["normals"] for row in rows["summary"]}
    assert len(normals) == 9
    assert normals["stereo x1", "bilateral"] < normals["stereo x1", "plain registration"]
