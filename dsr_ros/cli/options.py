"""The options of every verb that runs a model."""

import argparse

from dsr_ros.cli.settings import add_settings, given_settings
from dsr_ros.upsampler import Upsampler


def add_upsampler_arguments(parser: argparse.ArgumentParser, *more: str) -> None:
    """Options for the settings that choose the model and its device, and for `more` settings."""
    add_settings(parser, ("model", "device", "refine", "threads", *more))


def upsampler_from(args: argparse.Namespace) -> Upsampler:
    return given_settings(args).upsampler()
