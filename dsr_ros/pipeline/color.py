"""The colour image as planes of luma and chroma on the output's grid, and on the coarse one."""

from dataclasses import dataclass
from typing import NamedTuple

from dsr_ros.compute.backend import Backend, kernel
from dsr_ros.compute.common import clamp, fill
from dsr_ros.compute.lanes import (
    Plane,
    Vec,
    anywhere,
    columns,
    floor,
    gather_bytes,
    load,
    load_cells,
    load_channel,
    load_one,
    load_sums,
    maximum,
    minimum,
    splat,
    store,
    where,
)
from dsr_ros.compute.memory import Shape, Step
from dsr_ros.geometry.alignment import UNSEEN, DeviceColorView, color_place

FADE = 48  # past the colour image, its border fades to grey over this many output pixels


class Channels(NamedTuple):
    luma: Plane
    cb: Plane
    cr: Plane


@kernel
def store_color(channels: Channels, y: int, x: int, r: Vec, g: Vec, b: Vec) -> None:
    grey = 0.299 * r + 0.587 * g + 0.114 * b
    store(channels.luma, y, x, grey)
    store(channels.cb, y, x, b - grey)
    store(channels.cr, y, x, r - grey)


@kernel
def color_distance(
    fine: Channels, y: int, x: int, cells: Channels, row: int, first: int, offset: Vec
) -> Vec:
    """Squared, from a pixel's colour to a cell's. The cell is given as for `load_cells`."""
    a = load_cells(cells.luma, row, first, offset) - load(fine.luma, y, x)
    b = load_cells(cells.cb, row, first, offset) - load(fine.cb, y, x)
    c = load_cells(cells.cr, row, first, offset) - load(fine.cr, y, x)
    return a * a + b * b + c * c


@kernel
def split(y: int, x: int, rgb: Plane, channels: Channels) -> None:
    r = load_channel(rgb, y, 3 * x)
    g = load_channel(rgb, y, 3 * x + 1)
    store_color(channels, y, x, r, g, load_channel(rgb, y, 3 * x + 2))


@kernel
def overlap(pixel: Vec, centre: Vec, side: Vec) -> Vec:
    """How much of a pixel a box covers, along one axis."""
    return clamp(0.5 * (side + 1) - abs(pixel - centre), 0, 1)


@kernel
def box_mean(rgb: Plane, view: DeviceColorView, u: Vec, v: Vec) -> tuple[Vec, Vec, Vec]:
    """The mean colour over an output pixel's footprint. If that is 1, this is bilinear."""
    side = load_one(view.footprint, 0, 0)
    reach = 0.5 * (side + 1) - 0.001  # the pixels that count are nearer than this
    r = g = b = splat(0)
    row = floor(v - reach) + 1
    while anywhere(row < v + reach):
        column = floor(u - reach) + 1
        while anywhere(column < u + reach):
            first = overlap(row, v, side) * overlap(column, u, side)
            second = overlap(row, v, side) * overlap(column + 1, u, side)
            border = (column < 0) | (column >= view.color.width - 1)  # so both are the same pixel
            first += where(border, second, 0)
            second = where(border, 0, second)
            at_y = clamp(row, 0, view.color.height - 1)
            at_x = 3 * clamp(column, 0, view.color.width - 1)
            r1, g1, b1, r2, g2, b2 = gather_bytes(rgb, at_y, at_x)
            r += first * r1 + second * r2
            g += first * g1 + second * g2
            b += first * b1 + second * b2
            column += 2
        row += 1
    per_area = 1 / (side * side)
    return r * per_area, g * per_area, b * per_area


@kernel
def split_mapped(
    y: int, x: int, rgb: Plane, channels: Channels, view: DeviceColorView, depth: Plane, near: int
) -> None:
    column, row = color_place(view, y, x, load(depth, y, x) if near else splat(0))
    u = clamp(column, 0, view.color.width - 1)
    v = clamp(row, 0, view.color.height - 1)
    outside = maximum(abs(column - u), abs(row - v))
    fade = minimum(outside * (1 / (FADE * load_one(view.footprint, 0, 0))), 1)
    r = g = b = fade * UNSEEN
    if anywhere(fade < 1):
        seen_r, seen_g, seen_b = box_mean(rgb, view, u, v)
        r += (1 - fade) * seen_r
        g += (1 - fade) * seen_g
        b += (1 - fade) * seen_b
    store_color(channels, y, x, r, g, b)


@kernel
def cell_mean(fine: Plane, y: int, x: int, scale: int, height: int, width: int) -> Vec:
    """A cell that overhangs the image takes zeros from the margin, which do not count."""
    rows = min(scale, height - y * scale)
    total = splat(0)
    for dy in range(rows):
        total += load_sums(fine, y * scale + dy, x * scale, scale)
    return total / (rows * minimum(width - columns(x) * scale, scale))


@kernel
def shrink(y: int, x: int, fine: Channels, cells: Channels, scale: int, shape: Shape) -> None:
    height, width = shape
    store(cells.luma, y, x, cell_mean(fine.luma, y, x, scale, height, width))
    store(cells.cb, y, x, cell_mean(fine.cb, y, x, scale, height, width))
    store(cells.cr, y, x, cell_mean(fine.cr, y, x, scale, height, width))


@dataclass(frozen=True)
class Color:
    """Luma, Cb and Cr, in 8-bit levels. All are zero until `read`'s steps have run."""

    backend: Backend
    scale: int
    fine: Channels
    cells: Channels

    @classmethod
    def blank(cls, backend: Backend, shape: Shape, scale: int) -> "Color":
        fine = Channels(*(backend.plane(shape) for _ in range(3)))
        coarse = -(-shape[0] // scale), -(-shape[1] // scale)
        cells = fine if scale == 1 else Channels(*(backend.plane(coarse) for _ in range(3)))
        return cls(backend, scale, fine, cells)

    def read(
        self,
        rgb: Plane,
        view: DeviceColorView | None = None,
        depth: Plane = None,
        tiles: Plane = None,
    ) -> list[Step]:
        """Steps that read interleaved bytes: pixel for pixel, or through a `view`.

        The view needs each output pixel's `depth`, if its two cameras lie apart. With `tiles`,
        a plane from `Backend.plane`, pixels and cells are right only in the active ones.
        """
        bind, shape = self.backend.bind, self.fine.luma.shape
        if view is None:
            steps = [bind(split, shape, rgb, self.fine, tiles=tiles)]
        else:
            depth, near = (self.fine.luma, 0) if depth is None else (depth, 1)
            steps = [bind(split_mapped, shape, rgb, self.fine, view, depth, near, tiles=tiles)]
        if self.scale > 1:
            arguments = self.cells.luma.shape, self.fine, self.cells, self.scale, shape
            steps.append(bind(shrink, *arguments, tiles=tiles, scale=self.scale))
        return steps

    def clear(self, tiles: Plane = None) -> list[Step]:
        """Steps for a frame without colour."""
        bind, cells = self.backend.bind, self.cells if self.scale > 1 else ()
        steps = [bind(fill, plane.shape, plane, 0.0, tiles=tiles) for plane in self.fine]
        return steps + [bind(fill, plane.shape, plane, 0.0) for plane in cells]
