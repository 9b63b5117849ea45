"""A list of layers as steps on the CPU, which compute only the tiles that are active."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from dsr_ros.compute import winograd
from dsr_ros.compute.backend import Shape, Step, round_up
from dsr_ros.compute.convolution import Ending, Filters, direct
from dsr_ros.compute.cpu import CpuBackend
from dsr_ros.compute.lanes import Plane
from dsr_ros.compute.quads import EVERYWHERE, QUAD, Cover, Quads, all_quads, select
from dsr_ros.compute.tensors import BLOCK, Tensor, clear, pack, unpack
from dsr_ros.models.layers import Layer

_QUADS_PER_JOB, _JOBS_PER_THREAD = 12, 24  # at least; and at most


def suits_winograd(layer: Layer) -> bool:
    return (layer.side, layer.stride, layer.zoom) == (3, 1, 1) and layer.inputs <= winograd.WIDEST


class Network:
    """Builds `steps`. With `tiles`, every layer's result is zero where they are not above zero.

    No layer writes there, and what an earlier run left there is cleared first.
    """

    def __init__(self, backend: CpuBackend, tiles: Plane = None) -> None:
        self.backend, self.tiles = backend, tiles
        self.steps: list[Step] = []
        self._active: dict[Shape, Quads] = {}
        self._stale: dict[Shape, Quads] = {}
        self._spare: dict[tuple[int, Shape], list[Tensor]] = defaultdict(list)

    def add(
        self, layers: Sequence[Layer], weights: dict, inputs: dict[str, Tensor], output: Tensor
    ) -> None:
        """Raises ValueError or KeyError if the weights or the sizes do not fit the layers."""
        tensors, weights = dict(inputs), dict(weights)
        last_use = {name: layer for layer in layers for name in (layer.source, layer.addend)}
        for layer in layers:
            source, addend = tensors[layer.source], tensors.get(layer.addend)
            own = [weights.pop(f"{layer.name}.{kind}").astype("f4") for kind in ("weight", "bias")]
            size, rest = np.divmod(source.size, layer.stride)
            if [each.shape for each in own] != [layer.filters, (layer.outputs,)] or rest.any():
                raise ValueError(f"the layer {layer.name} does not fit")
            if source.block == 1 and (layer.padding or (size % QUAD).any()):
                source = self._packed(source)
            if addend and layer.addend != layer.source and last_use[layer.addend] is layer:
                self._give(addend)  # so the sum is made in its place
            result = tensors[layer.name] = self._take(layer.outputs, *(size * layer.zoom).tolist())
            self._convolve(layer, own, source, addend, result)
            if last_use[layer.source] is layer and layer.source not in inputs:
                self._give(source)
        if weights:
            raise ValueError(f"it has no layer for {min(weights)}")
        self._run(unpack, output.height, result, output, self._cover(output.size))

    def _run(self, function: object, jobs: int, *args: object) -> None:
        self.steps.append(self.backend.bind_jobs(function, jobs, *args))

    def _jobs(self, quads: Quads) -> int:
        return min(math.ceil(len(quads) / _QUADS_PER_JOB), self.backend.threads * _JOBS_PER_THREAD)

    def _cover(self, size: Shape) -> Cover:
        if self.tiles is None:
            return EVERYWHERE
        shift = (size[0] // len(self.tiles)).bit_length() - 1
        if shift < 0 or size != tuple(side << shift for side in self.tiles.shape):
            raise ValueError(f"{self.tiles.shape} tiles do not divide {size} pixels")
        return Cover(self.tiles, shift)

    def _quads(self, size: Shape) -> Quads:
        if size not in self._active:
            active = self._active[size] = all_quads(size)
            if self.tiles is not None:
                stale = self._stale[size] = active.copy()
                self._run(select, 1, self._cover(size), active.copy(), active, stale)
        return self._active[size]

    def _packed(self, planar: Tensor) -> Tensor:
        blocked = Tensor.blocked(self.backend, planar.channels, *planar.size)
        self._run(pack, planar.height, planar, blocked, self._cover(planar.size))
        return blocked

    def _take(self, channels: int, height: int, width: int) -> Tensor:
        """A blocked tensor: the last that was given back, or else a new one."""
        room, size = round_up(channels, BLOCK), (height, width)
        if spare := self._spare[room, size]:
            return spare.pop()._replace(channels=channels)
        tensor = Tensor.blocked(self.backend, channels, *size)
        if self.tiles is not None:
            self._run(clear, self._jobs(self._quads(size)), tensor, self._stale[size])
        return tensor

    def _give(self, tensor: Tensor) -> None:
        self._spare[round_up(tensor.channels, BLOCK), tensor.size].append(tensor)

    def _convolve(
        self, layer: Layer, own: list, source: Tensor, addend: Tensor | None, result: Tensor
    ) -> None:
        lacking, side = (0, -result.channels % BLOCK), layer.side
        bias = np.pad(own[1], lacking).reshape(-1, BLOCK)
        weights = np.pad(own[0], [lacking, (0, 0), (0, 0), (0, 0)])
        weights = weights.reshape(*bias.shape, -1, side, side)
        least = 0.0 if layer.relu else -math.inf
        ending = Ending(bias, (addend or result).plane, int(bool(addend)), least, result)
        quads = self._quads((result.height // layer.zoom, result.width // layer.zoom))
        if suits_winograd(layer):
            filters = self._filters(*winograd.transformed(weights))
            self._run(winograd.convolve, self._jobs(quads), quads, source, filters, ending)
            return
        y, x, channel = np.indices((side, side, source.channels)).reshape(3, -1)
        (block, lane), pitch = np.divmod(channel, source.block), source.plane.strides[0] // 4
        taps = (block * source.rows + y - layer.padding) * pitch
        taps += (x - layer.padding) * source.block + lane
        filters = self._filters(weights.transpose(0, 3, 4, 2, 1).reshape(len(bias), -1), taps)
        lines = np.empty((1, 0), np.int64)
        if source.block == 1:  # in more rows at once than the processor foresees
            rows = np.arange(QUAD) * layer.stride * pitch
            lines = np.unique(np.add.outer(rows, taps) // BLOCK * BLOCK)[None]
        spacings = layer.stride, layer.stride * source.block, layer.zoom
        self._run(direct, self._jobs(quads), quads, source.plane, lines, filters, ending, *spacings)

    def _filters(self, rows: np.ndarray, taps: np.ndarray) -> Filters:
        aligned = self.backend.dense(rows.shape)
        aligned[...] = rows
        return Filters(aligned, taps[None])
