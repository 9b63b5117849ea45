"""What the stages hand on to each other, and the memory that they keep between frames."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from dsr_ros.compute.backend import Backend
from dsr_ros.compute.cpu import CpuBackend
from dsr_ros.compute.lanes import Plane
from dsr_ros.compute.memory import Allocator, Shape, Step
from dsr_ros.compute.scratch import Pool, Scratch
from dsr_ros.geometry import Rig
from dsr_ros.geometry.domain import Domain
from dsr_ros.geometry.projection import DeviceCamera
from dsr_ros.geometry.readings import Surface
from dsr_ros.geometry.registration import Registration
from dsr_ros.geometry.sensor import Sensor
from dsr_ros.models.model import Model
from dsr_ros.models.refinement import Refinement
from dsr_ros.models.runtime import Runtime
from dsr_ros.pipeline.color import Color
from dsr_ros.pipeline.edges import Edges
from dsr_ros.pipeline.transfer import Transfer

_SCRATCH_PER_PIXEL = 128  # bytes: about what the most demanding stage takes at scale 1


class Memory(Protocol):
    """What a stage keeps of earlier frames."""

    def reset(self) -> None: ...


T = TypeVar("T")
M = TypeVar("M", bound=Memory)


class Estimate(NamedTuple):
    """What is known of each cell, all in the unit of 1/z. NaN marks a hole."""

    inverse: Plane  # 1/z, in which planes are linear
    noise: Plane  # the standard deviation of the sensor's readings there
    error: Plane  # the mean error that is left in `inverse`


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
        self._pool = Pool(_SCRATCH_PER_PIXEL * rig.output.width * rig.output.height)
        self._kept: dict[str, Any] = {}
        self._memories: dict[str, Memory] = {}
        self._followers: list[Callable[[Rig], None]] = []
        self._layout, self._settled = self._layout_of(rig), True

    def keep(self, name: str, make: Callable[[], T]) -> T:
        if name not in self._kept:
            self._kept[name] = make()
        return self._kept[name]

    def scratch(self, stage: str) -> Allocator:
        """On the CPU, the stages share their temporary memory."""
        backend = self.runtime.backend
        if not isinstance(backend, CpuBackend):
            return backend
        return self.keep(f"scratch of {stage}", lambda: Scratch(backend, self._pool))

    def follow(self, name: str, make: Callable[[Rig], T], update: Callable[[T, Rig], None]) -> T:
        """`keep` something that depends on the calibration, and `update` it when that changes."""
        if name not in self._kept:
            kept = make(self.rig)
            self._followers.append(partial(update, kept))
            self._kept[name] = kept
        return self._kept[name]

    def remember(self, name: str, make: Callable[[], M]) -> M:
        """`keep` something that `forget` resets."""
        self._memories[name] = memory = self.keep(name, make)
        return memory

    def forget(self) -> None:
        for memory in self._memories.values():
            memory.reset()

    def adopt(self, rig: Rig) -> bool:
        """Take on another calibration in place; False if it needs other buffers or steps."""
        if self._settled and rig == self.rig:
            return True
        if self._layout_of(rig) != self._layout:
            return False
        self._settled, self.rig = False, rig  # an interrupted update is done again
        for update in self._followers:
            update(rig)
        self._settled = True
        return True

    def _layout_of(self, rig: Rig) -> tuple:
        scale = rig.scale(self.runtime.model.scales)
        return scale, rig.view, rig.unit, Registration.layout(rig, scale), rig.color_view.layout


class Frame:
    """The planes of a frame on its way. A stage reads those before it, and sets its own.

    A cell is a pixel of the coarse grid: the output's camera at 1/scale of its size.
    """

    scratch: Allocator  # for what the present stage needs only while it runs
    sensor: Sensor  # the depth image
    coarse: Plane  # depth for each cell, in the input's unit; NaN where there is none
    blocked: Plane  # above zero in cells where something is out of range: they are never filled
    filled: Plane  # above zero in cells whose depth was not measured
    estimate: Estimate  # the cells, cleaned and fused
    gentle: Plane  # 1/z with only its finest grain smoothed away
    motion: Plane = None  # the 3x4 pose from this frame to the last, if history is on
    motion_found: Plane = None  # 1x1: 1 if that pose can be trusted, else 0
    edges: Edges | None = None  # where the model works on edge tiles alone; else it works on all
    domain: Domain  # the working domain, in which the planes below are
    surface: Surface  # the cells' depth and shape
    thickness: Plane  # how far a pixel may lie from each cell's reading; NaN for a mixed pixel
    color: Color
    depth: Plane  # for each output pixel, after the latest stage; NaN where there is none
    uncertainty: Plane  # each cell's expected error as a share of its range; negative if filled

    def __init__(self, workspace: Workspace, options: Options) -> None:
        self.options, self.runtime, self.rig = options, workspace.runtime, workspace.rig
        self.transfer, self.keep, self.follow = workspace.transfer, workspace.keep, workspace.follow
        self.remember = workspace.remember
        self.model: Model = self.runtime.model
        self.backend: Backend = self.runtime.backend
        self.scale = self.rig.scale(self.model.scales)
        self.pixels: Shape = self.rig.output.shape
        self.cells: Shape = self.rig.coarse(self.scale).shape

    @property
    def tiles(self) -> Plane:
        """The tiles of output pixels that hold a depth edge; None for all."""
        return self.edges.tiles.edges if self.edges else None

    @property
    def beside_tiles(self) -> Plane:
        """`tiles`, and those beside them."""
        return self.edges.tiles.beside_edges if self.edges else None

    @property
    def detail(self) -> Plane:
        """How far each cell's readings leave their plane. Where it is NaN, the pixels are
        interpolated in the end, so the stages from `enlarge` to `guard` may skip them."""
        return self.edges.quadrics.edge if self.edges else self.surface.plane_residual

    @property
    def camera(self) -> DeviceCamera:
        """The cells' camera, for kernels."""
        backend, scale = self.backend, self.scale
        return self.follow(
            "camera",
            lambda rig: DeviceCamera.of(backend, rig.coarse(scale)),
            lambda camera, rig: camera.update(backend, rig.coarse(scale)),
        )

    def read_color(self, color: Color, tiles: Plane = None) -> list[Step]:
        """The steps that put this frame's colour, or none, in `color`."""
        if not self.options.guided:
            return color.clear(tiles)
        if self.rig.color_view.same_grid:
            return color.read(self.transfer.rgb, tiles=tiles)
        backend, unit = self.backend, self.rig.metres_per_unit(self.transfer.dtype)
        view = self.follow(
            "colour view",
            lambda rig: rig.color_view.on(backend, unit),
            lambda view, rig: rig.color_view.update(backend, view, unit),
        )
        depth = self.coarse if self.rig.view == "depth" else None  # whose scale is always 1
        return color.read(self.transfer.rgb, view, depth, tiles)

    def plane(self, name: str, shape: Shape, fill: float = 0) -> Plane:
        """The plane that this camera keeps under a name. It starts as `fill`."""
        return self.keep(name, partial(self.backend.plane, shape, fill))
