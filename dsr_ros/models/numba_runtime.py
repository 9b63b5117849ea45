"""The progressive network on the CPU: its layers, bound to our own convolutions."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from dsr_ros.compute import winograd
from dsr_ros.compute.backend import Step, round_up
from dsr_ros.compute.convolution import BLOCK, direct, pack, unpack
from dsr_ros.compute.cpu import CpuBackend
from dsr_ros.errors import DsrError
from dsr_ros.models.model import DESCRIPTION, Model
from dsr_ros.models.progressive import INPUTS, Layer, wiring
from dsr_ros.models.runtime import Runtime


def _suits_winograd(layer: Layer) -> bool:
    return (layer.side, layer.stride, layer.zoom) == (3, 1, 1) and layer.inputs <= winograd.WIDEST


class _Tensor(NamedTuple):
    """Blocked or planar, as `convolution` lays them out."""

    plane: np.ndarray
    channels: int
    height: int
    width: int
    rows: int

    @classmethod
    def planar(cls, array: np.ndarray) -> "_Tensor":
        _, channels, height, width = array.shape
        return cls(array.reshape(-1, width), channels, height, width, height)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.channels, self.height, self.width

    @property
    def block(self) -> int:
        return 1 if self.rows == self.height else BLOCK


class _Pool:
    """Blocked tensors with a margin of zeros. What is given back is the next to be handed out."""

    def __init__(self, backend: CpuBackend) -> None:
        self._backend = backend
        self._spare: dict[tuple[int, int, int], list[_Tensor]] = defaultdict(list)

    def take(self, channels: int, height: int, width: int) -> _Tensor:
        if spare := self._spare[round_up(channels, BLOCK), height, width]:
            return spare.pop()._replace(channels=channels)
        rows, columns = (round_up(side, winograd.TILE) + 2 for side in (height, width))
        whole = self._backend.dense((math.ceil(channels / BLOCK) * rows + 1, columns * BLOCK))
        return _Tensor(whole[1:, BLOCK:], channels, height, width, rows)

    def give(self, tensor: _Tensor) -> None:
        if tensor.block == BLOCK:
            channels, height, width = tensor.shape
            self._spare[round_up(channels, BLOCK), height, width].append(tensor)


class NumbaRuntime(Runtime):
    backend: CpuBackend

    def __init__(self, model: Model, threads: int) -> None:
        self.model, self.backend = model, CpuBackend(threads)
        self.name = f"cpu (Numba, {self.backend})"

    def bind(self, scale: int, inputs: Sequence[Any], output: Any) -> Step:
        weights = safetensors.numpy.load(self.model.read(scale, "safetensors"))
        tensors = dict(zip(INPUTS, map(_Tensor.planar, inputs), strict=True))
        try:
            steps = self._steps(self._layers(scale), weights, tensors, _Tensor.planar(output))
        except (ValueError, TypeError, KeyError) as error:
            path = self.model.folder / DESCRIPTION
            raise DsrError(f"{path} does not describe x{scale}.safetensors: {error}") from error
        return self.capture(steps)

    def multiplications(self, scale: int) -> float:
        pixels, total = dict(zip(INPUTS, (scale**-2, 1), strict=True)), 0.0
        for layer in self._layers(scale):
            share = pixels[layer.source] / layer.stride**2
            pixels[layer.name] = share * layer.zoom**2
            total += share * math.prod(layer.filters) / (4 if _suits_winograd(layer) else 1)
        return total

    def _layers(self, scale: int) -> list[Layer]:
        return wiring(scale, **self.model.graphs[scale].layers)

    def _steps(
        self, layers: list[Layer], weights: dict, tensors: dict[str, _Tensor], output: _Tensor
    ) -> list[Step]:
        bind, pool, steps = self.backend.bind_jobs, _Pool(self.backend), []
        last_use = {name: layer for layer in layers for name in (layer.source, layer.addend)}
        for layer in layers:
            source = tensors[layer.source]
            own = [weights.pop(f"{layer.name}.{kind}").astype("f4") for kind in ("weight", "bias")]
            size, rest = np.divmod(source.shape[1:], layer.stride)
            if [each.shape for each in own] != [layer.filters, (layer.outputs,)] or rest.any():
                raise ValueError(f"the layer {layer.name} does not fit")
            if layer.padding and source.block == 1:
                planar, source = source, pool.take(*source.shape)
                steps.append(bind(pack, source.height, planar, source))
            if layer.addend and last_use[layer.addend] is layer:
                pool.give(tensors[layer.addend])  # so the sum is made in its place
            result = tensors[layer.name] = pool.take(layer.outputs, *(size * layer.zoom).tolist())
            addend = tensors.get(layer.addend, result)
            steps.append(self._convolution(layer, own, source, addend, result))
            if last_use[layer.source] is layer:
                pool.give(source)
        if weights:
            raise ValueError(f"it has no layer for {min(weights)}")
        return [*steps, bind(unpack, output.height, result, output)]

    def _convolution(
        self, layer: Layer, own: list[np.ndarray], source: _Tensor, addend: _Tensor, result: _Tensor
    ) -> Step:
        lacking, side = (0, -result.channels % BLOCK), layer.side
        bias = np.pad(own[1], lacking).reshape(-1, BLOCK)
        weights = np.pad(own[0], [lacking, (0, 0), (0, 0), (0, 0)])
        weights = weights.reshape(*bias.shape, -1, side, side)
        if _suits_winograd(layer):
            rows, taps = winograd.transformed(weights)
            tiles = math.prod(math.ceil(length / winograd.TILE) for length in result.shape[1:])
            kernel, jobs, more = winograd.convolve, math.ceil(tiles / winograd.JOB), []
        else:
            rows = weights.transpose(0, 3, 4, 2, 1).reshape(len(bias), -1)
            y, x, channel = np.indices((side, side, source.channels)).reshape(3, -1)
            (block, lane), pitch = np.divmod(channel, source.block), source.plane.strides[0] // 4
            taps = (block * source.rows + y - layer.padding) * pitch
            taps += (x - layer.padding) * source.block + lane
            kernel, jobs = direct, result.height // layer.zoom
            more = [layer.stride, layer.stride * source.block, layer.zoom]
        aligned = self.backend.dense(rows.shape)
        aligned[...] = rows
        filters = aligned, taps[None], len(taps)
        ending = bias, addend.plane, int(bool(layer.addend)), 0.0 if layer.relu else -math.inf
        return self.backend.bind_jobs(kernel, jobs, source.plane, filters, ending, result, *more)
