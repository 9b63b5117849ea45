import runpy
import struct
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import pytest
from faults import edited, ordered
from harness import SABOTAGE, Consumer, Process, launch, shows_wall, until
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CompressedImage
from stand_ins import LATCHED, PLUMB_BOB, SIDE_BY_SIDE, WIDE, Driver, StandIn

from dsr_ros.messages import read_camera
from dsr_ros.settings.parameters import RULES

ROOT = Path(__file__).parents[2]
LAUNCH_FILE = ROOT / "launch" / "upsample.launch.py"


def test_it_says_what_it_waits_for_at_each_step(node):
    consumer = Consumer(node)
    with launch() as launched:
        until(node, lambda: launched.said("no known camera.*no image topics"))
        other = StandIn(node, namespace="/other")
        camera = StandIn(node, SIDE_BY_SIDE, tf=None)
        node.destroy_publisher(camera.publishers.pop("color info"))
        until(node, lambda: launched.said("2 cameras; choose one with depth_topic:=/camera/depth"))
        other.stop()
        until(node, lambda: consumer.says("/camera/depth/image_raw has a publisher, but no"))
        until(
            node, lambda: launched.said("no calibration .* /camera/color/camera_info"), camera.send
        )
        camera.stop()
        camera.start()
        frames = "'camera_depth_optical_frame' to 'camera_color_optical_frame'"
        until(node, lambda: launched.said(frames), camera.send)
        assert not consumer.frames

        def send():
            camera.publish_tf("/tf")
            return camera.send()

        assert shows_wall(consumer.next_frame(send)[0], share=0.9)
        camera.publish_tf("/tf_static")
        until(node, lambda: not node.count_subscribers("/tf"), camera.send)


def test_two_namespaces_serve_two_cameras(node, tmp_path):
    """The left has no colour and radial depth; the right has late stamps and keeps its lens."""
    file = tmp_path / "cameras.yaml"
    file.write_text(
        "/left/depth_upsampler: {ros__parameters: {scale: 4, radial: true, max_range: 5}}\n"
        "/right/depth_upsampler: {ros__parameters: {stamp_offset: 0.05, rectify: false}}\n"
    )
    tof = Driver(color="", cameras=(WIDE, WIDE), radial=True)
    late = replace(SIDE_BY_SIDE, skew=0.05, qos=LATCHED)
    left, right = StandIn(node, tof, "/left"), StandIn(node, late, "/right")
    lefts, rights = Consumer(node, "/left"), Consumer(node, "/right")
    with (
        launch("namespace:=left", f"params_file:={file}"),
        launch("namespace:=right", f"params_file:={file}", "camera:=orbbec"),
    ):
        depth, info = lefts.next_frame(left.send, color=False)
        assert shows_wall(depth) and read_camera(info) == WIDE.resized(192, 160)
        depth, info, _ = rights.next_frame(right.send)
        assert shows_wall(depth, share=0.9) and read_camera(info) == PLUMB_BOB
        until(node, lambda: rights.figures.get("stamp skew (ms)") == "0.0", right.send)


def test_remapped_compressed_topics_with_extrinsics_from_a_parameter(node):
    driver = Driver("a/image/compressedDepth", "b/image/compressed", encodings=("16UC1", "jpeg"))
    camera = StandIn(node, replace(driver, frames=("a", "b")), tf=None)
    consumer, end = Consumer(node), None

    def compress(messages):
        data = struct.pack("<3i", 0, 7, 7) + cv2.imencode(".png", camera.wall())[1].tobytes()
        form, header = "16UC1; compressedDepth", messages["depth"].header
        messages["depth"] = CompressedImage(header=header, format=form, data=data[:end])

    arguments = "-r depth/image:=a/image -r color/image:=b/image -p keep_depth_stamp:=true"
    pose = "-p extrinsics:=[-0.03,0.002,0.02,0.0,0.0,0.0,1.0] -p max_range:=5 -p smothing:=0"
    command = f"ros2 run dsr_ros upsample --ros-args {arguments} {pose}"
    with Process(*command.split()) as process, edited(compress, camera):
        assert shows_wall(consumer.next_frame(camera.send)[0], share=0.9)
        assert consumer.answer(camera.send()["depth"])[0].header.frame_id == "b"
        assert process.said("ignoring the parameter smothing; did you mean smoothing")
        assert len(process.said("settings in force: .*max_range:=5.0 .*model:=sensor")) == 1
        end = 40
        camera.send()
        until(node, lambda: consumer.count("dropped: bad image") == 1)


def test_sim_time_old_frames_and_a_lost_gpu(node):
    camera, consumer = StandIn(node), Consumer(node)
    clock = node.create_publisher(Clock, "/clock", 1)

    def tick():
        messages = camera.send()
        clock.publish(Clock(clock=messages["color"].header.stamp))
        return messages

    with launch("use_sim_time:=true", "max_age:=0.3", env=SABOTAGE) as launched:
        for send in camera.send, tick, tick:  # the clock stands, runs, and jumps back
            camera.clock -= 1000
            assert shows_wall(consumer.next_frame(send)[0])

        before = consumer.count("dropped: too old")
        with ordered(900)(camera):  # as slow as a frame that has to compile
            slow = camera.send()["color"].header.stamp
        until(node, lambda: consumer.count("dropped: too old") > before)
        consumer.next_frame(camera.send)
        assert slow not in [depth.header.stamp for depth, _ in consumer.frames]
        pid = launched.upsampler().pid
        with ordered(2)(camera):
            until(node, lambda: launched.said("the GPU is lost"), camera.send)
        assert shows_wall(consumer.next_frame(camera.send)[0])
        assert launched.upsampler().pid != pid


def test_while_nobody_listens_no_image_is_even_received(node):
    camera = StandIn(node)
    images = [camera.publishers[role] for role in ("depth", "color")]
    with launch() as launched:
        until(node, lambda: launched.said("idle, since nobody subscribes"), camera.send)
        until(node, lambda: not any(each.get_subscription_count() for each in images), camera.send)
        assert shows_wall(Consumer(node).next_frame(camera.send)[0])


@pytest.mark.parametrize(
    ("argument", "text"),
    [
        ("camera:=kinect", "no preset 'kinect'"),
        ("params_file:=absent.yaml", "absent.yaml"),
        ("model:=absent", "absent"),
    ],
)
def test_a_mistake_gets_one_line_and_no_restart(argument, text):
    with launch(argument) as launched:
        launched.wait()
        assert len(launched.said(f"FATAL.*{text}")) == 1 and "Traceback" not in launched.log


def test_ctrl_c_while_kernels_compile(node, tmp_path):
    with launch(env={"NUMBA_CACHE_DIR": str(tmp_path)}) as launched:
        until(node, lambda: any(file.is_file() for file in tmp_path.rglob("*")))
        assert launched.interrupt() == 0
        assert launched.said("finished cleanly") and "Traceback" not in launched.log


def test_a_missing_import_names_the_interpreter_and_the_fix():
    command = [sys.executable, "-S", "-I", ROOT / "libexec" / "upsample"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert f"{sys.executable} -m pip install" in result.stderr


OLD, NEW = {"ROS_LOCALHOST_ONLY": "1"}, {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}


@pytest.mark.parametrize(
    ("env", "fast", "cyclone"),
    [
        ({"ROS_DISTRO": "jazzy"}, "fastdds.xml", "cyclonedds.xml"),
        ({"ROS_DISTRO": "humble", **OLD}, "fastdds_localhost.xml", "cyclonedds.xml"),
        ({"ROS_DISTRO": "humble", **NEW}, "fastdds.xml", "cyclonedds.xml"),
        ({"ROS_DISTRO": "jazzy", **OLD}, "fastdds_localhost.xml", "cyclonedds.xml"),
        ({"ROS_DISTRO": "jazzy", **NEW}, "fastdds_localhost.xml", "cyclonedds.xml"),
        ({"ROS_DISTRO": "kilted", **OLD}, "fastdds.xml", "cyclonedds.xml"),
        ({"ROS_DISTRO": "kilted", **NEW}, "fastdds_localhost.xml", "cyclonedds.xml"),
        ({"FASTRTPS_DEFAULT_PROFILES_FILE": "mine.xml", "CYCLONEDDS_URI": "mine.xml"}, "", ""),
    ],
)
def test_transport_profiles_yield_to_the_users(monkeypatch, env, fast, cyclone):
    transport = runpy.run_path(LAUNCH_FILE)["transport"]
    monkeypatch.setattr("os.environ", env)
    added = {name: Path(value).name for name, value in transport().items()}
    assert added.get("FASTRTPS_DEFAULT_PROFILES_FILE", "") == fast
    assert added.get("CYCLONEDDS_URI", "") == cyclone


def test_every_setting_is_a_launch_argument_with_its_description():
    arguments = runpy.run_path(LAUNCH_FILE)["PARAMETERS"]
    assert list(arguments) == list(RULES)
    assert all(arguments[name].startswith(rule.description) for name, rule in RULES.items())


ROBOT = """
import sys, launch, launch_ros.actions
from launch.launch_description_sources import PythonLaunchDescriptionSource as Source
arguments = {"max_rnage": "1", "Params-File": "x", "robot_name": "rosie"}.items()
ours = launch.actions.IncludeLaunchDescription(Source(sys.argv[1]), launch_arguments=arguments)
group = launch.actions.GroupAction([launch_ros.actions.PushRosNamespace("wrist"), ours])
service = launch.LaunchService(noninteractive=True)
service.include_launch_description(launch.LaunchDescription([group]))
service.run()
"""


def test_a_node_that_always_crashes_is_given_up_and_slips_are_pointed_out():
    env = {**SABOTAGE, "CRASH_AT_START": "1"}
    with Process(sys.executable, "-c", ROBOT, LAUNCH_FILE, env=env) as launched:
        launched.wait()
        assert launched.said(r"again in (\d+) s") == ["1", "2", "4", "8"]
        assert len(launched.said("has died.*__ns:=/wrist")) == 5
        assert launched.said("5 times in a row, last with a crash .SIGSEGV.*dsr doctor")
        assert launched.said(r"argument (\S+); did you mean (\w+)") == [
            ("Params-File", "params_file"),
            ("max_rnage", "max_range"),
        ]
