import re
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import Consumer, launch, metres, until
from rosgraph_msgs.msg import Clock
from std_msgs.msg import String

from dsr_ros.files import read_color
from dsr_ros.messages import decode_depth, nanoseconds, read_camera

sys.path.append(str(Path(__file__).parents[1] / "bags"))
from bagmaker import DEPTH, MS, OUTPUT, OUTPUT_INFO, START, Take, dsr, read
from viewermaker import Recording

PATIENT = "max_age:=30", "color_wait:=0.5"


def errors(log):
    return [float(error) for error in re.findall(r"mean error ([\d.]+) mm", log)]


def test_the_demo_improves_on_its_input_draws_it_and_ends(tmp_path):
    picture = tmp_path / "before and after.png"
    with launch("demo:=true", "demo_seconds:=1", f"demo_picture:={picture}", *PATIENT) as launched:
        assert launched.wait() == 0
        before, after = errors(launched.log)
        assert after < 0.8 * before
        assert launched.said("320x240 to 640x480") and "Traceback" not in launched.log
    assert read_color(picture).shape[1] > 4 * 640


def test_the_demo_replays_a_tum_folder(shared_data):
    folder = shared_data / "real" / "tum_fr1_rpy"
    with launch(f"demo:={folder}", "demo_seconds:=1", *PATIENT) as launched:
        assert launched.wait() == 0
        before, after = errors(launched.log)
        assert after < 1.5 * before  # the reference has the sensor's noise
        assert launched.said("160x120 to 640x480 at scale 4")


def replay(node, bag, *arguments, namespace=""):
    consumer = Consumer(node, namespace)
    with launch(f"bag:={bag}", "color_wait:=0.5", *arguments) as launched:
        until(node, lambda: launched.process.poll() is not None)
        assert launched.wait() == 0 and "Traceback" not in launched.log
    assert consumer.frames
    return consumer


@pytest.mark.parametrize("ros1", [False, True], ids=["sqlite", "ros1"])
def test_replay_gives_the_pixels_of_dsr_bag_and_ends(node, tmp_path, ros1):
    bag, copy = (tmp_path / (name + ".bag" * ros1) for name in ("take", "copy"))
    take = Take(frames=8, ros1=ros1, period=200 * MS)
    take.rows[0] = "/tf_static", START + 700 * MS, take.tf()  # later than the first images
    take.write(bag, "SQLITE3")
    ticks, lines = [], []
    node.create_subscription(Clock, "/clock", ticks.append, 100)
    node.create_subscription(String, "/chatter", lines.append, 100)
    consumer = replay(node, bag)

    assert dsr("bag", bag, copy) == 0
    offline = zip(read(copy, OUTPUT), read(copy, OUTPUT_INFO), strict=True)
    offline = {nanoseconds(depth): (depth, info) for depth, info in offline}
    assert {nanoseconds(depth) for depth, _ in consumer.frames} == offline.keys()
    for depth, info in consumer.frames:
        expected, expected_info = offline[nanoseconds(depth)]
        np.testing.assert_array_equal(decode_depth(depth), decode_depth(expected), strict=True)
        assert read_camera(info) == read_camera(expected_info)
    assert lines[-1].data == "line 7"
    assert ticks[-1].clock.sec == START // 10**9 + 1


def test_replay_of_a_realsense_viewer_recording(node, shared_data):
    consumer = replay(node, shared_data / "real" / "realsense_d435.bag")
    depth = metres(consumer.frames[-1][0])
    assert depth.shape == (480, 640) and np.isfinite(depth).mean() > 0.3


def test_replay_of_the_viewers_sqlite_keeps_its_unit(node, tmp_path):
    consumer = replay(node, Recording("text with zstd", delay=25 * MS).save(tmp_path))
    assert len({nanoseconds(depth) for depth, _, _ in consumer.with_color}) == 4
    assert metres(consumer.frames[-1][0])[24, 32] == pytest.approx(1, abs=0.01)


def test_replay_loses_no_frame_of_the_camera_in_its_namespace(node, tmp_path):
    """The frames come far faster than they are computed, and the transform is on /tf alone."""
    take, base = Take(frames=20, lag=0, period=MS // 10), Take()
    take.rename("^/camera", "/wrist/camera")
    base.rename("^/camera", "/base/camera")
    take.rows += base.rows
    take.rename("/tf_static", "/tf")
    consumer = replay(node, take.write(tmp_path / "in"), "namespace:=wrist", namespace="/wrist")
    stamps = {nanoseconds(depth) for depth, _ in consumer.frames}
    assert stamps == {START + number * MS // 10 for number in range(20)}


def test_replay_that_publishes_nothing_fails(tmp_path):
    take = Take()
    for image in take.on(DEPTH):
        image.encoding = "8UC1"
    with launch(f"bag:={take.write(tmp_path / 'in')}") as launched:
        assert launched.wait() != 0
        assert launched.said("no usable frame.*8UC1") and "Traceback" not in launched.log


def test_replay_of_no_bag_fails(tmp_path):
    with launch(f"bag:={tmp_path / 'absent'}") as launched:
        assert launched.wait() != 0
        assert launched.said("absent: no such file") and "Traceback" not in launched.log
