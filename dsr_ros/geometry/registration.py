"""Move a sensor's readings onto the output's grid, or a coarser one."""

import math

import numpy as np

from dsr_ros.compute.backend import Backend
from dsr_ros.compute.common import NAN, fill
from dsr_ros.compute.cpu import CpuBackend
from dsr_ros.compute.lanes import Plane
from dsr_ros.compute.memory import Allocator, Step
from dsr_ros.errors import DsrError
from dsr_ros.geometry import splatting
from dsr_ros.geometry.camera import Camera
from dsr_ros.geometry.projection import DeviceCamera, in_unit, upload
from dsr_ros.geometry.rig import Rig
from dsr_ros.geometry.sensor import Cells, Sensor, find_cosines, read

_LARGEST_PATCH = 8  # source pixels; what a pose stretches further is not drawn


class Registration:
    """The `steps` from the depth image `values` to `cells`, on the grid of `rig.coarse(scale)`."""

    def __init__(
        self,
        backend: Backend,
        rig: Rig,
        scale: int,
        values: Plane,
        scratch: Allocator | None = None,
    ) -> None:
        self.backend, self.scale, self.scratch = backend, scale, scratch or backend
        target = rig.coarse(scale)
        self.sensor = Sensor.of(backend, values, rig.radial)
        self.cells = Cells.blank(backend, target.shape)
        self.source = DeviceCamera.of(backend, rig.depth)
        self._traced: Camera | None = None  # whose rays `source` holds
        self.canvas: splatting.Canvas | None = None
        if _coincide(rig, target):
            self.steps = [backend.bind(read, target.shape, self.sensor, self.cells, 0)]
        else:
            self.canvas = splatting.Canvas(
                self.source,
                DeviceCamera.of(backend, target, rays=False),
                pose=backend.plane((3, 4)),
                numbers=backend.plane((1, 4)),
                layers=self.scratch.plane((splatting.LAYERS * target.height, target.width), NAN),
            )
            self.steps = self._drawing(self.canvas)
        self.update(rig)

    @staticmethod
    def layout(rig: Rig, scale: int) -> tuple:
        """What `update` cannot change."""
        cameras = rig.depth, rig.coarse(scale)
        return *map(DeviceCamera.layout, cameras), rig.radial, _coincide(rig, cameras[1])

    def update(self, rig: Rig) -> None:
        backend, sensor, canvas = self.backend, self.sensor, self.canvas
        unit, target = rig.metres_per_unit(sensor.values.dtype), rig.coarse(self.scale)
        sensor.limit(backend, rig.min_range / unit, rig.max_range / unit)
        if rig.depth != self._traced:  # it stays the same while the colour camera focuses
            self._traced = None
            self.source.update(backend, rig.depth)
            if rig.radial:
                backend.bind(find_cosines, rig.depth.shape, self.source, sensor.cosines)()
            self._traced = rig.depth
        if canvas is None:
            return
        pose, zoom = in_unit(rig.depth_to_output, unit), target.focal / rig.depth.focal
        numbers = np.empty((1, 4))
        # A thin pole or hole must never slip between the target's pixels.
        numbers[0, splatting.EDGE_REACH] = edge = max(0.5, 0.51 / zoom)
        # The last cells of a view that is only resized may have their centres outside it.
        overhang = 0.5 + 0.5 / zoom if self.scale > 1 and _same_pose(rig) else 0
        numbers[0, splatting.BORDER_REACH] = max(edge, overhang)
        numbers[0, splatting.PARALLAX] = rig.depth.focal * np.linalg.norm(pose[:, 3])
        numbers[0, splatting.LARGEST_PATCH] = _LARGEST_PATCH * max(zoom, 1)
        canvas.target.update(backend, target)
        upload(backend, canvas.pose, pose)
        upload(backend, canvas.numbers, numbers)

    def _drawing(self, canvas: splatting.Canvas) -> list[Step]:
        backend, sensor, cells, layers = self.backend, self.sensor, self.cells, canvas.layers
        source, target = sensor.values.shape, cells.depth.shape
        inverse, drawn = self.scratch.plane(source, NAN), self.scratch.plane(target, NAN)
        return [
            backend.bind(fill, layers.shape, layers, NAN),
            backend.bind(splatting.invert, source, sensor, inverse),
            backend.bind(splatting.draw_readings, source, inverse, canvas),
            backend.bind(splatting.draw_gaps, source, sensor, inverse, canvas),
            backend.bind(splatting.resolve, target, layers, target[0], drawn, cells.filled),
            backend.bind(read, target, Sensor.of(backend, drawn), cells, 1),
        ]


def register(depth: np.ndarray, rig: Rig) -> np.ndarray:
    """Plain registration: depth on `rig.output`'s grid, with no network and no refinement."""
    if depth.shape != rig.depth.shape:
        raise DsrError(f"the depth's shape is {depth.shape}, but the rig's is {rig.depth.shape}")
    backend, whole = CpuBackend(), depth.dtype == np.uint16
    values = backend.plane(rig.depth.shape, 0, np.uint16 if whole else np.float32)
    values[...] = depth
    registration = Registration(backend, rig, 1, values)
    for step in registration.steps:
        step()
    z = registration.cells.depth
    valid = z < (65535.5 if whole else math.inf)
    return np.where(valid, z.round() if whole else z, 0 if whole else NAN).astype(depth.dtype)


def _same_pose(rig: Rig) -> bool:
    return bool(np.abs(rig.depth_to_output - np.eye(3, 4)).max() <= 1e-6)


def _coincide(rig: Rig, target: Camera) -> bool:
    a, b = rig.depth, target
    apart = max(abs(a.fx - b.fx), abs(a.fy - b.fy), abs(a.cx - b.cx), abs(a.cy - b.cy))
    return (a.shape, a.lens) == (b.shape, b.lens) and apart <= 0.01 and _same_pose(rig)
