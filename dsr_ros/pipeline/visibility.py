"""Whether a depth that is guessed for a cell fits what the depth camera saw."""

from typing import NamedTuple

import numpy as np

from dsr_ros.compute.backend import Backend, kernel
from dsr_ros.compute.lanes import Mask, Plane, Vec
from dsr_ros.geometry import Rig
from dsr_ros.geometry.projection import (
    DeviceCamera,
    in_image,
    in_unit,
    nearest_pixel,
    reproject,
    upload,
)
from dsr_ros.geometry.sensor import Sensor, reading_at

BEYOND = 1.1  # a reading this many times as far as a point shows that nothing is there


class Sight(NamedTuple):
    """How the depth camera sees the cells."""

    cells: DeviceCamera
    pose: Plane
    camera: DeviceCamera
    sensor: Sensor

    @classmethod
    def of(cls, backend: Backend, cells: DeviceCamera, sensor: Sensor, rig: Rig) -> "Sight":
        camera = DeviceCamera.of(backend, rig.depth, rays=False)
        sight = cls(cells, backend.plane((3, 4)), camera, sensor)
        sight.update(backend, rig)
        return sight

    def update(self, backend: Backend, rig: Rig) -> None:
        pose = np.linalg.inv(np.vstack([rig.depth_to_output, (0, 0, 0, 1)]))[:3]
        upload(backend, self.pose, in_unit(pose, rig.metres_per_unit(self.sensor.values.dtype)))
        self.camera.update(backend, rig.depth)


@kernel
def in_view(sight: Sight, y: int, x: int, inverse: Vec) -> Mask:
    u, v, _ = reproject(sight.cells, sight.pose, sight.camera, y, x, inverse)
    return in_image(sight.camera, u, v, 0.5)


@kernel
def could_be(sight: Sight, y: int, x: int, inverse: Vec) -> Mask:
    """Whether the point is in the depth camera's view, and that camera did not see through it."""
    u, v, seen = reproject(sight.cells, sight.pose, sight.camera, y, x, inverse)
    row, column = nearest_pixel(sight.camera, u, v)
    return (row >= 0) & ~(reading_at(sight.sensor, row, column) * seen > BEYOND)
