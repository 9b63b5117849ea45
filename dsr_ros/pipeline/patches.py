"""Run a network over an image in overlapping patches, so that its memory stays bounded."""

import math
from itertools import pairwise, product

from dsr_ros.compute.backend import TILE
from dsr_ros.compute.memory import Step, round_up
from dsr_ros.models.runtime import Buffers
from dsr_ros.pipeline.adapters import ADAPTERS
from dsr_ros.pipeline.frame import Frame

_HALOS = 14  # a patch may be this many halos long, so that little work is done twice


def layout(side: int, most: int, multiple: int, halo: int) -> tuple[int, list[tuple[int, slice]]]:
    """Along one axis: the patches' common length; and each one's start, and the part it decides."""
    padded, halo = round_up(side, multiple), round_up(halo, multiple)
    count = math.ceil(padded / max(most, _HALOS * halo, multiple))
    stride = round_up(math.ceil((padded - 2 * halo) / count), multiple)
    length = min(stride + 2 * halo, padded)
    starts = [*range(0, padded - length, max(stride, 1)), padded - length]
    cuts = [0, *(start + halo for start in starts[1:]), side]
    return length, [(at, slice(*ends)) for at, ends in zip(starts, pairwise(cuts), strict=True)]


def inference(frame: Frame) -> list[Step]:
    """The steps from the frame's surface and colour to the network's depth in `frame.depth`."""
    model, backend, scale, (height, width) = frame.model, frame.backend, frame.scale, frame.pixels
    graph = model.graphs[scale]
    grid = math.lcm(graph.multiple, scale, TILE if graph.edges_only else 1), graph.halo
    columns, across = layout(width, math.isqrt(backend.tile_pixels * 4 // 3), *grid)
    rows, down = layout(height, backend.tile_pixels // columns, *grid)
    adapter = ADAPTERS[model.inputs](
        backend, frame.scratch, frame.surface, frame.color, (rows, columns), frame.edges
    )
    convolutions = frame.runtime.bind(scale, Buffers(adapter.inputs, adapter.output, frame.scratch))
    steps = list(adapter.prepare)
    for (top, ys), (left, xs) in product(down, across):
        corner, inset = (ys.start, xs.start), (ys.start - top, xs.start - left)
        steps += adapter.feed((top, left))
        steps += [convolutions, adapter.collect(inset, corner, frame.depth[ys, xs])]
    return steps
