"""Time whole calls, from host arrays to a host array, beside the filters and other networks.

examples:
  dsr bench
  dsr bench --cases vga realsense --peers weighted-median
"""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import cv2
import numpy as np

from dsr_ros.cli.options import add_upsampler_arguments
from dsr_ros.cli.settings import given_settings
from dsr_ros.evaluation.bench import cases, peers, timing

_PEERS = {name.replace(" ", "-"): name for name in peers.NAMES}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--cases", nargs="+", choices=cases.RIGS, default=cases.RIGS, help="default: all")
    add("--peers", nargs="*", choices=_PEERS, default=_PEERS, help="default: all")
    add("--seconds", type=float, default=3, help="for each case; a peer gets a third (default: 3)")
    add_upsampler_arguments(parser)


def run(args: argparse.Namespace) -> None:
    settings = given_settings(args)
    upsampler = settings.upsampler()
    device = "cpu" if upsampler.runtime.backend.xp is np else settings.device
    options = {"model": settings.model, "refine": settings.refine}
    options |= {"device": device, "threads": upsampler.threads}
    cv2.setNumThreads(upsampler.threads)
    arithmetic, bandwidth = timing.machine_rates(upsampler.runtime.backend)
    print(f"{settings.model} on {upsampler.path}")
    print(
        f"the machine: {arithmetic / 1e6:.0f} G multiply-adds/s, copies {bandwidth / 1e6:.1f} GB/s"
    )
    for name in args.cases:
        case = cases.make(name)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            ours = process.submit(timing.measure, options, case, args.seconds).result()
        source, output = case.rig.depth, case.rig.output
        moved = case.depth.nbytes + case.color.nbytes + 2 * output.width * output.height
        floors = ours.multiplications / arithmetic, moved / bandwidth
        print(
            f"\n{name}: {source.width}x{source.height} to {output.width}x{output.height}, "
            f"scale {ours.scale}\n"
            f"  median {ours.median:.2f} ms, 99th percentile {ours.slow:.2f} ms, "
            f"peak memory {ours.megabytes:.0f} MB\n"
            f"  stages: {', '.join(f'{stage} {ms:.2f}' for stage, ms in ours.stages.items())}\n"
            f"  {ours.median / sum(floors):.1f} times the floor: "
            f"{floors[0]:.2f} ms of convolutions and {floors[1]:.2f} ms of copying"
        )
        for key in args.peers:
            if call := peers.peer(_PEERS[key], case, ours.scale, options):
                theirs = np.median(timing.times(call, args.seconds / 3))
                print(f"  {_PEERS[key]:<16}{theirs:9.1f} ms {theirs / ours.median:7.2f} times ours")
            else:
                print(
                    f"  {_PEERS[key]:<16} not run: needs scale 2 or more (MSG: PyTorch, under 3 MP)"
                )
