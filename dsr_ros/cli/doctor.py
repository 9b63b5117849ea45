"""Try every compute path, say which one `auto` takes and why, and fill the compilers' caches.

examples:
  dsr doctor
  dsr doctor --device cuda --prepare 1280x720
"""

import argparse
import platform
import re
import sys
from importlib import metadata

import numpy as np

from dsr_ros.cli.options import add_upsampler_arguments, upsampler_from
from dsr_ros.cli.settings import given_settings
from dsr_ros.errors import DsrError
from dsr_ros.geometry import Camera, Rig
from dsr_ros.limits import check_size
from dsr_ros.messages import rvl
from dsr_ros.pipeline import devices

_LIBRARIES = re.compile(r"numpy$|numba$|onnxruntime|opencv|cupy|tensorrt|torch$", re.IGNORECASE)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--prepare",
        nargs="+",
        default=[],
        metavar="WxH",
        help="output sizes to build GPU engines for, at each of the model's scales",
    )
    add_upsampler_arguments(parser)


def run(args: argparse.Namespace) -> None:
    sizes = [_size(text) for text in args.prepare]
    found = {f"{d.name} {d.version}" for d in metadata.distributions() if _LIBRARIES.match(d.name)}
    print(f"Python {platform.python_version()} on {platform.machine()}: {sys.executable}")
    print(", ".join(sorted(found)))
    upsampler = upsampler_from(args)
    model = upsampler.model
    for scale in model.scales:
        for suffix in model.graphs[scale].sha256:
            model.read(scale, suffix)
    print(f"model {model.folder}: intact, scales {', '.join(map(str, model.scales))}\n")
    for path in devices.PATHS:
        try:
            print(f"{path:<13} works: {devices.open_path(path, model, upsampler.threads).name}")
        except DsrError as error:
            print(f"{path:<13} no: {error}")
    print(
        f"\ndevice {given_settings(args).device} takes {upsampler.path}\nwhy: {upsampler.reason}",
        flush=True,
    )
    upsampler.warm_up()
    rvl.warm_up()
    print("kernels are compiled")
    for width, height in sizes:
        color = Camera(width, height, width, width, width / 2, height / 2)
        for scale in model.scales:
            rig = Rig(Rig(color, color).coarse(scale), color)
            upsampler(np.ones(rig.depth.shape, np.float32), rig=rig)
        print(f"{width}x{height} is ready")


def _size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d{1,9})[xX](\d{1,9})", text)):
        raise DsrError(f"a size is written like 1280x720, not {text!r}")
    width, height = map(int, match.groups())
    check_size("the output", width, height)
    return width, height
