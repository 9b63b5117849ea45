"""Copy a bag, adding the upsampled depth and its camera_info.

example:
  dsr bag recording recording_upsampled
  dsr bag recording out --with-points --points-step 4 --view depth
  dsr bag viewer.bag sharp.bag --max-skew 0.05
"""

import argparse
import re
import sys
import time
from pathlib import Path

from dsr_ros.bags import Bag, Playback, copying, upsample_bag
from dsr_ros.bags.upsampling import NAMESPACE
from dsr_ros.cli.settings import add_settings, as_options, settings_from
from dsr_ros.cli.signals import cleanup_on_signals
from dsr_ros.errors import DsrError
from dsr_ros.settings.parameters import RULES

_LIVE_ONLY = ("color_wait", "max_age")
_EXTRAS = {
    "color": "the colour that matches the output",
    "points": "a point cloud",
    "sigma": "each pixel's expected error",
    "mask": "which pixels are measured, and which filled",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, help="a ROS 2 bag's folder, or a .mcap, .db3 or .bag file")
    add("output", type=Path, help="a folder to make, or a .mcap, .db3 or .bag file")
    add("-f", "--force", action="store_true", help="replace the output if it is a bag already")
    add("--storage", choices=["mcap", "sqlite3"], help="default: the input's")
    add("--compress", action="store_true", help="zstd for MCAP, LZ4 for ROS 1")
    for name, text in _EXTRAS.items():
        add(f"--with-{name}", action="store_true", help=f"also add {text}")
    add("--namespace", default="/", metavar="NAME", help="look for the camera in it only")
    add("--output-namespace", metavar="NAME", help=f"default: {NAMESPACE}, in --namespace")
    add_settings(parser, (name for name in RULES if name not in _LIVE_ONLY))


def run(args: argparse.Namespace) -> None:
    inside = _absolute(args.namespace)
    namespace = _absolute(args.output_namespace or f"{inside}/{NAMESPACE}")
    extras = [name for name in _EXTRAS if getattr(args, f"with_{name}")]
    with cleanup_on_signals(), settings_from(args) as settings, Bag(args.input) as bag:
        for warning in bag.warnings:
            print(f"dsr bag: {warning}", file=sys.stderr)
        playback = Playback(bag, settings, inside or "/")
        print(playback.source, flush=True)
        with copying(bag, args.output, args.storage, args.compress, args.force) as copy:
            stream = playback.source.settings.stream()
            start = time.perf_counter()
            count = upsample_bag(playback, copy, stream, namespace, extras)
        rate = count / (time.perf_counter() - start)
    print(f"settings in force: {playback.summary}")
    print(f"{args.output}: added {count} frames on {namespace}/image, at {rate:.1f} a second")
    for line in playback.tally.problems():
        print(as_options(line))


def _absolute(namespace: str) -> str:
    """With a slash before each name, so that the root is empty."""
    absolute = f"/{namespace.strip('/')}".rstrip("/")
    if not re.fullmatch(r"(/[A-Za-z_]\w*)*", absolute, re.ASCII):
        raise DsrError(f"{namespace!r} is not a ROS namespace")
    return absolute
