"""What the stages hand on to each other, and the memory that they keep between frames."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from dsr_ros.compute.backend import Backend, Shape
from dsr_ros.compute.lanes import Plane
from dsr_ros.geometry import Rig
from dsr_ros.geometry.domain import Domain
from dsr_ros.geometry.readings import Surface
from dsr_ros.models.model import Model
from dsr_ros.models.refinement import Refinement
from dsr_ros.models.runtime import Runtime
from dsr_ros.pipeline.color import Color
from dsr_ros.pipeline.transfer import Transfer

T = TypeVar("T")


@dataclass(frozen=True)
class Options:
    """What may change from one frame to the next with no loss of buffers or history."""

    guided: bool = True  # whether there is a colour image
    refinement: Refinement | None = None
    smoothing: float = 1.0
    temporal: bool = False
    fill_holes: bool = False


class Workspace:
    """One camera's buffers. Each is made when a stage first asks for it, and then kept."""

    def __init__(self, runtime: Runtime, rig: Rig, dtype: np.dtype) -> None:
        self.runtime, self.rig = runtime, rig
        self.transfer = Transfer(runtime.backend, rig, dtype)
        self._kept: dict[str, Any] = {}

    def keep(self, name: str, make: Callable[[], T]) -> T:
        if name not in self._kept:
            self._kept[name] = make()
        return self._kept[name]


class Frame:
    """The planes of a frame on its way. A stage reads those before it, and sets its own.

    A cell is a pixel of the coarse grid: the output's camera at 1/scale of its size.
    """

    coarse: Plane  # depth for each cell, in the input's unit
    domain: Domain  # the working domain, in which the planes below are
    surface: Surface  # the cells' depth and shape
    color: Color
    enlarged: Plane  # the network's depth for each output pixel; NaN where there is none
    depth: Plane  # the same after the latest stage; it means nothing where `enlarged` is NaN

    def __init__(self, workspace: Workspace, options: Options) -> None:
        self.options, self.runtime, self.rig = options, workspace.runtime, workspace.rig
        self.transfer, self.keep = workspace.transfer, workspace.keep
        self.model: Model = self.runtime.model
        self.backend: Backend = self.runtime.backend
        self.scale = self.rig.scale(self.model.scales)
        self.pixels: Shape = self.rig.output.shape
        self.cells: Shape = self.rig.coarse(self.scale).shape

    def plane(self, name: str, shape: Shape, fill: float = 0) -> Plane:
        """The plane that this camera keeps under a name. It starts as `fill`."""
        return self.keep(name, partial(self.backend.plane, shape, fill))
