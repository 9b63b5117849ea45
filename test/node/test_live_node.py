"""One launched node serves all of these, under every distro and middleware."""

import itertools
import subprocess
import sys
import time
from contextlib import nullcontext
from copy import copy
from dataclasses import replace

import numpy as np
import pytest
from builtin_interfaces.msg import Time
from cv_bridge import CvBridge
from diagnostic_msgs.msg import DiagnosticStatus
from faults import ENDURED, SKIPPED, edited, ordered, restarted, unstamped, with_fields, without
from harness import SABOTAGE, Consumer, launch, metres, shows_wall, spin, until
from rcl_interfaces.srv import DescribeParameters
from rclpy.qos import ReliabilityPolicy
from sensor_msgs.msg import Image
from stand_ins import PAINT, PINHOLE, StandIn

from dsr_ros import Upsampler
from dsr_ros.messages import decode_color, decode_depth, read_camera
from dsr_ros.node.conversion import to_image
from dsr_ros.settings.parameters import RULES


@pytest.fixture(scope="module")
def running(module_node):
    patient = "color_wait:=5", "max_age:=30", "min_range:=0.0001", "temporal:=false"
    with launch("namespace:=live", "device:=cpu", *patient, env=SABOTAGE) as launched:
        camera, consumer = StandIn(module_node, namespace="/live"), Consumer(module_node, "/live")
        consumer.next_frame(camera.send)
        pid = launched.upsampler().pid
        yield launched, camera, consumer
        assert launched.upsampler().pid == pid
        launched.forget()
        assert launched.interrupt() == 0
        assert "finished cleanly" in launched.log and "Traceback" not in launched.log


@pytest.fixture
def live(running):
    """After each test, the same node has to give the wall again."""
    launched, camera, consumer = running
    launched.forget()
    yield running
    print(launched.log)
    assert shows_wall(consumer.next_frame(camera.send)[0])


def step(mixed=False):
    """1 m and 3 m, which meet on a colour edge."""
    depth = np.repeat([[1000, 3000]], 36, 0).repeat(24, 1).astype(np.uint16)
    depth[:, 24] = 2000 if mixed else 3000
    return depth, np.repeat([[(20,) * 3, (220,) * 3]], 72, 0).repeat(48, 1).astype(np.uint8)


def bridged(message):
    """cv_bridge's Python port misreads the label 16UC1, and channel counts under OpenCV 5."""
    message, rgb = copy(message), message.encoding == "rgb8"
    message.encoding = {"16UC1": "mono16", "rgb8": "mono8"}.get(message.encoding, message.encoding)
    message.width *= 3 if rgb else 1
    pixels = CvBridge().imgmsg_to_cv2(message)
    return pixels.reshape(len(pixels), -1, 3) if rgb else pixels


def test_every_frame_pairs_and_suits_an_exact_synchroniser(live):
    _, camera, consumer = live
    for _ in range(10):
        sent = camera.send()
        depth, info = consumer.answer(sent["color"])
        assert depth.header == info.header == sent["color"].header != sent["depth"].header
        assert shows_wall(depth) and read_camera(info) == PINHOLE
    depth, _, color = consumer.next_frame(camera.send)
    assert (color.encoding, color.header) == ("rgb8", depth.header)
    assert (decode_color(color) == PAINT).all()


@pytest.mark.parametrize(
    ("value", "encoding", "expected"),
    [
        (np.uint16(2000), "16UC1", "16UC1"),
        (np.uint16(2000), "mono16", "16UC1"),
        (np.float32(2), "32FC1", "32FC1"),
    ],
)
def test_cv_bridge_reads_the_wall_in_every_encoding(live, value, encoding, expected):
    _, camera, consumer = live
    with with_fields("depth", encoding=encoding)(camera):
        depth, _, color = consumer.next_frame(lambda: camera.send(np.full((36, 48), value)))
    assert (depth.encoding, depth.step) == (expected, 96 * value.nbytes)
    np.testing.assert_allclose(bridged(depth), np.full((72, 96), value), rtol=1e-5, strict=True)
    assert (bridged(color) == PAINT).all()


@pytest.mark.parametrize("sizes", [((320, 240), (640, 480)), ((320, 180), (1280, 720))])
def test_large_frames_all_arrive_and_have_no_grid_of_holes(live, sizes):
    _, camera, consumer = live
    small = camera.driver
    camera.driver = replace(small, cameras=[PINHOLE.resized(*size) for size in sizes])
    consumer.next_frame(camera.send, period=1)
    outputs = [consumer.answer(camera.send()["color"])[0] for _ in range(3)]
    camera.driver = small
    assert all(shows_wall(depth) and (depth.width, depth.height) == sizes[1] for depth in outputs)


def test_the_node_loads_neither_cv_bridge_nor_torch():
    """apt's cv_bridge fails under NumPy 2."""
    check = "import sys, dsr_ros.node.upsample; print({'cv_bridge', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"


@pytest.mark.parametrize("mixed", [False, True])
def test_no_pixel_flies_between_two_surfaces(live, mixed):
    _, camera, consumer = live
    depth = metres(consumer.answer(camera.send(*step(mixed))["color"])[0])
    assert np.isfinite(depth).mean() > 0.9
    assert not (np.abs(depth - 2) < 0.95).any()


def test_refinement_changes_while_running_and_matches_the_library(live):
    _, camera, consumer = live
    depth, color = step()
    depth += np.random.default_rng(0).integers(0, 40, depth.shape, np.uint16)
    upsampler, results = Upsampler(device="cpu"), []
    tuned = upsampler.refinement
    for values, refinement in [
        ({"refine": False}, None),
        ({"refine": True, "affinity": 40, "rounds": 3}, replace(tuned, affinity=40.0, rounds=3)),
        ({"affinity": "auto", "rounds": "auto"}, tuned),
    ]:
        assert consumer.set(**values)
        upsampler.refinement = refinement
        results.append(decode_depth(consumer.answer(camera.send(depth, color)["color"])[0]))
        np.testing.assert_allclose(results[-1], upsampler(depth, color), atol=1)
    assert np.abs(results[0] - results[1].astype(int)).max() > 1
    for wrong in {"rounds": 0}, {"rounds": 1.5}, {"affinity": "much"}, {"model": "paper"}:
        assert not consumer.set(**wrong)


def test_parameters_describe_themselves(live):
    described = live[2].call(DescribeParameters, "describe_parameters", names=list(RULES))
    by_name = {each.name: each for each in described.descriptors}
    assert all(by_name[name].description for name in RULES)
    assert by_name["output_fraction"].floating_point_range[0].to_value == 1


@pytest.mark.parametrize("name", SKIPPED)
def test_bad_frames_are_skipped_counted_and_reported_once(live, name):
    launched, camera, consumer = live
    fault, cause, text = SKIPPED[name]
    figure, stamps = f"dropped: {cause}", []
    before = consumer.count(figure)
    with fault(camera):
        until(
            camera.node,
            lambda: consumer.count(figure) > before + 2 and launched.said(text),
            lambda: stamps.append(camera.send()["color"].header.stamp),
        )
    assert len(launched.said(text)) == 1
    # A camera_info can overtake its neighbour's image, but no output may be wrong.
    outputs = [depth for depth, _ in consumer.frames if depth.header.stamp in stamps]
    assert all(map(shows_wall, outputs)) and len(outputs) < len(stamps) / 2


@pytest.mark.parametrize("name", ENDURED)
def test_frames_keep_coming(live, name):
    _, camera, consumer = live
    with ENDURED[name](camera):
        for _ in range(3):
            depth, info = consumer.next_frame(camera.send, color=name != "no colour")[:2]
        assert shows_wall(depth, share=name != "no valid depth")
        assert np.isnan(metres(depth)).all() == (name == "no valid depth")
        assert read_camera(info) == camera.driver.cameras[1]
        if name == "no colour":
            sent = camera.send()["depth"]
            assert consumer.answer(sent)[0].header == sent.header
            until(camera.node, lambda: consumer.says("self-guided.*/live/color/image"), camera.send)


def test_a_stalled_subscriber_holds_up_no_large_frame(live):
    _, camera, consumer = live
    small = camera.driver
    camera.driver = replace(small, cameras=(PINHOLE.resized(96, 72), PINHOLE.resized(384, 288)))
    with ENDURED["stalled subscriber"](camera):
        outputs = [consumer.next_frame(camera.send, color=False)[0] for _ in range(12)]
    camera.driver = small
    assert all(map(shows_wall, outputs))


@pytest.mark.parametrize("policy", [ReliabilityPolicy.BEST_EFFORT, ReliabilityPolicy.RELIABLE])
def test_it_follows_a_restarted_drivers_reliability(live, policy):
    _, camera, consumer = live
    with restarted(camera):
        spin(camera.node, 0.3)
    assert shows_wall(consumer.next_frame(camera.send)[0])

    def subscribed():
        readers = camera.node.get_subscriptions_info_by_topic("/live/color/image")
        return [reader.qos_profile.reliability for reader in readers]

    until(camera.node, lambda: subscribed() == [policy], camera.send)


def test_slow_computation_takes_the_newest_pair_and_warns_with_the_remedy(live):
    _, camera, consumer = live
    before, sent = consumer.count("dropped: busy"), []
    with ordered(400)(camera):
        until(
            camera.node,
            lambda: consumer.says("% of the frames are dropped: each takes.*output_fraction"),
            lambda: sent.append(camera.send()["color"]),
            period=1 / 30,
        )
        assert consumer.status.level == DiagnosticStatus.WARN
        consumer.answer(sent[-1])
    assert consumer.count("dropped: busy") > before


def test_slower_colour_costs_no_depth_frame(live):
    _, camera, consumer = live
    sent = []

    def send():
        with without("color", "color info")(camera) if len(sent) % 6 else nullcontext():
            sent.append(camera.send())

    until(camera.node, lambda: len(sent) % 6 == 1 and consumer.says("colour comes at"), send)
    for messages in sent:
        consumer.answer(messages.get("color", messages["depth"]))


def test_zero_stamps_pair_by_arrival_and_dead_colour_guides_nothing(live):
    _, camera, consumer = live
    colors, topic = [], "/live/depth_upsampled/color"
    listener = camera.node.create_subscription(Image, topic, colors.append, 10)

    with unstamped()(camera):
        until(camera.node, lambda: consumer.says("paired by arrival"), camera.send, period=0.2)
        assert colors[-1].header.stamp == Time()
    with unstamped("color")(camera):
        until(camera.node, lambda: consumer.says("self-guided: /live/color/image"), camera.send)
        guided, published = len(colors), consumer.count("published")
        until(camera.node, lambda: consumer.count("published") > published, camera.send)
    assert len(colors) == guided
    camera.node.destroy_subscription(listener)


def test_images_that_get_lost_or_come_late_are_a_warning(live):
    _, camera, consumer = live
    frames = itertools.count()
    with edited(lambda messages: next(frames) % 4 and messages.pop("depth"), camera):
        until(camera.node, lambda: consumer.says("depth/image do not arrive.*profile"), camera.send)

    def send_late():
        camera.clock = time.time() - 1
        camera.send()

    until(camera.node, lambda: consumer.says("ms old when they arrive"), send_late)
    camera.clock = 2e6


def test_range_limits_change_while_running_and_a_wrong_unit_is_pointed_out(live):
    _, camera, consumer = live
    assert consumer.set(max_range=2.5)
    depth = metres(consumer.next_frame(lambda: camera.send(*step()))[0])
    assert np.isfinite(depth[:, :40]).all() and np.isnan(depth[:, 56:]).all()
    tenths = 10 * camera.wall()
    until(
        camera.node, lambda: consumer.says("out of range.*depth_unit"), lambda: camera.send(tenths)
    )
    assert not consumer.set(min_range=3.0)
    assert consumer.set(max_range="auto")
    assert np.isfinite(metres(consumer.next_frame(lambda: camera.send(*step()))[0])[:, 56:]).all()


def test_diagnostics_have_the_figures(live):
    _, camera, consumer = live

    def settled():  # the medians still hold the last test's frames at first
        wanted = {"stamp skew (ms)": "1.0", "valid pixels (%)": "100.0"}
        return consumer.says("^publishing$") and wanted.items() <= consumer.figures.items()

    until(camera.node, settled, camera.send)
    figures = consumer.figures
    for name in "depth rate (Hz)", "color rate (Hz)", "output rate (Hz)", "delay (ms)":
        assert float(figures[name]) > 0

    assert figures["path"].startswith("cpu")


def test_preview(live):
    _, camera, _ = live
    pictures, topic = [], "/live/depth_upsampled/preview"
    camera.node.create_subscription(Image, topic, pictures.append, 1)
    until(camera.node, lambda: pictures, lambda: camera.send(*step()))
    near, far = bridged(pictures[0])[36, [10, 90]]
    assert near[0] > near[2] and far[2] > far[0]


def test_a_large_message_is_built_without_touching_each_byte():
    events = []
    sys.setprofile(lambda *_: events.append(None))
    message = to_image(np.ones((1080, 1920), np.uint16), Image().header)
    sys.setprofile(None)
    assert len(message.data) == 1920 * 1080 * 2 and len(events) < 1000
