"""Time a stream on moving scenes, from host arrays to a host array, beside filters and networks.

examples:
  dsr bench
  dsr bench --cases realsense --peers librealsense --view depth --fill-holes --points
  dsr bench --recording my_bag
"""

import argparse
import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from dsr_ros.cli.options import add_upsampler_arguments
from dsr_ros.cli.settings import settings_from
from dsr_ros.errors import DsrError
from dsr_ros.evaluation.bench import cases, peers, timing
from dsr_ros.messages import Settings

_PEERS = {name.replace(" ", "-"): name for name in peers.NAMES}
_OF_THE_STREAM = "temporal", "smoothing", "fill_holes", "view", "output_fraction", "points_step"
_OF_A_RECORDING = "camera", "depth_topic", "color_topic", "depth_unit", "max_skew"
_LONGEST = 3600  # seconds


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--cases", nargs="+", choices=cases.RIGS, help="default: all, unless there is a recording")
    add("--recording", type=Path, metavar="PATH", help="time the start of a bag or TUM folder")
    add("--peers", nargs="*", choices=_PEERS, default=_PEERS, help="default: all")
    add("--seconds", type=float, default=3, help="for each case; a peer gets a third (default: 3)")
    add("--points", action="store_true", help="make the coloured point cloud of each frame too")
    add_upsampler_arguments(parser, *_OF_THE_STREAM, *_OF_A_RECORDING)


def run(args: argparse.Namespace) -> None:
    if not 0 <= args.seconds <= _LONGEST:
        raise DsrError(f"--seconds takes 0 to {_LONGEST}, not {args.seconds:g}")
    with settings_from(args) as settings:
        upsampler = settings.upsampler()
        device = "cpu" if upsampler.runtime.backend.xp is np else settings.device
        settings = replace(settings, device=device, threads=upsampler.threads, scale=0)
        cv2.setNumThreads(upsampler.threads)
        arithmetic, bandwidth = rates = timing.machine_rates(upsampler.runtime.backend)
        print(
            f"{settings.model} on {upsampler.path}\nthe machine: "
            f"{arithmetic / 1e6:.0f} G multiply-adds/s, copies {bandwidth / 1e6:.1f} GB/s"
        )
        for name, case in _cases(args, settings):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                job = process.submit(timing.measure, settings, case, args.seconds, args.points)
                ours = job.result()
            print(f"\n{name}: {_describe(case, ours, rates)}")
            for peer in map(_PEERS.__getitem__, args.peers):
                theirs = peers.time_peer(peer, case, ours.scale, settings, args.seconds / 3)
                print(f"  {peer:<16}{_beside(theirs, ours.frames)}")


def _cases(args: argparse.Namespace, settings: Settings) -> Iterator[tuple[str, cases.Case]]:
    if args.recording:
        yield str(args.recording), cases.recorded(args.recording, settings)
    for name in args.cases or ([] if args.recording else cases.RIGS):
        case = cases.make(name)
        rig = replace(case.rig, view=settings.view, output_fraction=settings.output_fraction)
        yield name, replace(case, rig=rig)


def _describe(case: cases.Case, ours: timing.Timing, rates: tuple[float, float]) -> str:
    source, output = case.rig.depth, case.rig.output
    moved = case.depth.nbytes + case.color.nbytes + 2 * output.width * output.height
    floors = ours.multiplications / rates[0], moved / rates[1]
    median, slow = np.percentile(ours.frames.wall, [50, 99])
    return (
        f"{source.width}x{source.height} to {output.width}x{output.height}, "
        f"scale {ours.scale}, edges in {100 * ours.edge_share:.0f} % of the tiles\n"
        f"  median {median:.2f} ms, 99th percentile {slow:.2f} ms, "
        f"CPU time {ours.frames.cpu.mean():.2f} ms, peak memory {ours.megabytes:.0f} MB\n"
        f"  stages: {', '.join(f'{stage} {ms:.2f}' for stage, ms in ours.stages.items())}\n"
        f"  {median / sum(floors):.1f} times the floor: "
        f"{floors[0]:.2f} ms of convolutions at edges and {floors[1]:.2f} ms of copying"
    )


def _beside(theirs: timing.Times | str, ours: timing.Times) -> str:
    if isinstance(theirs, str):
        return f" not run: needs {theirs}"
    median = np.median(theirs.wall)
    return (
        f"{median:9.1f} ms {median / np.median(ours.wall):7.2f} times ours, "
        f"CPU time {theirs.cpu.mean():.1f} ms"
    )
