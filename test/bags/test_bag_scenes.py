import json
import pickle

import numpy as np
import pytest
from bagmaker import COLOR, PERIOD, START, Take, dsr

from dsr_ros import Camera, DsrError, Rig
from dsr_ros.datasets import open_scenes
from dsr_ros.datasets.capture import Capture
from dsr_ros.messages import Settings


@pytest.mark.parametrize(("name", "storage"), [("a", "MCAP"), ("a", "SQLITE3"), ("a.bag", "")])
def test_a_bags_pairs_are_scenes_in_any_order_and_any_process(tmp_path, name, storage):
    take = Take(ros1=not storage)
    take.drop(take.on(COLOR)[1])
    scenes = open_scenes(take.write(tmp_path / name, storage))
    assert scenes.names == ["frame 1", "frame 3", "frame 4"]
    for index, number in [(2, 3), (0, 0), (1, 2)]:
        for scene in (scenes[index], pickle.loads(pickle.dumps(scenes))[index]):
            assert scene.depth[20, 20] == pytest.approx(2 + number / 1000)
            assert (scene.color == 40 + number).all()


def test_colour_is_registered_to_depth_and_what_it_cannot_see_is_unknown():
    depth = np.full((20, 40), 2000, "u2")
    depth[:, 10:20] = 1000
    color = np.zeros((40, 80, 3), "u1")
    color[:, 36:56] = 255  # 0.2 m to the side moves the box by 8 depth pixels, and the wall by 4
    camera = Camera(40, 20, 40, 40, 19.5, 9.5)
    rig = Rig(camera, camera.resized(80, 40), translation=(0.2, 0, 0))
    scene = Capture("box", 0, depth, color, rig).scene()
    unknown = np.isnan(scene.depth[10])
    assert np.flatnonzero(unknown).tolist() == [*range(20, 24), *range(36, 40)]
    assert np.flatnonzero((scene.color[10, :, 0] > 128) & ~unknown).tolist() == [*range(10, 20)]


def test_a_bag_without_pairs_says_how_far_apart_its_images_are(shared_data):
    path = shared_data / "real/realsense_d435.bag"
    with pytest.raises(DsrError, match=r"0\.102 s after"):
        open_scenes(path)
    assert len(open_scenes(path, settings=Settings(max_skew=0.11))) == 1


def test_evaluating_a_bag_keeps_its_topic_names_as_text(tmp_path):
    take = Take(size=(48, 64))
    take.rename("^/camera", "/<script>alert(1)</script>")
    poses = (f"{(START + n * PERIOD) / 1e9} 0 0 0 0 0 0 1" for n in range(-1, 5))
    (tmp_path / "poses.txt").write_text("\n".join(poses))
    options = "--filters", "nearest", "--poses", tmp_path / "poses.txt", "-o", tmp_path / "report"
    assert dsr("eval", take.write(tmp_path / "in"), *options) == 0
    page = (tmp_path / "report/report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)" in page
    studies = json.loads((tmp_path / "report/results.json").read_text())["studies"]
    assert list(studies) == ["deployed", "odometry", "held_back"]
    for row in studies["deployed"]["summary"]:
        assert row["coverage"] > 85
        assert row["flying"] < 0.5
        assert abs(row["shift"]) < 1


def test_a_bag_without_colour_is_evaluated_on_its_depth_alone(tmp_path, capsys):
    take = Take(size=(48, 64))
    take.drop(*take.on(COLOR))
    path = take.write(tmp_path / "in")
    assert dsr("eval", path, "--filters") == 1
    assert "--no-color" in capsys.readouterr().err
    assert dsr("eval", path, "--no-color", "--filters") == 0
    assert "because there are too few frames" in " ".join(capsys.readouterr().out.split())
