from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsr_ros import DsrError
from dsr_ros.messages import Settings, find_source
from dsr_ros.settings.preset import presets

DRIVERS = {
    "realsense": "depth/image_rect_raw color/image_raw aligned_depth_to_color/image_raw",
    "azure_kinect": "depth/image_raw rgb/image_raw depth_to_rgb/image_raw",
    "kinect2": "sd/image_depth_rect qhd/image_color_rect sd/image_depth hd/image_color",
    "openni2": "depth/image_raw rgb/image_raw depth/image projector/camera_info",
    "orbbec": "depth/image_raw color/image_raw ir/image_raw",
    "ifm": "tof/distance picture/rgb tof/amplitude",
    "zed": "depth/depth_registered rgb/color/rect/image",
    "oak": "stereo/image_raw rgb/image_raw rgb/image_rect",
    "gazebo": "depth_image image",
    "isaac_sim": "depth rgb",
}


def graph(names, prefix=""):
    return {f"{prefix}/{name}": "sensor_msgs/msg/Image" for name in names.split()}


@pytest.mark.parametrize("prefix", ["", "/robot/front"])
@pytest.mark.parametrize("driver", presets())
def test_each_driver_is_found_in_any_namespace(driver, prefix):
    topics = graph(DRIVERS[driver], prefix)
    source = find_source(topics, Settings())
    assert (source.preset.name, source.depth, source.color) == (driver, *list(topics)[:2])
    assert source.depth_info == source.depth.rpartition("/")[0] + "/camera_info"
    assert source.settings == Settings()


def test_the_names_of_images_identify_no_driver():
    names = DRIVERS["orbbec"]
    assert str(find_source(graph(names), Settings())).startswith("camera: depth /depth/image_raw")
    assert find_source(graph(names), Settings(camera="orbbec")).identified
    assert find_source(graph(f"{names} depth_filter_status"), Settings()).identified
    assert not find_source(graph(f"{names} other/depth_filter_status"), Settings()).identified


def test_raw_topics_come_first_and_compressed_ones_will_do():
    topics = graph("depth/image_rect_raw/compressedDepth depth/image_rect_raw/compressed")
    topics |= graph("color/image_raw color/image_raw/compressed")
    for settings in Settings(), Settings(depth_topic="depth/image_rect_raw"):
        source = find_source(topics, settings)
        assert source.depth == "/depth/image_rect_raw/compressedDepth"
        assert (source.depth_info, source.color) == ("/depth/camera_info", "/color/image_raw")


def test_two_cameras_are_listed_and_anything_that_differs_settles_it():
    topics = graph(DRIVERS["zed"], "/left") | graph(DRIVERS["orbbec"], "/right")
    with pytest.raises(DsrError, match=r"2 cameras.*depth_topic:=/left.*depth_topic:=/right"):
        find_source(topics, Settings())
    assert find_source(topics, Settings(camera="zed")).preset.name == "zed"
    assert find_source(topics, Settings(), "/right").preset.name == "orbbec"
    named = Settings(depth_topic="/right/depth/image_raw")
    assert find_source(topics, named, "/elsewhere").color == "/right/color/image_raw"


def test_a_namespace_never_takes_its_neighbours_camera():
    with pytest.raises(DsrError, match=r"under /left/.*/right/depth/image_raw"):
        find_source(graph(DRIVERS["orbbec"], "/right"), Settings(), "/left")


def test_depth_alone_needs_a_scale():
    with pytest.raises(DsrError, match=r"/tof/distance.*scale"):
        find_source(graph("tof/distance"), Settings())
    source = find_source(graph("tof/distance"), Settings(scale=4))
    assert (source.color, source.preset.name) == ("", "ifm")


def test_the_depth_view_takes_colour_if_there_is_any():
    settings = Settings(view="depth")
    assert find_source(graph(DRIVERS["oak"]), settings).color == "/rgb/image_raw"
    assert find_source(graph("stereo/image_raw"), settings).color == ""
    assert find_source({}, settings.updated({"depth_topic": "/tof"})).depth == "/tof"


def test_named_topics_keep_the_preset_that_fits():
    settings = Settings(depth_topic="/tof/distance", color_topic="/webcam")
    assert find_source({}, settings).preset.name == "ifm"
    assert find_source({}, settings.updated({"depth_topic": "/tof"})).preset.name == "generic"


def test_drivers_that_look_alike_give_no_preset():
    assert find_source(graph("depth/image_raw rgb/image_raw"), Settings()).preset.name == "generic"


def test_tf_is_read_around_the_camera_and_the_node():
    topics = graph(DRIVERS["zed"], "/a/zed") | dict.fromkeys(["/b/tf", "/c/tf"], "TFMessage")
    source = find_source(topics, Settings(depth_topic="/a/zed/depth/depth_registered"), "/c")
    assert source.tf == ("/tf", "/a/tf", "/c/tf", "/a/zed/tf", "/a/zed/depth/tf")


def test_an_unknown_preset_lists_the_known():
    with pytest.raises(DsrError, match=r"'kinect'.*kinect2"):
        find_source({}, Settings(camera="kinect"))


@given(st.sets(st.sampled_from(" ".join(DRIVERS.values()).split()) | st.text("a/.*(", min_size=1)))
def test_whatever_is_found_is_on_the_graph(names):
    topics = graph(" ".join(names))
    with suppress(DsrError):
        source = find_source(topics, Settings())
        assert {source.depth, source.color} <= topics.keys()
