"""Upsample a depth image, or a folder of them. The result keeps its type and unit.

examples:
  dsr upsample depth.png color.jpg -o sharp.png --picture before_after.png
  dsr upsample depth.png color.jpg --rig calibration.json -o cloud.ply
  dsr upsample depth.npy --scale 4 -o sharp.npy
  dsr upsample depth/ rgb/ -o sharp/ --temporal
"""

import argparse
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from dsr_ros.calibration import read_rig
from dsr_ros.cli.options import add_upsampler_arguments
from dsr_ros.cli.settings import as_options, settings_from
from dsr_ros.cli.signals import cleanup_on_signals
from dsr_ros.errors import DsrError
from dsr_ros.files import CLOUD_SUFFIX, DEPTH_SUFFIXES
from dsr_ros.stills import FrameFiles, Job, Targets, frames_in

_SETTINGS = (
    *("depth_unit", "radial", "min_range", "max_range", "max_skew"),
    *("view", "output_fraction", "output_encoding", "points_step", "smoothing", "fill_holes"),
)
_FORMATS = [suffix[1:] for suffix in (*DEPTH_SUFFIXES, CLOUD_SUFFIX)]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("depth", type=Path, help="the coarse depth image, or a folder of them")
    add(
        "color", type=Path, nargs="?", help="the colour likewise; without it, give --scale or --rig"
    )
    add("-o", "--output", type=Path, required=True, help="the depth, a .ply cloud, or a folder")
    add("--scale", type=float, help="how much to enlarge, where there is no colour")
    calibration = parser.add_mutually_exclusive_group().add_argument
    calibration("--rig", type=Path, help="the calibration of an unregistered pair, as JSON or YAML")
    calibration(
        "--intrinsics",
        type=float,
        nargs=4,
        metavar=("FX", "FY", "CX", "CY"),
        help="of a registered pair's colour image, or of the depth if there is no colour",
    )
    add("--rectify", action="store_true", help="with --rig: remove the lens's distortion")
    add("--sigma", type=Path, help="also write each pixel's expected error, in the output's unit")
    add("--mask", type=Path, help="also write 0 where invalid, 1 where measured, 2 where filled")
    add("--picture", type=Path, help="also write colour, input and result side by side")
    add("--format", choices=_FORMATS, help="of a folder's outputs; default: each input's")
    add(
        "--temporal",
        action=argparse.BooleanOptionalAction,
        help="the folder is a video: fuse each frame with those before it (default: no)",
    )
    add("--overwrite", action="store_true", help="replace files that exist")
    add_upsampler_arguments(parser, *_SETTINGS)


def run(args: argparse.Namespace) -> None:
    if not (args.color or args.rig or args.scale is not None):
        raise DsrError("give a colour image, --scale or --rig")
    if args.rectify and not args.rig:
        raise DsrError("--rectify needs the calibration: give --rig")
    with cleanup_on_signals(), settings_from(args) as settings:
        settings = replace(settings, rectify=args.rectify, temporal=bool(args.temporal))
        frames = _frames(args, settings.max_skew)
        targets = Targets(args.output, args.sigma, args.mask, args.picture)
        folders, work = args.depth.is_dir(), dict.fromkeys(frames, targets)
        for frame in frames if folders else ():
            work[frame] = targets.inside(frame.depth, args.format, settings.output_encoding)
        _check_targets(args, [path for each in work.values() for path in each if path])
        job = Job(settings, args.scale, read_rig(args.rig) if args.rig else None, args.intrinsics)
        job.check(next(iter(work.values())))
        for folder in filter(None, targets) if folders else ():
            folder.mkdir(exist_ok=True)
        hidden = None if folders else True  # None: unless on a terminal
        with tqdm(total=len(work), unit="frame", leave=False, disable=hidden) as bar:
            job.run(work, bar.update)
    if job.problem:
        print(f"dsr upsample: {as_options(job.problem)}", file=sys.stderr)
    summary = f"{', '.join(sorted(job.sizes))}, on {job.stream.upsampler.path}"
    if folders:
        history = "with history" if args.temporal else "each on its own (see --temporal)"
        summary = f"{len(work)} frames, {history}; {summary}"
    print(f"{args.output}: {summary}")


def _frames(args: argparse.Namespace, max_skew: float) -> list[FrameFiles]:
    for path in filter(None, (args.depth, args.color)):
        if not path.exists():
            raise DsrError(f"{path}: no such file or folder")
    if args.color and args.color.is_dir() != args.depth.is_dir():
        raise DsrError(f"{args.depth} and {args.color} must be two files or two folders")
    if args.depth.is_dir():
        if args.output.suffix[1:].lower() in _FORMATS:
            raise DsrError(f"a folder's results go into a folder, not {args.output}; see --format")
        return frames_in(args.depth, args.color, max_skew)
    if args.format or args.temporal:
        raise DsrError("--format and --temporal are for folders")
    return [FrameFiles(args.depth, args.color)]


def _check_targets(args: argparse.Namespace, paths: list[Path]) -> None:
    inputs = {path.resolve() for path in (args.depth, args.color) if path and path.is_dir()}
    for path, count in Counter(path.resolve() for path in paths).items():
        if count > 1:
            raise DsrError(f"two outputs cannot both go to {path}")
        if path.parent in inputs:
            raise DsrError(f"{path.parent} holds inputs; write to another folder")
        if path.exists() and not args.overwrite:
            raise DsrError(f"{path} exists; give --overwrite to replace it")
