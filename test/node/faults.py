"""Things that go wrong with a camera. Each lasts for a `with` block, given a StandIn."""

import signal
import sys
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
from builtin_interfaces.msg import Time
from harness import Process, until
from stand_ins import BEST_EFFORT

from dsr_ros.messages import decode_depth
from dsr_ros.node.conversion import to_image

LISTENER = """
import sys, rclpy, sensor_msgs.msg
rclpy.init()
node = rclpy.create_node("stalling")
node.create_subscription(sensor_msgs.msg.Image, sys.argv[1], lambda _: print("heard"), 10)
rclpy.spin(node)
"""


@contextmanager
def edited(edit, camera):
    camera.edit = edit
    try:
        yield
    finally:
        camera.edit = None


def with_fields(role, **fields):
    def edit(messages):
        for name, value in fields.items():
            setattr(messages[role], name, value)

    return partial(edited, edit)


def without(*roles):
    def edit(messages):
        for role in roles:
            del messages[role]

    return partial(edited, edit)


def unstamped(*missing):
    def edit(messages):
        for message in messages.values():
            message.header.stamp = Time()
        for role in missing:
            del messages[role]

    return partial(edited, edit)


def with_depth(change):
    def edit(messages):
        message = messages["depth"]
        messages["depth"] = to_image(change(decode_depth(message).copy()), message.header)

    return partial(edited, edit)


def ordered(order):
    """An order to sabotage/sitecustomize.py: 1 fails, 2 loses the GPU, 100 and up takes ms."""

    def mark(depth):
        depth[0, 0] = order
        return depth

    return with_depth(mark)


@contextmanager
def other_resolution(camera):
    driver = camera.driver
    cameras = tuple(each.zoomed(1.1, 1.1, each.width + 16, each.height) for each in driver.cameras)
    camera.driver = replace(driver, cameras=cameras)
    yield
    camera.driver = driver


@contextmanager
def restarted(camera):
    """It comes back with the other reliability."""
    camera.stop()
    yield
    camera.driver = replace(
        camera.driver, qos=5 if camera.driver.qos is BEST_EFFORT else BEST_EFFORT
    )
    camera.start()


@contextmanager
def jumped(seconds, camera):
    camera.clock += seconds
    yield


@contextmanager
def stalled_subscriber(camera):
    topic = f"{camera.namespace}/depth_upsampled/image"
    with Process(sys.executable, "-c", LISTENER, topic) as listener:
        until(camera.node, lambda: listener.said("heard"), camera.send)
        listener.signal(signal.SIGSTOP)
        try:
            yield
        finally:
            listener.signal(signal.SIGCONT)


# name: the fault, the cause that its frames are dropped for, and what the log says
SKIPPED = {
    "empty": (with_fields("depth", width=0, height=0, data=b""), "bad image", "is empty"),
    "cut short": (with_fields("color", data=bytes(99)), "bad image", "colour image: 99 bytes"),
    "mis-sized": (with_fields("depth", height=5), "bad image", r"do not make \d+x5 "),
    "oversized": (with_fields("color", width=50000), "bad image", "over the limit"),
    "unknown encoding": (with_fields("color", encoding="cmyk"), "bad image", "'cmyk'"),
    "float millimetres": (with_depth(np.float32), "bad image", "hardly metres"),
    "other aspect": (with_depth(lambda d: d[:20]), "no calibration", r"\d+x\d+, but the .* \d+x20"),
    "zero focal lengths": (
        with_fields("color info", k=np.zeros(9), p=np.zeros(12)),
        "no calibration",
        "not calib",
    ),
    "failed computation": (ordered(1), "error", "ZeroDivisionError"),
}
# name: the fault, through which frames keep coming unless the camera is away
ENDURED = {
    "no valid depth": with_depth(np.zeros_like),
    "shrunken depth": with_depth(lambda depth: depth[::2, ::2]),
    "other resolution": other_resolution,
    "no colour": without("color"),
    "jump back": partial(jumped, -500),
    "jump ahead": partial(jumped, 1000),
    "stalled subscriber": stalled_subscriber,
}
