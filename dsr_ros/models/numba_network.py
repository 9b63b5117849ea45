"""A list of layers as steps on the CPU, which compute only the tiles that are active."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dsr_ros.compute import convolution, winograd
from dsr_ros.compute.cpu import CpuBackend
from dsr_ros.compute.lanes import Plane
from dsr_ros.compute.memory import Allocator, Shape, Step, flat, round_up
from dsr_ros.compute.products import Ending, Filters, blocks_at_once
from dsr_ros.compute.quads import BLOCK, EVERYWHERE, VALUES, Cover, Quads, select, select_near
from dsr_ros.models.layers import Layer, reaches

_QUADS_PER_JOB, _JOBS_PER_THREAD = 12, 24  # at least; and at most


class _Tensor(NamedTuple):
    plane: Plane
    size: Shape


class Network:
    """Builds `steps`. It takes one of two planes of the input's tiles, or neither.

    Outside `tiles`, every layer's result is zero. Outside `needed`, the input is the same at every
    pixel and the output is not wanted.
    """

    def __init__(
        self, backend: CpuBackend, memory: Allocator, tiles: Plane = None, needed: Plane = None
    ) -> None:
        self.backend, self.memory, self.tiles, self.needed = backend, memory, tiles, needed
        self.steps: list[Step] = []
        self._lists: dict[Shape, Quads] = {}

    def add(self, layers: Sequence[Layer], weights: dict, inputs: dict, output: np.ndarray) -> None:
        """Raises ValueError or KeyError if the weights or the sizes do not fit the layers.

        The last layer is 1x1. It writes only the active pixels of `output`.
        """
        tensors = {name: _Tensor(flat(each), each.shape[:2]) for name, each in inputs.items()}
        last_use = {name: layer for layer in layers for name in (layer.source, layer.addend)}
        weights, reach = dict(weights), reaches(layers)
        height = len(inputs[layers[0].source])
        for layer in layers:
            source, addend = tensors[layer.source], tensors.get(layer.addend)
            own = [weights.pop(f"{layer.name}.{kind}").astype("f4") for kind in ("weight", "bias")]
            size, rest = np.divmod(source.size, layer.stride)
            if [each.shape for each in own] != [layer.filters, (layer.outputs,)] or rest.any():
                raise ValueError(f"the layer {layer.name} does not fit")
            if layer is layers[-1]:
                filters = self._direct(own, 1, _in_quad(layer))
                self._run(convolution.leave, source.size, source.plane, filters, flat(output))
                break
            rows, columns = (size * layer.zoom).tolist()
            if (rows, columns) not in self._lists:
                self._list((rows, columns), height // rows, reach[layer.name])
            if addend and layer.addend != layer.source and last_use[layer.addend] is layer:
                tensors[layer.name] = addend  # the sum is made in its place
            else:
                tensors[layer.name] = self._tensor(layer.outputs, (rows, columns))
            self._convolve(layer, own, source, addend, tensors[layer.name], layer.source in inputs)
            if last_use[layer.source] is layer:
                self.memory.release(source.plane)
        if weights:
            raise ValueError(f"it has no layer for {min(weights)}")

    def _convolve(
        self,
        layer: Layer,
        own: list,
        source: _Tensor,
        addend: _Tensor | None,
        result: _Tensor,
        entering: bool,
    ) -> None:
        blocks = blocks_at_once(result.plane.shape[1] // VALUES)
        zeros = np.broadcast_to(self.backend.dense(result.plane.shape[1:]), result.plane.shape)
        least = 0.0 if layer.relu else -math.inf
        ending = Ending(result.plane, addend.plane if addend else zeros, least)
        if entering:
            channels = source.plane.shape[1] // source.size[1]
            y, x, channel = _terms(layer)
            along = x * channels + channel
            filters = self._direct(own, blocks, y * source.plane.shape[1] + along)
            window_taps = y[None] * convolution.WINDOW_PITCH + along
            view = convolution.Input(source.plane, channels, layer.side, layer.padding, window_taps)
            function = convolution.entering(blocks, layer.stride, channels)
            self._run(function, result.size, view, filters, ending)
        elif layer.side == 3:
            filters = self._filters(*winograd.transformed(*_in_rows(own, blocks), blocks))
            function = winograd.convolving(blocks, round_up(layer.inputs, 8 * BLOCK) // BLOCK)
            self._run(function, result.size, source.plane, filters, ending)
        else:
            function = (convolution.doubling if layer.zoom > 1 else convolution.halving)(blocks)
            filters = self._direct(own, blocks, _in_quad(layer))
            other = self._lists[source.size]
            self._run(function, result.size, other, source.plane, filters, ending)

    def _run(self, function: object, size: Shape, *args: object) -> None:
        quads = self._lists[size]
        jobs = math.ceil(quads.inside.size / _QUADS_PER_JOB)
        jobs = min(jobs, self.backend.threads * _JOBS_PER_THREAD)
        self.steps.append(self.backend.bind_jobs(function, jobs, quads, *args))

    def _list(self, size: Shape, step: int, reach: int) -> None:
        """The quads of a size whose pixels are `step` of the input's wide."""
        quads = self._lists[size] = Quads.empty(size)
        bind = self.backend.bind_jobs
        if self.needed is not None:
            self.steps.append(bind(select_near, 1, self.needed, step, reach, quads))
        elif self.tiles is not None:
            self.steps.append(bind(select, 1, self._cover(size), quads))
        else:
            bind(select, 1, EVERYWHERE, quads)()

    def _cover(self, size: Shape) -> Cover:
        shift = (size[0] // len(self.tiles)).bit_length() - 1
        if shift < 0 or size != tuple(side << shift for side in self.tiles.shape):
            raise ValueError(f"{self.tiles.shape} tiles do not divide {size} pixels")
        return Cover(self.tiles, shift)

    def _tensor(self, channels: int, size: Shape) -> _Tensor:
        shape = len(self._lists[size].members), math.ceil(channels / BLOCK) * VALUES
        return _Tensor(self.memory.dense(shape), size)

    def _direct(self, own: list, blocks: int, taps: np.ndarray) -> Filters:
        weights, bias = _in_rows(own, blocks)
        terms = weights.transpose(0, 3, 4, 2, 1).reshape(len(bias), -1)
        return self._filters(np.hstack([bias, terms]), taps)

    def _filters(self, rows: np.ndarray, taps: np.ndarray) -> Filters:
        aligned = self.backend.dense(rows.shape)
        aligned[...] = rows
        return Filters(aligned, taps[None])


def _in_rows(own: list, blocks: int) -> tuple[np.ndarray, np.ndarray]:
    """Weights and biases, with their outputs in rows of whole blocks."""
    weights, bias = own
    lacking = 0, -len(bias) % BLOCK
    bias = np.pad(bias, lacking).reshape(-1, blocks * BLOCK)
    padded = np.pad(weights, [lacking, (0, 0), (0, 0), (0, 0)])
    return padded.reshape(*bias.shape, *weights.shape[1:]), bias


def _terms(layer: Layer) -> np.ndarray:
    """Each term's row, column and channel."""
    return np.indices((layer.side, layer.side, layer.inputs)).reshape(3, -1)


def _in_quad(layer: Layer) -> np.ndarray:
    """The taps of a layer of 1x1 or 2x2."""
    y, x, channel = _terms(layer)
    return channel // BLOCK * VALUES + (2 * y + x) * BLOCK + channel % BLOCK
