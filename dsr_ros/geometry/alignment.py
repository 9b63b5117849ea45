"""Where the output's pixels lie in the colour image, and that image on the output's grid."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np

from dsr_ros.compute.backend import Backend, kernel
from dsr_ros.compute.common import otherwise
from dsr_ros.compute.cpu import CpuBackend
from dsr_ros.compute.lanes import Plane, Vec, load, store, where
from dsr_ros.errors import DsrError
from dsr_ros.geometry.camera import Camera
from dsr_ros.geometry.projection import (
    DeviceCamera,
    in_unit,
    move,
    pinhole_pixel,
    project,
    ray,
    upload,
)

UNSEEN = 128  # the grey level of what the colour camera does not see


def check_color(color: Any) -> None:
    if color.ndim < 2 or color.shape[2:] not in ((), (1,), (3,)) or color.dtype != np.uint8:
        raise DsrError(f"colour must be uint8 HxWx3 or HxW, not {color.dtype} {color.shape}")


def copy_rgb(color: np.ndarray, rgb: np.ndarray) -> None:
    """Copy a grey or colour image of any strides. NumPy alone is fast only for packed RGB."""
    if (color.shape[2], *color.strides[1:]) == (3, 3, 1):
        rgb[...] = color
    elif color.shape[2] == 1:
        cv2.cvtColor(color, cv2.COLOR_GRAY2RGB, rgb)
    elif color.strides[1:] == (3, -1):
        cv2.cvtColor(color[..., ::-1], cv2.COLOR_BGR2RGB, rgb)
    else:
        for channel in range(3):
            rgb[..., channel] = color[..., channel]


class DeviceColorView(NamedTuple):
    """A `ColorView` for kernels."""

    output: DeviceCamera
    color: DeviceCamera
    pose: Plane
    footprint: Plane
    moved: int  # whether the pose is any but the identity


@kernel
def color_place(view: DeviceColorView, y: int, x: int, depth: Vec) -> tuple[Vec, Vec]:
    """An output pixel's column and row in the colour image. With no depth, it is distant."""
    u, v = ray(view.output, y, x)
    if view.moved:
        u, v, _ = move(view.pose, u, v, where(depth > 0, 1 / depth, 0))
    column, row = project(view.color, u, v)
    plain_column, plain_row = pinhole_pixel(view.color, u, v)  # beyond the lens's fold
    return otherwise(column, otherwise(plain_column, -1)), otherwise(row, otherwise(plain_row, -1))


@kernel
def find_places(y: int, x: int, view: DeviceColorView, depth: Plane, us: Plane, vs: Plane) -> None:
    column, row = color_place(view, y, x, load(depth, y, x))
    store(us, y, x, column)
    store(vs, y, x, row)


@dataclass(frozen=True, eq=False)
class ColorView:
    output: Camera
    color: Camera
    pose: np.ndarray  # 3x4, from the output's camera to the colour's, in metres

    @cached_property
    def moved(self) -> bool:
        return not np.array_equal(self.pose, np.eye(3, 4))

    @cached_property
    def resize_only(self) -> bool:
        """Whether the output's image is the colour image, at whatever size."""
        return not self.moved and self.output == self.color.resized(*self.output.shape[::-1])

    @property
    def same_grid(self) -> bool:
        return self.resize_only and self.output.shape == self.color.shape

    @property
    def footprint(self) -> float:
        """How many colour pixels wide an output pixel is; at least 1."""
        return max(self.color.focal / self.output.focal, 1.0)

    @property
    def cameras(self) -> tuple[Camera, Camera]:
        """The two, without a lens that they share."""
        cameras = self.output, self.color
        return (self.output.pinhole, self.color.pinhole) if self.resize_only else cameras

    @property
    def layout(self) -> tuple:
        """What `update` cannot change."""
        return *map(DeviceCamera.layout, self.cameras), self.same_grid, self.moved

    def on(self, backend: Backend, metres_per_unit: float) -> DeviceColorView:
        output, color = self.cameras
        return DeviceColorView(
            DeviceCamera.of(backend, output),
            DeviceCamera.of(backend, color, rays=False),
            backend.constant(in_unit(self.pose, metres_per_unit)),
            backend.plane((1, 1), self.footprint),
            int(self.moved),
        )

    def update(self, backend: Backend, device: DeviceColorView, metres_per_unit: float) -> None:
        """Make what `on` returned for a view of the same layout describe this one."""
        for device_camera, camera in zip(device[:2], self.cameras, strict=True):
            device_camera.update(backend, camera)
        upload(backend, device.pose, in_unit(self.pose, metres_per_unit))
        device.footprint[...] = self.footprint

    def places(self, metres: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """The colour image's (u, v) for each output pixel, given its depth."""
        backend, shape = CpuBackend(), self.output.shape
        us, vs = backend.plane(shape), backend.plane(shape)
        us[...] = metres  # each site reads its depth before it writes its place
        backend.bind(find_places, shape, self._on_host, us, us, vs)()
        return us, vs

    @cached_property
    def distant_places(self) -> tuple[np.ndarray, np.ndarray]:
        return self.places(0)

    @cached_property
    def _on_host(self) -> DeviceColorView:
        return self.on(CpuBackend(), 1)

    def align(
        self,
        color: np.ndarray,
        depth: np.ndarray | None,
        metres_per_unit: float,
        outside: int | None = None,
    ) -> np.ndarray:
        """Past the colour image's border comes the grey level `outside`, or else that border."""
        for name, image, camera in (("colour", color, self.color), ("depth", depth, self.output)):
            if image is not None and image.shape[:2] != camera.shape:
                raise DsrError(f"the {name}'s shape is {image.shape}, not {camera.shape}")
        if self.same_grid:
            return color
        if self.resize_only:
            return cv2.resize(color, self.output.shape[::-1], interpolation=cv2.INTER_AREA)
        if (side := 2 * round((self.footprint - 1) / 2) + 1) > 1:  # bilinear sampling adds the rest
            color = cv2.blur(color, (side, side), borderType=cv2.BORDER_REPLICATE)
        if depth is None or not self.pose[:, 3].any():
            u, v = self.distant_places
        else:
            u, v = self.places(depth * np.float32(metres_per_unit))
        aligned = cv2.remap(color, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        if outside is not None:
            height, width = self.color.shape
            seen = cv2.min(cv2.inRange(u, -0.5, width - 0.5), cv2.inRange(v, -0.5, height - 0.5))
            if not seen.all():
                aligned = cv2.copyTo(aligned, seen, np.full_like(aligned, outside))
        return aligned
