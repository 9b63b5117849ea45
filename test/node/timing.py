"""Times the launched node beside a relay that does no work, on the moving scenes of `dsr bench`.

Camera and subscriber run in this process, with the shipped transport profile. CPU is the time that
the process takes for each frame that comes out. Idle is its share of a core while the camera runs
and nobody subscribes.
"""

import argparse
import itertools
import re
import struct
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import psutil
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from harness import PATIENCE, Process, launch, use_large_message_profile
from rclpy.executors import SingleThreadedExecutor
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CompressedImage, Image, PointCloud2
from stand_ins import LATCHED, ROLES, edge, encode
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from dsr_ros.evaluation.bench.cases import RIGS, make
from dsr_ros.messages import camera_info_fields
from dsr_ros.node.conversion import to_camera_info, to_image

USUAL = "vga", "edges", "realsense", "kinect", "1080p"
STAMP = struct.Struct("<4xiI")  # of a serialised message that starts with a header
RELAY = Path(__file__).with_name("relay.py")
COLUMNS = (
    *("Sent Hz", "Out Hz", "Delay ms", "99th ms", "Compute ms"),
    *("CPU ms", "Idle %", "Start s", "Peak MB"),
)
IDLE_SECONDS = 3


def messages(rig, depth, color, compressed):
    """One frame's, by topic."""
    headers = {role: Header(frame_id=role) for role in ROLES}
    found = {
        f"{role}/camera_info": to_camera_info(camera_info_fields(camera), headers[role])
        for role, camera in zip(ROLES, (rig.depth, rig.color), strict=True)
    }
    if not compressed:
        images = to_image(depth, headers["depth"]), to_image(color, headers["color"])
        return found | dict(zip(("depth/image", "color/image"), images, strict=True))
    data, form = bytes(12) + cv2.imencode(".png", depth)[1].tobytes(), "16UC1; compressedDepth png"
    return found | {
        "depth/image/compressedDepth": CompressedImage(
            header=headers["depth"], format=form, data=data
        ),
        "color/image/compressed": encode(color, "jpeg", headers["color"]),
    }


class Bench:
    def __init__(self, case, rate, compressed, points):
        self.node = node = rclpy.create_node("bench")
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(node)
        self.sent, self.delays, self.compute = set(), [], []
        images = zip(case.depths, case.colors, strict=True)
        frames = [messages(case.rig, *frame, compressed) for frame in images]
        self._frames = itertools.cycle(frames + frames[-2:0:-1])  # so that the camera never jumps
        self._publishers = {t: node.create_publisher(type(m), t, 5) for t, m in frames[0].items()}
        turn = Rotation.from_matrix(np.reshape(case.rig.rotation, (3, 3)))
        mount = TFMessage(transforms=[edge("color", "depth", turn, case.rig.translation)])
        node.create_publisher(TFMessage, "/tf_static", LATCHED).publish(mount)
        kind, topic = (PointCloud2, "points") if points else (Image, "image")
        self.listener = node.create_subscription(
            kind, f"depth_upsampled/{topic}", self._receive, 5, raw=True
        )
        node.create_subscription(DiagnosticArray, "/diagnostics", self._diagnose, 5)
        node.create_timer(1 / rate, self._send)

    def _send(self):
        now = self.node.get_clock().now()
        self.sent.add(now.nanoseconds)
        for topic, message in next(self._frames).items():
            message.header.stamp = now.to_msg()
            self._publishers[topic].publish(message)

    def _receive(self, data):
        sec, nanosec = STAMP.unpack_from(data)
        if (stamp := sec * 10**9 + nanosec) in self.sent:
            self.delays.append((time.time_ns() - stamp) / 1e6)

    def _diagnose(self, report):
        self.compute += [float(v.value) for v in report.status[0].values if v.key == "compute (ms)"]

    def spin(self, seconds, done=lambda: False):
        end = time.monotonic() + seconds
        while time.monotonic() < end and not done():
            self.executor.spin_once(0.1)

    def cpu_seconds(self, process, seconds):
        before = sum(process.cpu_times()[:2])
        self.spin(seconds)
        return sum(process.cpu_times()[:2]) - before


def measure(bench, start, seconds):
    """A value for each of COLUMNS."""
    started = time.monotonic()
    with start() as command:
        bench.spin(PATIENCE, lambda: bench.delays or command.process.poll() is not None)
        assert bench.delays, "no frame came out"
        start_up, top = time.monotonic() - started, psutil.Process(command.process.pid)
        process = [*top.children(), top][0]
        bench.spin(2)
        bench.delays, bench.compute, before = [], [], len(bench.sent)
        cpu = bench.cpu_seconds(process, seconds)
        sent, delays, compute = len(bench.sent) - before, bench.delays.copy(), bench.compute.copy()
        status = Path(f"/proc/{process.pid}/status").read_text()
        memory = 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1e6
        bench.node.destroy_subscription(bench.listener)
        bench.spin(1)
        idle = 100 * bench.cpu_seconds(process, IDLE_SECONDS) / IDLE_SECONDS
    bench.node.destroy_node()
    return (
        *(sent / seconds, len(delays) / seconds, *np.percentile(delays or [np.nan], [50, 99])),
        *(np.median(compute or [0]), 1e3 * cpu / max(len(delays), 1), idle, start_up, memory),
    )


def parse_arguments():
    parser = argparse.ArgumentParser(prog="scripts/time-node", description=__doc__)
    add = parser.add_argument
    add("--cases", nargs="+", choices=RIGS, default=USUAL, metavar="CASE", help=", ".join(RIGS))
    add("--rate", type=float, default=30, help="frames a second")
    add("--seconds", type=float, default=10, help="for each row")
    add("--view", choices=["color", "depth"], default="color")
    add("--fill-holes", action="store_true")
    add("--points", type=int, metavar="STEP", help="take the point cloud in place of the image")
    add("--compressed", action="store_true", help="send PNG depth and JPEG colour")
    add("arguments", nargs="*", help="for the launch file, such as device:=cuda")
    return parser.parse_args()


def main():
    args = parse_arguments()
    settings = {"view": args.view, "fill_holes": args.fill_holes, "points_step": args.points or 1}
    arguments = [*(f"{name}:={value}" for name, value in settings.items()), *args.arguments]
    use_large_message_profile()
    rclpy.init()
    print(f"| {'Case':<9} | {'Through':<7} | " + " | ".join(f"{c:>10}" for c in COLUMNS) + " |")
    print("|---" * (2 + len(COLUMNS)) + "|")
    for name in args.cases:
        case = make(name)
        size = [str(side) for side in case.rig.output.shape]
        starts = {"node": lambda: launch(*arguments)}
        if not (args.compressed or args.points or args.view == "depth"):
            starts = {"relay": lambda size=size: Process(sys.executable, RELAY, *size), **starts}
        for through, start in starts.items():
            bench = Bench(case, args.rate, args.compressed, args.points)
            row = " | ".join(f"{value:10.1f}" for value in measure(bench, start, args.seconds))
            print(f"| {name:<9} | {through:<7} | {row} |", flush=True)


if __name__ == "__main__":
    main()
