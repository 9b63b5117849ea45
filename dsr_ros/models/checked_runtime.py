"""Hold each network that a GPU binds to the CPU's, before any frame relies on it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from dsr_ros.compute.memory import Step, round_up
from dsr_ros.errors import DsrError
from dsr_ros.models.model import Name, stem
from dsr_ros.models.runtime import Buffers, Runtime

_TOLERANCE = 0.01  # FP16 stays near a tenth of this
_ROWS = 96  # a band this high, with its halo, stands for a large image


class CheckedRuntime(Runtime):
    """The check runs the very engine, on the very buffers, that the frames will use."""

    def __init__(self, runtime: Runtime, reference: Runtime) -> None:
        self.name, self.model, self.backend = runtime.name, runtime.model, runtime.backend
        self._runtime, self._reference = runtime, reference

    def bind(self, name: Name, buffers: Buffers) -> Step:
        step = self._runtime.bind(name, buffers)
        arrays = [*buffers.inputs, buffers.output]
        before = [array.copy() for array in arrays]
        error = self._error(name, arrays, step)
        for array, content in zip(arrays, before, strict=True):
            array[...] = content
        if not error <= _TOLERANCE:
            raise DsrError(f"its network {stem(name)} differs from the CPU's by {error:.1%}")
        return step

    def capture(self, steps: Sequence[Step]) -> Step:
        return self._runtime.capture(steps)

    def _error(self, name: Name, arrays: Sequence[Any], step: Step) -> float:
        """The worst channel's error over the sum of its size and the mean channel's.

        The inputs are random zeros and ones, which suit features and masks alike.
        """
        heights = [len(array) for array in arrays]
        unit = max(heights) // math.gcd(*heights)
        graph, rng = self.model.graph(name), np.random.default_rng(0)
        rows = min(round_up(_ROWS + graph.halo, math.lcm(graph.multiple, unit)), max(heights))
        bands = [array[-(len(array) * rows // max(heights)) :] for array in arrays]
        host = self._reference.backend
        *inputs, expected = (host.dense(band.shape) for band in bands)
        for band, values in zip(bands, inputs, strict=False):
            values[...] = rng.random(values.shape) < 0.7
            band[...] = self.backend.xp.asarray(values)
        step()
        self._reference.bind(name, Buffers(inputs, expected, host))()
        cut = math.ceil(graph.halo * len(expected) / rows) if rows < max(heights) else 0
        found, expected = bands[-1].get()[cut:], expected[cut:]
        size = np.linalg.norm(expected, axis=(0, 1))
        return float(np.max(np.linalg.norm(found - expected, axis=(0, 1)) / (size + size.mean())))
