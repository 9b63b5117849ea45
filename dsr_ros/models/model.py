"""A model: a folder with `model.json`, and an ONNX graph and safetensors weights for each scale."""

import hashlib
import json
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path

from dsr_ros.errors import DsrError
from dsr_ros.models.architectures import ARCHITECTURES
from dsr_ros.models.refinement import Refinement

SHIPPED = Path(__file__).with_name("shipped")
DESCRIPTION = "model.json"
FORMAT = 1  # of the folder
ARITHMETIC = 1  # of the kernels around the convolutions, which weights are trained against
DOMAINS = ("log", "linear")


@dataclass(frozen=True)
class Graph:
    """What running one scale's network takes. `modules.Network` explains the fields."""

    layers: dict
    multiple: int
    halo: int
    half_precision: bool
    sha256: dict[str, str]  # of each file, by its suffix
    multiplications: int = 0  # for each output pixel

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
    graphs: dict[int, Graph]

    def __post_init__(self) -> None:
        if self.architecture not in ARCHITECTURES or self.domain not in DOMAINS:
            raise ValueError(f"unknown architecture {self.architecture} or domain {self.domain}")
        if not self.graphs or not set(self.graphs) <= set(range(1, 17)):
            raise ValueError(f"scales must be from 1 to 16, not {list(self.graphs)}")

    @classmethod
    def load(cls, model: str | PathLike) -> "Model":
        """A shipped model by name, or a folder that `dsr train` wrote."""
        names = sorted(path.name for path in SHIPPED.iterdir())
        folder = SHIPPED / model if model in names else Path(model).expanduser().absolute()
        path = folder / DESCRIPTION
        if not path.is_file():
            raise DsrError(f"{path} does not exist: a model is {', '.join(names)} or a folder")
        try:
            fields = json.loads(path.read_bytes())
            if (found := (fields.pop("format"), fields.pop("arithmetic"))) != (FORMAT, ARITHMETIC):
                raise ValueError(f"its format and arithmetic {found} need a newer dsr_ros")
            fields["refinement"] = Refinement(**fields["refinement"])
            fields["graphs"] = {int(s): Graph(**graph) for s, graph in fields["graphs"].items()}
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

    def read(self, scale: int, suffix: str) -> bytes:
        """One scale's `onnx` or `safetensors` file, checked against the description."""
        path = self.folder / f"x{scale}.{suffix}"
        if not path.is_file():
            raise DsrError(f"{path} is missing from the model")
        content = path.read_bytes()
        if hashlib.sha256(content).hexdigest() != self.graphs[scale].sha256[suffix]:
            raise DsrError(f"{path} is damaged: its checksum is not the one in {DESCRIPTION}")
        return content

    def describe(self) -> str:
        """The text of `model.json`."""
        fields = {"format": FORMAT, "arithmetic": ARITHMETIC, **asdict(self)}
        del fields["folder"]
        return json.dumps(fields, indent=2, sort_keys=True) + "\n"
