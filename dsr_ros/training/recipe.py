"""A recipe: the YAML file that says what to train, and how."""

import math
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import yaml

from dsr_ros.compute.backend import TILE
from dsr_ros.errors import DsrError
from dsr_ros.models import cleaner
from dsr_ros.models.architectures import ARCHITECTURES
from dsr_ros.models.model import DOMAINS, Name
from dsr_ros.models.refinement import Refinement

SHIPPED = Path(__file__).with_name("recipes")
LOSSES = ("l1", "farther", "l2", "rms", "gradient")


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise ValueError(message)


def _check_types(settings: Any) -> None:
    for entry in fields(settings):
        value = getattr(settings, entry.name)
        if entry.type is float:  # YAML reads 5e-3 as text
            object.__setattr__(settings, entry.name, float(value))
        elif entry.type in (int, bool, str, dict):
            kind = entry.type.__name__
            _require(type(value) is entry.type, f"{entry.name} must be of type {kind}: {value!r}")


@dataclass(frozen=True)
class Schedule:
    """The training of one network."""

    steps: int
    layers: dict = field(default_factory=dict)  # the network's own arguments
    crop: int = 64  # output pixels a side
    batch: int = 12  # for each process
    rate: float = 0.005  # at its peak; it falls linearly to zero
    after: int = 0  # start from that scale's weights, where shapes agree

    def __post_init__(self) -> None:
        _check_types(self)
        sizes = self.steps, self.crop, self.batch, self.rate
        _require(all(size > 0 for size in sizes), "steps, crop, batch and rate must be above zero")


@dataclass(frozen=True)
class Recipe:
    architecture: str
    domain: str
    inputs: str  # how truth becomes coarse depth, where the data has no real input
    loss: dict  # the weight of each of LOSSES
    scales: dict[int, Schedule]
    refinement: Refinement = field(default_factory=Refinement)
    guard: bool = False
    cleaning: Schedule | None = None  # of a cleaning network, which is trained first
    edges_only: bool = False  # enlarge by the network only in tiles that hold a depth edge
    in_turn: bool = False  # train the units one after the other, sharing the steps
    optimizer: str = "soap"
    generated: float = 0.35  # the share of samples from generated scenes
    rooms: float = 0.0  # the share of those that are rendered rooms; the rest are flat shapes
    reuse: int = 4  # how often each sample is shown
    hold_out: tuple[str, ...] = ()  # scenes to validate on; if none is there, the last tenth
    seed: int = 0

    def __post_init__(self) -> None:
        _check_types(self)
        choices = {
            "architecture": tuple(ARCHITECTURES),
            "domain": DOMAINS if self.architecture == "progressive" else ("linear",),
            "inputs": ("sensor", "bicubic"),
            "optimizer": ("soap", "adam"),
        }
        for name, allowed in choices.items():
            _require(getattr(self, name) in allowed, f"{name} must be one of {', '.join(allowed)}")
        _require(set() < set(self.loss) <= set(LOSSES), f"loss takes {', '.join(LOSSES)}")
        for name in ("generated", "rooms"):
            _require(0 <= getattr(self, name) <= 1, f"{name} must be from 0 to 1")
        for_sensors = (self.architecture, self.domain, self.inputs) == (
            "progressive",
            "log",
            "sensor",
        )
        _require(
            for_sensors or not (self.cleaning or self.edges_only),
            "cleaning and edges_only need a progressive network, the log domain and sensor inputs",
        )
        _require(self.reuse >= 1 and self.seed >= 0, "reuse must be above 0, and seed not below")
        _require(set() < set(self.scales) <= set(range(1, 17)), "scales must be from 1 to 16")
        for scale, schedule in self.scales.items():
            unit = math.lcm(scale, TILE if self.edges_only else 1)
            _require(schedule.crop % unit == 0, f"crop {schedule.crop} is no multiple of {unit}")

    @property
    def schedules(self) -> dict[Name, Schedule]:
        """Of all its networks, in the order of their training."""
        first: dict[Name, Schedule] = {cleaner.NAME: self.cleaning} if self.cleaning else {}
        return first | dict(self.scales.items())

    def with_schedules(self, **changes: Any) -> "Recipe":
        """The recipe with the same change in every schedule."""
        scales = {scale: replace(each, **changes) for scale, each in self.scales.items()}
        return replace(
            self, scales=scales, cleaning=self.cleaning and replace(self.cleaning, **changes)
        )

    @classmethod
    def load(cls, recipe: str | Path) -> "Recipe":
        """A shipped recipe by name, or a file."""
        names = sorted(path.stem for path in SHIPPED.glob("*.yaml"))
        path = SHIPPED / f"{recipe}.yaml" if recipe in names else Path(recipe)
        if not path.is_file():
            raise DsrError(f"{path} does not exist: a recipe is {', '.join(names)} or a file")
        try:
            entries = yaml.safe_load(path.read_bytes())
            _require(isinstance(entries, dict), "it does not hold lines of the form `name: value`")
            entries["scales"] = {int(s): Schedule(**rest) for s, rest in entries["scales"].items()}
            if entries.get("cleaning") is not None:
                entries["cleaning"] = Schedule(**entries["cleaning"])
            entries["loss"] = {name: float(weight) for name, weight in entries["loss"].items()}
            entries["refinement"] = Refinement(**entries.get("refinement", {}))
            entries["hold_out"] = tuple(map(str, entries.get("hold_out", ())))
            return cls(**entries)
        except (yaml.YAMLError, ValueError, TypeError, KeyError, AttributeError, DsrError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            raise DsrError(f"{path} is not a usable recipe: {' '.join(cause.split())}") from error
