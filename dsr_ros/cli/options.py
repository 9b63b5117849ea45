"""The options of every verb that runs a model."""

import argparse

from dsr_ros.pipeline.devices import DEVICES
from dsr_ros.upsampler import Upsampler


def add_upsampler_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", default="sensor", help="sensor (default), bicubic, paper, or a model's folder")
    add("--device", default="auto", choices=DEVICES, help="default: the best that works")
    add("--no-refine", action="store_true", help="stop after the network")
    add("--threads", type=int, help="CPU threads; default: one for each core, up to 8")


def upsampler_from(args: argparse.Namespace) -> Upsampler:
    return Upsampler(args.model, args.device, not args.no_refine, args.threads)
