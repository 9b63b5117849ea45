"""The node's parameters as options, for the verbs that read bags."""

import argparse
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dsr_ros.errors import DsrError
from dsr_ros.messages import Settings, read_settings
from dsr_ros.settings.parameters import RULES


def add_settings(parser: argparse.ArgumentParser, names: Iterable[str]) -> None:
    """An option for each of these parameters of the node."""
    group = parser.add_argument_group("the node's parameters")
    group.add_argument("--params-file", type=Path, metavar="FILE", help="options override it")
    for name in names:
        text, kind = RULES[name].description.replace("%", "%%"), RULES[name].kind
        dest = f"setting_{name}"
        if kind is bool:
            group.add_argument(
                _flag(name), action=argparse.BooleanOptionalAction, dest=dest, help=text
            )
        else:
            shown = "NAME" if kind is str else "POSE" if kind is tuple else "N"
            group.add_argument(_flag(name), dest=dest, metavar=shown, help=text)


@contextmanager
def settings_from(args: argparse.Namespace) -> Iterator[Settings]:
    """The settings that were given. Errors in the block suggest options, not launch arguments."""
    given = {n: v for n in RULES if (v := getattr(args, f"setting_{n}", None)) is not None}
    settings = (read_settings(args.params_file) if args.params_file else Settings()).updated(given)
    try:
        yield settings
    except DsrError as error:
        raise DsrError(re.sub(r"(\w+):=", lambda m: f"{_flag(m[1])} ", str(error))) from error


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
