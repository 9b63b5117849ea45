"""A few drivers on the live graph. test/bags/test_drivers.py has them all."""

from dataclasses import replace

import pytest
from drivers import AZURE, DRIVERS, IFM, PERIOD, REALSENSE, START, focused, judge
from harness import Consumer, launch
from live_drivers import LiveDriver

from dsr_ros.messages import nanoseconds

PATIENT = "device:=cpu", "color_wait:=5", "max_age:=30"


@pytest.mark.parametrize("driver", [IFM, DRIVERS["isaac_sim"]], ids=["ifm", "isaac_sim"])
def test_a_launch_without_arguments_finds_the_camera_and_shows_the_scene(node, driver):
    send, consumer = LiveDriver(node, driver.frame), Consumer(node)
    with launch() as launched:
        judge(driver, *consumer.next_frame(send, period=0.2))
        consumer.next_frame(send, period=0.2)
        assert launched.said(f"camera: depth {driver.depth.topic}, colour {driver.color.topic}")
        assert launched.said(r"in force: preset (\w+).*model:=sensor") == [
            "ifm" if driver is IFM else "none"
        ]


def test_a_robot_with_tf_in_its_namespace_and_a_range_that_changes(node):
    driver = replace(REALSENSE.under("/robot_1"), tf="/robot_1/tf_static")
    send, consumer = LiveDriver(node, driver.frame), Consumer(node, "/robot_1")
    with launch("namespace:=robot_1", *PATIENT) as launched:
        judge(driver, *consumer.next_frame(send, period=0.2))
        assert launched.said("using the realsense camera")
        assert consumer.set(max_range=1.5)
        image, *_ = consumer.next_frame(send, period=0.2)
        assert 900 < max(memoryview(image.data).cast("H")) < 1100  # the boards, but not the wall


def test_each_frame_of_a_focusing_lens_has_its_own_camera(node):
    def focal(number):
        return 200 + 5 * (number % 4)

    send = LiveDriver(node, lambda number: focused(focal(number)).frame(number))
    consumer = Consumer(node)
    with launch(*PATIENT):
        for _ in range(3):  # the subscriptions are matched one by one
            consumer.next_frame(send, period=0.2)
        for _ in range(6):
            _, info, _ = consumer.next_frame(send, period=0.2)
            assert info.k[0] == focal((nanoseconds(info) - START) // PERIOD)


def test_the_depth_view_runs_without_colour_and_takes_it_when_it_comes(node):
    alone = LiveDriver(node, lambda n: [row for row in AZURE.frame(n) if "/depth/" in row[0]])
    consumer = Consumer(node)
    with launch("view:=depth", *PATIENT):
        image, info = consumer.next_frame(alone, color=False, period=0.2)
        judge(AZURE, image, info, view="depth", coverage=0.8)
        both = LiveDriver(node, lambda n: AZURE.frame(n + 10_000))
        image, info, _ = consumer.next_frame(both, period=0.2)
        judge(AZURE, image, info, view="depth", coverage=0.8)
