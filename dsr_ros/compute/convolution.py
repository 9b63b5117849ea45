"""Convolutions for the CPU. Here a `Vec` holds channels of one pixel.

A blocked tensor is a plane with `BLOCK` channels side by side for each pixel, and those blocks one
under the other, each `rows` high. A planar tensor has one channel to a block.
"""

from typing import TypeAlias

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.lanes import (
    Plane,
    load,
    load_index,
    load_one,
    load_spaced,
    maximum,
    put,
    scratch,
    store,
)
from dsr_ros.compute.simd import LANES

BLOCK = 16
VECTORS = BLOCK // LANES
GROUP = 12 // VECTORS  # pixels whose sums are in registers together
RUN = GROUP * BLOCK

Tensor: TypeAlias = tuple[Plane, int, int, int, int]  # its channels, height, width and rows
Filters: TypeAlias = tuple[Plane, Plane, int]  # weights, where each one's term is, and their count
Ending: TypeAlias = tuple[Plane, Plane, int, float]  # bias, addend, whether it counts, and a floor


@kernel
def pack(y: int, planar: Tensor, blocked: Tensor) -> None:
    source, channels, height, width, _ = planar
    result, _c, _h, _w, rows = blocked
    for vector in range((channels + LANES - 1) // LANES):
        first = vector * LANES
        for x in range(width):
            value = load_spaced(source, y + first * height, x, height * width, channels - first)
            put(result, y + first // BLOCK * rows, x * BLOCK + first % BLOCK, value)


@kernel
def unpack(y: int, blocked: Tensor, planar: Tensor) -> None:
    source, channels, height, width, rows = blocked
    result, _c, _h, _w, _ = planar
    for channel in range(channels):
        row = y + channel // BLOCK * rows
        for site in range((width + LANES - 1) // LANES):
            value = load_spaced(source, row, site * LANES * BLOCK + channel % BLOCK, BLOCK, LANES)
            store(result, y + channel * height, site * LANES, value)


@kernel
def multiply(
    source: Plane, y: int, x: int, spacing: int, filters: Filters, row: int, out: Plane, at: int
) -> None:
    """A block of weighted sums for each pixel of a group, by one row of the weights."""
    weights, taps, count = filters
    sums = scratch(RUN)
    for vector in range(GROUP * VECTORS):
        put(sums, 0, vector * LANES, 0)
    for term in range(count):
        first = x + load_index(taps, 0, term)
        for pixel in range(GROUP):
            value = load_one(source, y, first + pixel * spacing)
            for vector in range(VECTORS):
                place = pixel * BLOCK + vector * LANES
                weight = load(weights, row, term * BLOCK + vector * LANES)
                put(sums, 0, place, load(sums, 0, place) + value * weight)
    for vector in range(GROUP * VECTORS):
        put(out, 0, at + vector * LANES, load(sums, 0, vector * LANES))


@kernel
def finish(sums: Plane, at: int, ending: Ending, block: int, result: Plane, y: int, x: int) -> None:
    """Write one block of one pixel."""
    bias, addend, adds, least = ending
    for vector in range(VECTORS):
        lane = vector * LANES
        value = load(sums, 0, at + lane) + load(bias, block, lane)
        if adds:
            value += load(addend, y, x * BLOCK + lane)
        put(result, y, x * BLOCK + lane, maximum(least, value))


@kernel
def direct(
    y: int,
    source: Plane,
    filters: Filters,
    ending: Ending,
    tensor: Tensor,
    stride: int,
    spacing: int,
    zoom: int,
) -> None:
    """One row of any convolution. In `source`, the terms of neighbours lie `spacing` apart."""
    result, channels, _, width, rows = tensor
    sums = scratch(RUN)
    for group in range((width // zoom + GROUP - 1) // GROUP):
        x = group * GROUP
        for block in range((channels + BLOCK - 1) // BLOCK):
            if spacing == BLOCK:  # a constant saves a register for each pixel
                multiply(source, y * stride, x * BLOCK, BLOCK, filters, block, sums, 0)
            else:
                multiply(source, y * stride, x * spacing, spacing, filters, block, sums, 0)
            for dy in range(zoom):
                row = block * rows + y * zoom + dy
                for dx in range(zoom):
                    for i in range(min(GROUP, width // zoom - x)):
                        finish(sums, i * BLOCK, ending, block, result, row, (x + i) * zoom + dx)
