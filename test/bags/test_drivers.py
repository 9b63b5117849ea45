"""Each driver's recording goes through `dsr bag`, and what comes out is the scene or a refusal."""

import re
from dataclasses import replace

import numpy as np
import pytest
from bagmaker import OUTPUT, OUTPUT_INFO, dsr, read
from drivers import (
    AZURE,
    DRIVERS,
    IFM,
    KINECT2,
    ORBBEC,
    REALSENSE,
    aligned,
    focused,
    judge,
    record,
    rectified,
)

from dsr_ros.settings.preset import presets


@pytest.fixture
def run(tmp_path):
    """Frames to the output's (image, camera_info, colour or None) of each."""

    def run(frames, *options):
        source, target = record(tmp_path / "in", *frames), tmp_path / "out"
        assert dsr("bag", source, target, "--device", "cpu", "--with-color", *options) == 0
        images, infos = read(target, OUTPUT), read(target, OUTPUT_INFO)
        colors = read(target, "/depth_upsampled/color") or [None] * len(images)
        assert len(images) == len(frames)
        return list(zip(images, infos, colors, strict=True))

    return run


def test_every_preset_has_a_stand_in():
    assert presets().keys() <= DRIVERS.keys()


@pytest.mark.parametrize("name", DRIVERS)
def test_a_driver_is_found_unaided_and_shows_the_scene(run, name):
    ((image, info, color),) = run([DRIVERS[name].frame()])
    assert color is not None
    judge(DRIVERS[name], image, info, color)


@pytest.mark.parametrize(
    ("driver", "mistake"),
    [
        (REALSENSE, "--color-rectified"),
        (IFM, "--depth-rectified"),
        (KINECT2, "--depth-topic=/kinect2/sd/image_depth"),
        (KINECT2, "--extrinsics=[-0.052,0,0,0,0,0,1]"),
    ],
)
def test_the_scene_shows_a_wrong_lens_bias_or_pose(run, driver, mistake):
    (output,) = run([driver.frame()], mistake)
    with pytest.raises(AssertionError):
        judge(driver, *output)


@pytest.mark.parametrize("name", ["azure_kinect", "ifm", "realsense aligned"])
def test_the_raw_grid_comes_with_a_lens_that_opencv_understands(run, name):
    judge(DRIVERS[name], *run([DRIVERS[name].frame()], "--no-rectify")[0])


@pytest.mark.parametrize("absent", ["nothing", "/rgb/image_raw", "/rgb/camera_info", "/tf_static"])
def test_the_depth_view_needs_nothing_of_the_colour_camera(run, absent):
    frame = [row for row in AZURE.frame() if row[0] != absent]
    ((image, info, color),) = run([frame], "--view", "depth")
    assert (image.width, image.height) == AZURE.depth.size
    assert (color is not None) == (absent == "nothing")
    judge(AZURE, image, info, view="depth", coverage=0.8)


def test_the_settings_in_force_are_told_once(run, capsys):
    run([IFM.frame(number) for number in range(3)])
    (line,) = [line for line in capsys.readouterr().out.splitlines() if "preset" in line]
    for fact in "preset ifm", "radial", "0.05 to 10 m", "inverse lens", "model:=sensor":
        assert fact in line


@pytest.mark.parametrize("others", [(), ORBBEC.others], ids=["unidentified", "identified"])
def test_tenths_of_a_millimetre_do_not_pass_in_silence(run, capsys, others):
    run([replace(ORBBEC, size=10, others=others).frame()])
    assert re.search("most readings are out of range.*depth[-_]unit", capsys.readouterr().out)


RENAMED_IFM = IFM.changed({"frame": "tof"}, {"frame": "picture"})
REGISTERED = aligned(ORBBEC, ORBBEC.depth.topic)
CONFLICTS = {
    "a Kinect v2 with no calibration of its pose": (
        replace(KINECT2, turn=(0, 0, 0), told=(0, 0, 0)),
        "52 mm apart.*set extrinsics",
        ["--extrinsics", "[-0.052, 0, 0, 0, 0, 0, 1]"],
    ),
    "an ifm with other frame ids": (RENAMED_IFM, "set camera to ifm", ["--camera", "ifm"]),
    "another camera's distance": (
        AZURE.changed({"topic": "/tof/distance"}, {"topic": "/webcam/rgb"}),
        "radial to true or false",
        ["--no-radial"],
    ),
    "aligned depth beside colour that was rectified later": (
        replace(REGISTERED, color=rectified(ORBBEC.color, "image_rect_color")),
        "set depth_rectified",
        ["--no-depth-rectified"],
    ),
    "aligned depth under the depth camera's frame id": (
        REGISTERED.changed({"frame": ORBBEC.depth.frame}, told=ORBBEC.position),
        "as if aligned.*set extrinsics",
        ["--extrinsics", "[0, 0, 0, 0, 0, 0, 1]"],
    ),
}


@pytest.mark.parametrize("name", CONFLICTS)
def test_a_conflict_is_refused_with_the_setting_that_settles_it(run, name, tmp_path, capsys):
    driver, cause, options = CONFLICTS[name]
    frame = driver.frame()
    assert dsr("bag", record(tmp_path / "refused", frame), tmp_path / "nothing") != 0
    assert re.search(cause, capsys.readouterr().err)
    judge(driver, *run([frame], *options)[0])


@pytest.mark.parametrize("topic", ["/robot_1/tf_static", "/robot_1/tf", "/elsewhere/tf_static"])
def test_tf_in_a_namespace(run, topic):
    driver = replace(REALSENSE.under("/robot_1/sensors"), tf=topic)
    judge(driver, *run([driver.frame()])[0])


def test_a_robots_own_tf_beats_the_global_one_and_its_neighbours(run):
    driver = replace(REALSENSE.under("/robot_1"), tf="/robot_1/tf_static")
    wrong = replace(driver, position=(0.2, 0, 0)).transforms()
    strangers = [("/tf_static", wrong), ("/robot_2/tf_static", wrong)]
    judge(driver, *run([strangers + driver.frame(), strangers + driver.frame(1)[2:]])[1])


@pytest.mark.parametrize("info_first", [False, True])
def test_each_frame_of_a_focusing_lens_has_its_own_camera(run, info_first):
    focals = [200, 200, 200, 210, 220, 205]
    drivers = [replace(focused(focal), info_first=info_first) for focal in focals]
    outputs = run([driver.frame(number) for number, driver in enumerate(drivers)])
    np.testing.assert_allclose([info.k[0] for _, info, _ in outputs], focals)
    judge(drivers[-1], *outputs[-1])
