"""The interface of whatever runs a model's convolutions."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from dsr_ros.compute.backend import Backend
from dsr_ros.compute.cpu import CpuBackend
from dsr_ros.compute.lanes import Plane
from dsr_ros.compute.memory import Allocator, Step, Tensor
from dsr_ros.models.model import Model, Name


class Buffers(NamedTuple):
    """What a network works on."""

    inputs: Sequence[Tensor]
    output: Tensor
    scratch: Allocator  # for its layers' results
    needed: Plane = None  # tiles; it may skip the others, all over which its input is the same


class Runtime(ABC):
    name: str
    model: Model
    backend: Backend

    @abstractmethod
    def bind(self, name: Name, buffers: Buffers) -> Step:
        """A step that runs one of the model's networks."""

    def multiplications(self, scale: int) -> float:
        """How many the network takes for each output pixel."""
        return self.model.graphs[scale].multiplications

    def capture(self, steps: Sequence[Step]) -> Step:
        """One step that does what the steps do, as fast as this runtime can replay them."""

        def replay() -> None:
            for step in steps:
                step()

        return replay


class CpuRuntime(Runtime):
    library: str  # that convolves
    backend: CpuBackend

    def __init__(self, model: Model, threads: int) -> None:
        self.model, self.backend = model, CpuBackend(threads)
        self.name = f"cpu ({self.library}, {self.backend})"

    def capture(self, steps: Sequence[Step]) -> Step:
        return self.backend.capture(steps)
