"""Everything that a user can set, with its description, range and default.

The node's parameters, the launch arguments and the options of every verb all come from here.
"""

from __future__ import annotations

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from dsr_ros.errors import DsrError
from dsr_ros.geometry.pose import Pose, is_pose
from dsr_ros.geometry.rig import VIEWS
from dsr_ros.pipeline.devices import DEVICES
from dsr_ros.stream import Stream
from dsr_ros.upsampler import Upsampler

AUTO = "auto"  # how None is written
TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class Rule:
    """What one setting takes."""

    kind: type  # str, bool, int, float, or tuple for a pose
    description: str
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()
    optional: bool = False
    live: bool = False  # it can be changed while running

    @property
    def expected(self) -> str:
        text = {
            str: "text",
            bool: "true or false",
            int: "a whole number",
            float: "a number",
            tuple: "[x, y, z, qx, qy, qz, qw] with a unit quaternion",
        }[self.kind]
        text = " or ".join(self.choices) or text
        text += " from {:g} to {:g}".format(*self.limits) if self.limits else ""
        return text + (f", or {AUTO}" if self.optional else "")

    def parse(self, value: Any) -> Any:
        """The value, from itself or its text. Raises KeyError, TypeError or ValueError."""
        if self.kind is not tuple and isinstance(value, (list, tuple, dict)):
            raise ValueError
        text = AUTO if value is None else str(value).strip()
        if self.optional and (text.lower() == AUTO or (self.kind is str and not text)):
            return None
        if self.choices:
            return {choice.lower(): choice for choice in self.choices}[text.lower()]
        if self.kind is str:
            return text
        if self.kind is tuple:
            return _pose(value)
        if self.kind is bool:
            return TRUTH[text.lower()]
        number = float(text)
        low, high = self.limits or (number, number)
        if not low <= number <= high or (self.kind is int and not number.is_integer()):
            raise ValueError
        return self.kind(number)


def _pose(value: Any) -> Pose:
    parts = re.split(r"\s*,\s*|\s+", value.strip("[] ")) if isinstance(value, str) else value
    pose = tuple(map(float, parts))
    if not is_pose(pose):
        raise ValueError
    return pose


def _text(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _setting(default: Any, kind: type, text: str, *limits: float, live: bool = False) -> Any:
    bounds = (limits[0], limits[1]) if limits else None
    rule = Rule(kind, text, limits=bounds, optional=default is None, live=live)
    return field(default=default, metadata={"rule": rule})


def _choice(default: str | None, choices: tuple[str, ...], text: str) -> Any:
    rule = Rule(str, text, choices=choices, optional=default is None)
    return field(default=default, metadata={"rule": rule})


@dataclass(frozen=True)
class Settings:
    """Values may be given as text. None, written `auto`, leaves one to the preset or the model."""

    camera: str | None = _setting(None, str, "The driver's preset; auto finds it by its topics")
    depth_topic: str | None = _setting(None, str, "The depth image, raw or compressed")
    color_topic: str | None = _setting(None, str, "The colour image, raw or compressed")
    depth_info_topic: str | None = _setting(None, str, "Its camera_info; auto: beside the depth")
    color_info_topic: str | None = _setting(None, str, "Its camera_info; auto: beside the colour")
    scale: int = _setting(0, int, "Above 0: use no colour, and enlarge by this factor", 0, 16)

    depth_unit: float | None = _setting(
        None, float, "Metres per input value; auto: 0.001 for 16 bits, 1 for 32FC1", 1e-6, 1
    )
    radial: bool | None = _setting(None, bool, "The input is range along the ray, not z")
    min_range: float | None = _setting(
        None, float, "Nearer readings are invalid (m)", 0, 1e4, live=True
    )
    max_range: float | None = _setting(
        None, float, "Farther readings are invalid (m)", 1e-3, 1e4, live=True
    )
    depth_rectified: bool | None = _setting(
        None, bool, "The depth is rectified; auto: by its camera_info and name"
    )
    color_rectified: bool | None = _setting(
        None, bool, "The colour is rectified; auto: by its camera_info and name"
    )
    extrinsics: tuple[float, ...] | None = _setting(
        None, tuple, "The depth camera's pose in the colour camera's frame; auto: from TF"
    )

    stamp_offset: float = _setting(0.0, float, "How much later depth is stamped (s)", -1e10, 1e10)
    max_skew: float = _setting(0.02, float, "Colour further from depth is not used (s)", 0, 10)
    keep_depth_stamp: bool = _setting(False, bool, "The output never takes the colour's stamp")
    color_wait: float = _setting(0.15, float, "How long live depth waits for colour (s)", 0, 10)
    max_age: float = _setting(0.5, float, "A live frame that waits longer is dropped (s)", 1e-3, 60)

    view: str = _choice("color", VIEWS, "Whose view the output has: color or depth")
    rectify: bool = _setting(True, bool, "Output through a perfect lens; false keeps the raw grid")
    output_fraction: float = _setting(1.0, float, "Of the colour's width and height", 0.01, 1)
    output_encoding: str | None = _choice(
        None, ("16UC1", "32FC1"), "16UC1 (mm) or 32FC1 (m); auto: as the input"
    )
    points_step: int = _setting(
        1, int, "One point for each block this many pixels wide", 1, 64, live=True
    )

    temporal: bool = _setting(True, bool, "Fuse each frame with those before it", live=True)
    smoothing: float = _setting(1.0, float, "How much noise is removed; 0 is none", 0, 2, live=True)
    fill_holes: bool = _setting(False, bool, "Fill holes, and mark them in the mask", live=True)

    model: str = _setting("sensor", str, "sensor, bicubic, paper, or a model's folder")
    device: str = _choice(AUTO, tuple(DEVICES), "auto, cpu, cuda, tensorrt or torch")
    threads: int | None = _setting(None, int, "CPU threads", 1, 256)
    refine: bool = _setting(True, bool, "Refine the network's output", live=True)
    affinity: float | None = _setting(None, float, "Weight of the 7x7 term", 0, 1e3, live=True)
    variation: float | None = _setting(None, float, "Weight of total variation", 0, 1e3, live=True)
    rounds: int | None = _setting(None, int, "IRLS rounds", 1, 32, live=True)
    steps: int | None = _setting(None, int, "CG steps in each round", 1, 64, live=True)

    def __post_init__(self) -> None:
        for name, rule in RULES.items():
            value = getattr(self, name)
            try:
                object.__setattr__(self, name, rule.parse(value))
            except (KeyError, TypeError, ValueError):
                shown = repr(value) if len(str(value)) < 200 else "so long a value"
                raise DsrError(f"{name} takes {rule.expected}, not {shown}") from None
        if self.max_range and (self.min_range or 0) >= self.max_range:
            raise DsrError(f"min_range {self.min_range} is not under max_range {self.max_range}")

    def __str__(self) -> str:
        """As launch arguments, without those that are left to a preset or the model."""
        values = {name: getattr(self, name) for name in RULES}
        return " ".join(f"{name}:={_text(v)}" for name, v in values.items() if v is not None)

    def updated(self, values: Mapping[str, Any]) -> Settings:
        """A copy with these values, whose names are checked too."""
        for name in values.keys() - RULES.keys():
            hint = f"; did you mean {meant}?" if (meant := near_miss(name)) else ""
            raise DsrError(f"there is no parameter {name!r}{hint}")
        return replace(self, **values)

    def filled(self, values: Mapping[str, Any]) -> Settings:
        """A copy in which these values stand wherever this one says auto."""
        return self.updated({k: v for k, v in values.items() if getattr(self, k) is None})

    def upsampler(self) -> Upsampler:
        upsampler = Upsampler(
            self.model,
            self.device,
            threads=self.threads,
            smoothing=self.smoothing,
            fill_holes=self.fill_holes,
        )
        self._set_refinement(upsampler)
        return upsampler

    def stream(self) -> Stream:
        """A stream for one camera, on an Upsampler of its own."""
        return self.upsampler().stream(self.temporal)

    def tune(self, stream: Stream) -> None:
        """Apply those settings of a stream that can change between frames."""
        stream.temporal = self.temporal
        stream.smoothing = self.smoothing
        stream.fill_holes = self.fill_holes
        self._set_refinement(stream.upsampler)

    def _set_refinement(self, upsampler: Upsampler) -> None:
        names = "affinity", "variation", "rounds", "steps"
        given = {name: value for name in names if (value := getattr(self, name)) is not None}
        tuned = upsampler.model.refinement
        upsampler.refinement = replace(tuned, **given) if self.refine else None


RULES: dict[str, Rule] = {each.name: each.metadata["rule"] for each in fields(Settings)}


def near_miss(name: str) -> str | None:
    """The setting that a name is probably a slip for."""
    return next(iter(difflib.get_close_matches(name.lower(), RULES, 1, cutoff=0.75)), None)
