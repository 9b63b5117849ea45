"""Times the launched node beside a relay that does no work, on the frames of `dsr bench`.

Camera and subscriber run in this process, with the shipped transport profile.
"""

import argparse
import struct
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from harness import PATIENCE, Process, launch, use_large_message_profile
from rclpy.executors import SingleThreadedExecutor
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Image
from stand_ins import LATCHED, ROLES, edge
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from dsr_ros.evaluation.bench.cases import RIGS, make
from dsr_ros.messages import camera_info_fields
from dsr_ros.node.conversion import to_camera_info, to_image

USUAL = "vga", "edges", "realsense", "kinect", "1080p", "lidar", "12mp"
STAMP = struct.Struct("<4xiI")  # of a serialised message that starts with a header
RELAY = Path(__file__).with_name("relay.py")


class Bench:
    def __init__(self, case, rate):
        self.node = node = rclpy.create_node("bench")
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(node)
        self.sent, self.delays, self.compute, self._messages = set(), [], [], []
        rig = case.rig
        for role, camera, pixels in zip(
            ROLES, (rig.depth, rig.color), (case.depth, case.color), strict=True
        ):
            header = Header(frame_id=role)
            info = to_camera_info(camera_info_fields(camera), header)
            for name, message in ("camera_info", info), ("image", to_image(pixels, header)):
                publisher = node.create_publisher(type(message), f"{role}/{name}", 5)
                self._messages.append((publisher, message))
        turn = Rotation.from_matrix(np.reshape(rig.rotation, (3, 3)))
        mount = TFMessage(transforms=[edge("color", "depth", turn, rig.translation)])
        node.create_publisher(TFMessage, "/tf_static", LATCHED).publish(mount)
        node.create_subscription(Image, "depth_upsampled/image", self._receive, 5, raw=True)
        node.create_subscription(DiagnosticArray, "/diagnostics", self._diagnose, 5)
        self.timer = node.create_timer(1 / rate, self._send)

    def _send(self):
        now = self.node.get_clock().now()
        self.sent.add(now.nanoseconds)
        for publisher, message in self._messages:
            message.header.stamp = now.to_msg()
            publisher.publish(message)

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


def measure(case, start, rate, seconds):
    bench, started = Bench(case, rate), time.monotonic()
    with start() as process:
        bench.spin(PATIENCE, lambda: bench.delays or process.process.poll() is not None)
        assert bench.delays, "no frame came out"
        start_up = time.monotonic() - started
        bench.spin(2)
        bench.sent, bench.delays, bench.compute = set(), [], []
        bench.spin(seconds)
        bench.timer.cancel()
        compute = np.median(bench.compute or [0])
        bench.spin(1)
        top = psutil.Process(process.process.pid)
        memory = [*top.children(), top][0].memory_info().rss / 1e6
    bench.node.destroy_node()
    median, worst = np.percentile(bench.delays or [np.nan], [50, 99])
    share = 100 * len(bench.delays) / len(bench.sent)
    return len(bench.sent) / seconds, share, median, worst, compute, start_up, memory


def main():
    parser = argparse.ArgumentParser(prog="scripts/time-node", description=__doc__)
    parser.add_argument(
        "--cases", nargs="+", choices=RIGS, default=USUAL, metavar="CASE", help=", ".join(RIGS)
    )
    parser.add_argument("--rate", type=float, default=30, help="frames a second")
    parser.add_argument("--seconds", type=float, default=10, help="for each row")
    parser.add_argument("arguments", nargs="*", help="for the launch file, such as device:=cuda")
    args = parser.parse_args()
    use_large_message_profile()
    rclpy.init()
    columns = "Sent Hz", "Out %", "Delay ms", "99th ms", "Compute ms", "Start s", "Memory MB"
    print(f"| {'Case':<9} | {'Through':<7} | " + " | ".join(f"{c:>10}" for c in columns) + " |")
    print("|---" * (2 + len(columns)) + "|")
    for name in args.cases:
        case = make(name)
        size = [str(side) for side in case.rig.output.shape]
        starts = {
            "relay": lambda size=size: Process(sys.executable, RELAY, *size),
            "node": lambda: launch(*args.arguments),
        }
        for through, start in starts.items():
            row = " | ".join(f"{v:10.1f}" for v in measure(case, start, args.rate, args.seconds))
            print(f"| {name:<9} | {through:<7} | {row} |", flush=True)


if __name__ == "__main__":
    main()
