"""A model: a folder with `model.json`, and an ONNX graph and weights for each of its networks."""

import hashlib
import json
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from dsr_ros.errors import DsrError
from dsr_ros.models import cleaner, progressive
from dsr_ros.models.architectures import ARCHITECTURES
from dsr_ros.models.layers import Layer
from dsr_ros.models.refinement import Refinement

SHIPPED = Path(__file__).with_name("shipped")
DESCRIPTION = "model.json"
FORMAT = 2  # of the folder; 1 is the same with no cleaner and no `edges_only`
ARITHMETIC = 1  # of the kernels around the convolutions, which weights are trained against
DOMAINS = ("log", "linear")

Name: TypeAlias = int | str  # of a network: the scale that it enlarges by, or `cleaner.NAME`


def stem(name: Name) -> str:
    """What a network's files are called."""
    return f"x{name}" if isinstance(name, int) else name


@dataclass(frozen=True)
class Graph:
    """What running one network takes. `modules.Network` explains the fields."""

    layers: dict
    multiple: int
    halo: int
    half_precision: bool
    sha256: dict[str, str]  # of each file, by its suffix
    multiplications: int = 0  # for each output pixel
    edges_only: bool = False  # it takes a mask of tiles, and runs only in those

    def __post_init__(self) -> None:
        if self.multiple not in (1, 2, 4, 8, 16, 32) or self.halo not in range(1025):
            raise ValueError(f"no network has multiple {self.multiple} and halo {self.halo}")
        if sorted(self.sha256) != ["onnx", "safetensors"]:
            raise ValueError("sha256 must hold onnx and safetensors")


@dataclass(frozen=True)
class Model:
    folder: Path
    architecture: str
    domain: str
    guard: bool  # keep pixels on the surfaces that were read
    refinement: Refinement
    graphs: dict[int, Graph]  # by scale
    cleaner: Graph | None = None

    def __post_init__(self) -> None:
        if self.architecture not in ARCHITECTURES or self.domain not in DOMAINS:
            raise ValueError(f"unknown architecture {self.architecture} or domain {self.domain}")
        if not set(self.graphs) <= set(range(1, 17)):
            raise ValueError(f"scales must be from 1 to 16, not {list(self.graphs)}")

    @classmethod
    def load(cls, model: str | PathLike, unfinished: bool = False) -> "Model":
        """A shipped model by name, or a folder that `dsr train` wrote."""
        names = sorted(path.name for path in SHIPPED.iterdir())
        folder = SHIPPED / model if model in names else Path(model).expanduser().absolute()
        path = folder / DESCRIPTION
        if not path.is_file():
            raise DsrError(f"{path} does not exist: a model is {', '.join(names)} or a folder")
        try:
            fields = json.loads(path.read_bytes())
            found = fields.pop("format"), fields.pop("arithmetic")
            if found[0] not in range(1, FORMAT + 1) or found[1] != ARITHMETIC:
                raise ValueError(f"its format and arithmetic {found} need a newer dsr_ros")
            fields["refinement"] = Refinement(**fields["refinement"])
            fields["graphs"] = {int(s): Graph(**graph) for s, graph in fields["graphs"].items()}
            if fields.get("cleaner") is not None:
                fields["cleaner"] = Graph(**fields["cleaner"])
            if not fields["graphs"] and not unfinished:
                raise ValueError("it has no scale yet; let its training finish")
            return cls(folder, **fields)
        except (ValueError, TypeError, KeyError, AttributeError, DsrError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise DsrError(f"{path} is not a usable model description: {cause}") from error

    @property
    def inputs(self) -> str:
        return ARCHITECTURES[self.architecture].inputs

    @property
    def scales(self) -> tuple[int, ...]:
        return tuple(sorted(self.graphs))

    @property
    def names(self) -> tuple[Name, ...]:
        """Of all its networks."""
        return (cleaner.NAME, *self.scales) if self.cleaner else self.scales

    def graph(self, name: Name) -> Graph:
        return self.cleaner if name == cleaner.NAME and self.cleaner else self.graphs[int(name)]

    def wiring(self, name: Name) -> list[Layer]:
        """The layers of the cleaner, or of a progressive network."""
        layers = self.graph(name).layers
        return (
            progressive.wiring(name, **layers)
            if isinstance(name, int)
            else cleaner.wiring(**layers)
        )

    def read(self, name: Name, suffix: str) -> bytes:
        """One network's `onnx` or `safetensors` file, checked against the description."""
        path = self.folder / f"{stem(name)}.{suffix}"
        if not path.is_file():
            raise DsrError(f"{path} is missing from the model")
        content = path.read_bytes()
        if hashlib.sha256(content).hexdigest() != self.graph(name).sha256[suffix]:
            raise DsrError(f"{path} is damaged: its checksum is not the one in {DESCRIPTION}")
        return content

    def describe(self) -> str:
        """The text of `model.json`."""
        fields = {"format": FORMAT, "arithmetic": ARITHMETIC, **asdict(self)}
        del fields["folder"]
        return json.dumps(fields, indent=2, sort_keys=True) + "\n"
