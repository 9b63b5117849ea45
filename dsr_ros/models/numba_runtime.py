"""Networks of `Layer`s on the CPU, by our own convolutions."""

import math

import safetensors.numpy

from dsr_ros.compute.memory import Step, flat
from dsr_ros.errors import DsrError
from dsr_ros.models.model import DESCRIPTION, Name, stem
from dsr_ros.models.numba_network import Network
from dsr_ros.models.progressive import INPUTS
from dsr_ros.models.runtime import Buffers, CpuRuntime


class NumbaRuntime(CpuRuntime):
    library = "Numba"

    def bind(self, name: Name, buffers: Buffers) -> Step:
        inputs, output = buffers.inputs, buffers.output
        weights = safetensors.numpy.load(self.model.read(name, "safetensors"))
        tiles = flat(inputs[-1]) if len(inputs) > len(INPUTS) else None
        network = Network(self.backend, buffers.scratch, tiles, buffers.needed)
        try:
            layers = self.model.wiring(name)
            names = INPUTS if len(inputs) > 1 else [layers[0].source]
            network.add(layers, weights, dict(zip(names, inputs, strict=False)), output)
        except (ValueError, TypeError, KeyError) as error:
            path = self.model.folder / DESCRIPTION
            raise DsrError(f"{path} does not describe {stem(name)}.safetensors: {error}") from error
        return self.capture(network.steps)

    def multiplications(self, scale: int) -> float:
        pixels, total = dict(zip(INPUTS, (scale**-2, 1), strict=True)), 0.0
        for layer in self.model.wiring(scale):
            share = pixels[layer.source] / layer.stride**2
            pixels[layer.name] = share * layer.zoom**2
            total += (
                share
                * math.prod(layer.filters)
                / (4 if layer.side == 3 and layer.source not in INPUTS else 1)
            )
        return total
