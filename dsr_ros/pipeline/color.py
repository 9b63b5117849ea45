"""The colour image as planes of luma and chroma on the output's grid, and on the coarse one."""

from dataclasses import dataclass

from dsr_ros.compute.backend import Backend, Shape, Step, kernel
from dsr_ros.compute.common import fill
from dsr_ros.compute.lanes import (
    Plane,
    Vec,
    columns,
    floor,
    gather,
    gather_channel,
    load,
    load_channel,
    minimum,
    splat,
    store,
)


@kernel
def store_color(y: int, x: int, r: Vec, g: Vec, b: Vec, luma: Plane, cb: Plane, cr: Plane) -> None:
    grey = 0.299 * r + 0.587 * g + 0.114 * b
    store(luma, y, x, grey)
    store(cb, y, x, b - grey)
    store(cr, y, x, r - grey)


@kernel
def split(y: int, x: int, rgb: Plane, luma: Plane, cb: Plane, cr: Plane) -> None:
    r = load_channel(rgb, y, 3 * x)
    g = load_channel(rgb, y, 3 * x + 1)
    store_color(y, x, r, g, load_channel(rgb, y, 3 * x + 2), luma, cb, cr)


@kernel
def along(rgb: Plane, row: Vec, u: Vec, channel: int) -> Vec:
    left = gather_channel(rgb, row, 3 * floor(u), channel)
    return left + (gather_channel(rgb, row, 3 * floor(u) + 3, channel) - left) * (u - floor(u))


@kernel
def bilinear(rgb: Plane, v: Vec, u: Vec, channel: int) -> Vec:
    upper = along(rgb, floor(v), u, channel)
    return upper + (along(rgb, floor(v) + 1, u, channel) - upper) * (v - floor(v))


@kernel
def split_mapped(
    y: int, x: int, rgb: Plane, luma: Plane, cb: Plane, cr: Plane, us: Plane, vs: Plane
) -> None:
    u = load(us, y, x)
    v = load(vs, y, x)
    r = bilinear(rgb, v, u, 0)
    store_color(y, x, r, bilinear(rgb, v, u, 1), bilinear(rgb, v, u, 2), luma, cb, cr)


@kernel
def cell_mean(fine: Plane, y: int, x: int, scale: int, height: int, width: int) -> Vec:
    total = splat(0)
    for dy in range(scale):
        row = minimum(y * scale + dy, height - 1)
        for dx in range(scale):
            total += gather(fine, row, minimum(columns(x) * scale + dx, width - 1))
    return total * (1.0 / (scale * scale))


@kernel
def shrink(y: int, x: int, fine: Plane, cells: Plane, scale: int, height: int, width: int) -> None:
    store(cells, y, x, cell_mean(fine, y, x, scale, height, width))


@dataclass(frozen=True)
class Color:
    """Luma, Cb and Cr, in 8-bit levels. All are zero until `read`'s steps have run."""

    backend: Backend
    scale: int
    fine: list[Plane]
    cells: list[Plane]

    @classmethod
    def blank(cls, backend: Backend, shape: Shape, scale: int) -> "Color":
        fine = [backend.plane(shape) for _ in range(3)]
        coarse = -(-shape[0] // scale), -(-shape[1] // scale)
        cells = fine if scale == 1 else [backend.plane(coarse) for _ in range(3)]
        return cls(backend, scale, fine, cells)

    def read(self, rgb: Plane, places: tuple[Plane, ...] = ()) -> list[Step]:
        """Steps that read interleaved bytes: pixel for pixel, or at `places` (u, v)."""
        bind, shape = self.backend.bind, self.fine[0].shape
        steps = [bind(split_mapped if places else split, shape, rgb, *self.fine, *places)]
        return steps + [
            bind(shrink, cells.shape, fine, cells, self.scale, *shape)
            for fine, cells in zip(self.fine, self.cells, strict=True)
            if cells is not fine
        ]

    def clear(self) -> list[Step]:
        """Steps for a frame without colour."""
        return [
            self.backend.bind(fill, plane.shape, plane, 0.0) for plane in self.fine + self.cells
        ]
