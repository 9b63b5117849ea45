"""The node's parameters as the options of a verb."""

import argparse
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dsr_ros.errors import DsrError
from dsr_ros.settings.files import read_settings
from dsr_ros.settings.parameters import RULES, Settings


def add_settings(parser: argparse.ArgumentParser, names: Iterable[str]) -> None:
    """An option for each of these parameters of the node."""
    group = parser.add_argument_group("the node's parameters")
    group.add_argument("--params-file", type=Path, metavar="FILE", help="options override it")
    for name in names:
        text, kind = RULES[name].description.replace("%", "%%"), RULES[name].kind
        if (default := getattr(Settings, name)) is not None:
            text += f" (default: {str(default).lower()})"
        dest = f"setting_{name}"
        if kind is bool:
            group.add_argument(
                _flag(name), action=argparse.BooleanOptionalAction, dest=dest, help=text
            )
        else:
            shown = "NAME" if kind is str else "POSE" if kind is tuple else "N"
            group.add_argument(_flag(name), dest=dest, metavar=shown, help=text)


def given_settings(args: argparse.Namespace) -> Settings:
    """The parameter file's settings, and over them those of the options."""
    given = {n: v for n in RULES if (v := getattr(args, f"setting_{n}", None)) is not None}
    return (read_settings(args.params_file) if args.params_file else Settings()).updated(given)


@contextmanager
def settings_from(args: argparse.Namespace) -> Iterator[Settings]:
    """The settings that were given. Errors in the block suggest options, not launch arguments."""
    settings = given_settings(args)
    try:
        yield settings
    except DsrError as error:
        raise DsrError(as_options(str(error))) from error


def as_options(text: str) -> str:
    """A message with options in place of the launch arguments that it suggests."""
    return re.sub(r"(\w+):=", lambda match: f"{_flag(match[1])} ", text)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
