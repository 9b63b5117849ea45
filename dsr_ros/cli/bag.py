"""Copy a bag, adding the upsampled depth and its camera_info.

example:
  dsr bag recording recording_upsampled
  dsr bag viewer.bag sharp.bag --max-skew 0.05
"""

import argparse
import re
import signal
import time
from pathlib import Path

from dsr_ros.bags import Bag, Playback, copying, upsample_bag
from dsr_ros.bags.upsampling import NAMESPACE
from dsr_ros.cli.settings import add_settings, settings_from
from dsr_ros.errors import DsrError
from dsr_ros.settings.parameters import RULES

_LIVE_ONLY = ("color_wait", "max_age")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, help="a ROS 2 bag's folder, or a .mcap, .db3 or .bag file")
    add("output", type=Path, help="a folder to make, or a .mcap, .db3 or .bag file")
    add("-f", "--force", action="store_true", help="replace the output if it is a bag already")
    add("--storage", choices=["mcap", "sqlite3"], help="default: the input's")
    add("--compress", action="store_true", help="zstd for MCAP, LZ4 for ROS 1")
    add("--with-color", action="store_true", help="also add the colour that matches the output")
    add("--output-namespace", default=NAMESPACE, metavar="NAME", help="default: %(default)s")
    add_settings(parser, (name for name in RULES if name not in _LIVE_ONLY))


def run(args: argparse.Namespace) -> None:
    namespace = "/" + args.output_namespace.strip("/")
    if not re.fullmatch(r"(/[A-Za-z_]\w*)+", namespace, re.ASCII):
        raise DsrError(f"{args.output_namespace!r} is not a ROS namespace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the draft is removed
    with settings_from(args) as settings, Bag(args.input) as bag:
        playback = Playback(bag, settings)
        print(playback.source, flush=True)
        with copying(bag, args.output, args.storage, args.compress, args.force) as copy:
            stream = playback.source.settings.stream()
            start = time.perf_counter()
            count = upsample_bag(playback, copy, stream, namespace, args.with_color)
        rate = count / (time.perf_counter() - start)
    print(f"{args.output}: added {count} frames on {namespace}/image, at {rate:.1f} a second")
    for line in playback.tally.problems():
        print(line)
