"""Convolutions for the CPU that change a tensor's size or its layout, a quad at a time.

Each function makes a kernel for a number of `blocks` of outputs that it sums at once.
"""

from functools import cache
from typing import Any, NamedTuple

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.cpu_lanes import on_stack, prefetch, put
from dsr_ros.compute.lanes import Plane, columns, load, splat, unrolled, where
from dsr_ros.compute.memory import Shape
from dsr_ros.compute.products import (
    REGISTERS,
    VECTORS,
    Ending,
    Filters,
    Pixels,
    finish,
    in_order,
    mask,
    multiply,
)
from dsr_ros.compute.quads import (
    BLOCK,
    PIXELS,
    QUAD,
    VALUES,
    Quads,
    holds,
    member,
    place_of,
    share_of,
    start_of,
)
from dsr_ros.compute.simd import LANES

WINDOW_PITCH = 128  # room for a row of the input that a quad sees
_WINDOW, _SUMS = 10 * WINDOW_PITCH, 3 * VALUES
_AHEAD = 3  # quads from the one computed to the one fetched


class Input(NamedTuple):
    """A network's input, with its channels side by side, and how a layer looks at it."""

    plane: Plane
    channels: int
    side: int
    padding: int
    window_taps: Plane  # for a copy with rows of `WINDOW_PITCH`


@kernel
def sum_quad(pixels: Pixels, filters: Filters, row: int, blocks: int, sums: Plane) -> None:
    room = REGISTERS // (blocks * VECTORS)
    count = PIXELS if room >= PIXELS else 8 if room >= 8 else 4
    for part in unrolled(range(PIXELS // count)):
        multiply(pixels, part * count, count, filters, row, blocks, sums, 0, VALUES)


@kernel
def write_quad(pixels: Pixels, filters: Filters, blocks: int, ending: Ending, index: int) -> None:
    sums = on_stack(_SUMS)
    for row in range(len(filters.weights)):
        sum_quad(pixels, filters, row, blocks, sums)
        for at in range(0, blocks * VALUES, LANES):
            finish(ending, index, row * blocks * VALUES + at, load(sums, 0, at))


@kernel
def copy_window(source: Plane, top: int, left: int, shape: Shape, window: Plane) -> None:
    """Elements of the input, with zeros around that."""
    for row in range(shape[0]):
        for at in range(0, shape[1], LANES):
            values = splat(0)
            if 0 <= top + row < len(source):
                inside = (columns(left + at) >= 0) & (columns(left + at) < source.shape[1])
                values = where(inside, load(source, top + row, left + at), 0)
            put(window, 0, row * WINDOW_PITCH + at, values)


@kernel
def fetch_window(source: Input, stride: int, y: int, x: int) -> None:
    """It lies in more rows at once than the processor foresees."""
    for row in range(y * QUAD * stride, (y + 1) * QUAD * stride):
        for at in range(0, QUAD * stride * source.channels, BLOCK):
            prefetch(source.plane, row, x * QUAD * stride * source.channels + at)


@cache
def entering(blocks: int, stride: int, channels: int) -> Any:
    """From an input with so many channels."""
    across = stride * channels

    @kernel
    def enter(
        job: int, jobs: int, quads: Quads, source: Input, filters: Filters, ending: Ending
    ) -> None:
        window, (height, width) = on_stack(_WINDOW), source.plane.shape
        side = (QUAD - 1) * stride + source.side
        start, stop = share_of(quads, job, jobs, 1)
        for index in range(start, stop):
            y, x, _ = member(quads, min(index + _AHEAD, quads.count[0, 0] - 1))
            fetch_window(source, stride, y, x)
            y, x, pixels = member(quads, index)
            top = y * QUAD * stride - source.padding
            left = x * QUAD * across - source.padding * channels
            seen, at, down, taps = source.plane, top * width + left, stride * width, filters.taps
            if not (0 <= top <= height - side and 0 <= left <= width - side * channels):
                copy_window(source.plane, top, left, (side, side * channels), window)
                seen, at, down, taps = window, 0, stride * WINDOW_PITCH, source.window_taps
            corners = at, at + 2 * across, at + 2 * down, at + 2 * (across + down)
            spread = Pixels(seen, corners, across, down)
            write_quad(spread, Filters(filters.weights, taps), blocks, ending, index)
            mask(ending.result, index, pixels)

    return enter


@cache
def halving(blocks: int) -> Any:
    """2x2 with a stride of 2."""

    @kernel
    def halve(
        job: int,
        jobs: int,
        quads: Quads,
        finer: Quads,
        source: Plane,
        filters: Filters,
        ending: Ending,
    ) -> None:
        start, stop = share_of(quads, job, jobs, 1)
        for index in range(start, stop):
            y, x, pixels = member(quads, index)
            corners = (
                start_of(source, finer, 2 * y, 2 * x),
                start_of(source, finer, 2 * y, 2 * x + 1),
                start_of(source, finer, 2 * y + 1, 2 * x),
                start_of(source, finer, 2 * y + 1, 2 * x + 1),
            )
            spread = Pixels(source, corners, 4 * BLOCK, 8 * BLOCK)
            write_quad(spread, filters, blocks, ending, index)
            mask(ending.result, index, pixels)

    return halve


@kernel
def _quarter(quads: Quads, index: int, coarser: Quads, source: Plane) -> int:
    """Where the 2x2 pixels of a coarser tensor begin that a quad is enlarged from."""
    y, x, _ = member(quads, min(index, quads.count[0, 0] - 1))
    return start_of(source, coarser, y >> 1, x >> 1) + (2 * (y & 1) + (x & 1)) * 4 * BLOCK


@cache
def doubling(blocks: int) -> Any:
    """1x1, and then enlarged by 2."""

    @kernel
    def double(
        job: int,
        jobs: int,
        quads: Quads,
        coarser: Quads,
        source: Plane,
        filters: Filters,
        ending: Ending,
    ) -> None:
        sums = on_stack(_SUMS)
        start, stop = share_of(quads, job, jobs, 4)
        for first in range(start, stop, 4):
            corners = (
                _quarter(quads, first, coarser, source),
                _quarter(quads, first + 1, coarser, source),
                _quarter(quads, first + 2, coarser, source),
                _quarter(quads, first + 3, coarser, source),
            )
            for row in range(len(filters.weights)):
                sum_quad(Pixels(source, corners, BLOCK, 2 * BLOCK), filters, row, blocks, sums)
                for index in range(first, min(first + 4, stop)):
                    for block in range(blocks):
                        quarter = block * VALUES + (index - first) * 4 * BLOCK
                        for at in range(0, VALUES, LANES):
                            value = load(sums, 0, quarter + at // (4 * BLOCK) * BLOCK + at % BLOCK)
                            finish(ending, index, (row * blocks + block) * VALUES + at, value)
            for index in range(first, min(first + 4, stop)):
                mask(ending.result, index, member(quads, index)[2])

    return double


@kernel
def leave(job: int, jobs: int, quads: Quads, source: Plane, filters: Filters, out: Plane) -> None:
    """1x1, to the active pixels of an output with one block of channels side by side."""
    sums = on_stack(VALUES)
    start, stop = share_of(quads, job, jobs, 1)
    for index in range(start, stop):
        y, x, pixels = member(quads, index)
        sum_quad(in_order(source, index * source.shape[1]), filters, 0, 1, sums)
        for pixel in unrolled(range(PIXELS)):
            if holds(pixels, pixel):
                down, across = place_of(pixel)
                for lane in range(0, BLOCK, LANES):
                    value = load(sums, 0, pixel * BLOCK + lane)
                    put(out, y * QUAD + down, (x * QUAD + across) * BLOCK + lane, value)
