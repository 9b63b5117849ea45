"""The depth view, points, sigma and mask. One launched node serves all of these."""

from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest
from faults import without
from harness import Consumer, launch, metres, until
from sensor_msgs.msg import Image, PointCloud2
from sensor_msgs_py.point_cloud2 import read_points
from stand_ins import PAINT, PINHOLE, WIDE, Driver, StandIn

from dsr_ros.messages import decode_color, decode_depth, nanoseconds, read_camera

DRIVER = Driver(frames=("tof", "webcam"), cameras=(WIDE, PINHOLE))
WALL = 1980  # millimetres from the depth camera


@pytest.fixture(scope="module")
def robot(module_node):
    """Its colour camera comes only once depth is flowing."""
    arguments = "view:=depth", "output_encoding:=32FC1", "color_wait:=2", "max_age:=30"
    with launch("namespace:=base", "device:=cpu", *arguments) as launched:
        camera = StandIn(module_node, replace(DRIVER, color=""), "/base")
        consumer = Consumer(module_node, "/base")
        alone = consumer.next_frame(camera.send, color=False)
        camera.stop()
        camera.driver = DRIVER
        camera.start()
        camera.publish_tf("/tf_static")
        consumer.next_frame(camera.send)
        yield camera, consumer, alone
        assert "Traceback" not in launched.log


def frame(robot, send, **kinds):
    """One frame's depth in metres, and its message on each of these topics."""
    camera, consumer, _ = robot
    heard = {name: {} for name in kinds}
    with ExitStack() as stack:
        for name, kind in kinds.items():

            def keep(message, name=name):
                heard[name][nanoseconds(message)] = message

            topic = f"/base/depth_upsampled/{name}"
            listener = camera.node.create_subscription(kind, topic, keep, 10)
            stack.callback(camera.node.destroy_subscription, listener)
        while True:
            depth = consumer.next_frame(send, color=False)[0]
            if all(any(s < nanoseconds(depth) for s in each) for each in heard.values()):
                break
        until(camera.node, lambda: all(nanoseconds(depth) in each for each in heard.values()))
    others = [each[nanoseconds(depth)] for each in heard.values()]
    assert all(each.header == depth.header for each in others)
    return metres(depth), *others


def xyz(cloud):
    points = read_points(cloud)
    return np.column_stack([points[axis] for axis in "xyz"])


def test_the_depth_view_is_the_depth_cameras_with_or_without_a_colour_camera(robot):
    camera, consumer, alone = robot
    sent = camera.send()
    for depth, info in alone, consumer.answer(sent["depth"]):
        assert (depth.encoding, depth.header.frame_id, read_camera(info)) == ("32FC1", "tof", WIDE)
        np.testing.assert_allclose(metres(depth), WALL / 1000, atol=0.002)


def test_the_cloud_has_each_pixel_and_its_colour_and_outlives_the_colour_camera(robot):
    camera = robot[0]
    depth, cloud = frame(robot, camera.send, points=PointCloud2)
    x, y = WIDE.rays()
    expected = np.dstack([x * depth, y * depth, depth]).reshape(-1, 3)
    np.testing.assert_allclose(xyz(cloud), expected, atol=1e-5)
    bgra = read_points(cloud)["rgb"].copy().view(np.uint8).reshape(*WIDE.shape, 4)
    assert (bgra[15:25, 18:30, 2::-1] == PAINT).all()
    assert (bgra[:, 0, :3] == 128).all()  # beyond the colour camera's view
    with without("color", "color info")(camera):
        _, cloud = frame(robot, camera.send, points=PointCloud2)
    assert [field.name for field in cloud.fields] == ["x", "y", "z"]
    np.testing.assert_allclose(xyz(cloud), expected, atol=0.003)


def test_a_thinned_cloud_keeps_a_thin_pole(robot):
    camera, consumer, _ = robot
    scene = camera.wall()
    scene[:, 21] = 1000
    assert consumer.set(points_step=4)
    _, cloud = frame(robot, lambda: camera.send(scene), points=PointCloud2)
    assert consumer.set(points_step=1)
    assert cloud.width == 12 * 10 and np.count_nonzero(xyz(cloud)[:, 2] < 1.05) == 10


def test_holes_are_filled_on_request_and_marked(robot):
    camera, consumer, _ = robot
    scene, hole = camera.wall(), np.s_[18:22, 22:26]
    scene[hole] = 0
    for fill, mark, value in (True, 2, WALL / 1000), (False, 0, np.nan):
        assert consumer.set(fill_holes=fill)
        depth, mask = frame(robot, lambda: camera.send(scene), mask=Image)
        expected = np.ones(WIDE.shape)
        expected[hole] = mark
        assert mask.encoding == "mono8"
        np.testing.assert_array_equal(decode_color(mask), expected)
        np.testing.assert_allclose(depth[hole], value, atol=0.005)


def noisy(camera, seed):
    return camera.send(np.random.default_rng(seed).normal(WALL, 8, WIDE.shape).astype(np.uint16))


def test_smoothing_and_history_change_while_running(robot):
    camera, consumer, _ = robot

    def after(seeds, **values):
        """The output for one and the same frame, which follows these."""
        assert consumer.set(**values)
        return [metres(consumer.answer(noisy(camera, s)["depth"])[0]) for s in (*seeds, 0)][-1]

    rough = after([1], temporal=False, smoothing=0.0)
    smooth = after([1], smoothing=1.0)
    assert np.std(smooth) < np.std(rough)
    np.testing.assert_array_equal(after([2], temporal=False), smooth)
    assert np.abs(after([1, 2, 3], temporal=True) - smooth).max() > 1e-4


def test_sigma_is_in_metres(robot):
    camera = robot[0]
    depth, sigma = frame(robot, lambda: noisy(camera, 0), sigma=Image)
    assert sigma.encoding == "32FC1"
    np.testing.assert_array_equal(decode_depth(sigma) > 0, np.isfinite(depth))
    assert 0.0005 < np.nanmedian(decode_depth(sigma)) < 0.03
