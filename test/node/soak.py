"""Runs the launch file against a stand-in camera that goes through every fault, again and again.

It fails on a crash, on wrong depth, on memory that grows by over 5 % after the first round, and
on output that is not back within a second of a fault's end.
"""

import argparse
import sys
import time
from dataclasses import replace

import rclpy
from faults import ENDURED, SKIPPED, ordered, restarted, unstamped
from harness import SABOTAGE, Consumer, launch, shows_wall, spin, use_large_message_profile
from sensor_msgs.msg import Image, PointCloud2
from stand_ins import Driver, StandIn

FAULTS = {
    **{name: fault for name, (fault, *_) in SKIPPED.items()},
    **ENDURED,
    "slow computation": ordered(200),
    "zero stamps": unstamped(),
    "restarted driver": restarted,
}


def stream(camera, seconds, rate):
    timer = camera.node.create_timer(1 / rate, camera.send)
    spin(camera.node, seconds)
    camera.node.destroy_timer(timer)


def soak(node, minutes, rate, zoom, arguments):
    cameras = tuple(c.resized(c.width * zoom, c.height * zoom) for c in Driver().cameras)
    camera, consumer = StandIn(node, replace(Driver(), cameras=cameras)), Consumer(node)
    for topic, kind in {"points": PointCloud2, "sigma": Image, "mask": Image}.items():
        node.create_subscription(kind, f"depth_upsampled/{topic}", lambda _: None, 1, raw=True)
    recoveries, memory, wrong = dict.fromkeys(FAULTS, 0.0), [], 0
    with launch("points_step:=4", *arguments, env=SABOTAGE) as launched:
        consumer.next_frame(camera.send)
        process, end = launched.upsampler(), time.monotonic() + 60 * minutes
        while time.monotonic() < end:
            for name, fault in FAULTS.items():
                with fault(camera):
                    stream(camera, 2, rate)
                start = time.monotonic()
                depth = consumer.next_frame(camera.send)[0]
                recoveries[name] = max(recoveries[name], time.monotonic() - start)
                stream(camera, 1, rate)
                wrong += not shows_wall(depth)
                wrong += sum(not shows_wall(each[0], share=0) for each in consumer.frames)
                consumer.frames.clear()
            usage = process.memory_info()  # raises if the node has died
            memory.append((usage.rss - usage.shared) / 1e6)  # evicted file pages would hide a leak
            print(f"round {len(memory)}: {memory[-1]:.1f} MB", flush=True)
        published = consumer.count("published")
    for name, seconds in recoveries.items():
        print(f"{name:<20} back within {seconds:.2f} s")
    growth = max(memory) / memory[0] - 1
    print(f"{published} frames, {wrong} wrong; memory grew by {growth:.1%} from {memory[0]:.0f} MB")
    return not wrong and growth <= 0.05 and max(recoveries.values()) <= 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20, help="a round takes about one")
    parser.add_argument("--rate", type=float, default=30, help="frames a second")
    parser.add_argument("--zoom", type=int, default=6, help="the output is this many times 96x72")
    parser.add_argument("arguments", nargs="*", help="for the launch file, such as view:=depth")
    options = vars(parser.parse_args())
    use_large_message_profile()
    rclpy.init()
    passed = soak(rclpy.create_node("soak"), **options)
    print("passed" if passed else "FAILED")
    sys.exit(not passed)
