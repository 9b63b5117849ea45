"""Training tensors, made by the kernels that inference uses, as a function of seed and index."""

from functools import cached_property

import numpy as np
from numpy.random import Generator

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.common import NAN
from dsr_ros.compute.cpu import CpuBackend
from dsr_ros.compute.lanes import Plane, load, store
from dsr_ros.datasets import Scene
from dsr_ros.geometry.domain import LEVELS, Domain
from dsr_ros.geometry.readings import Surface
from dsr_ros.geometry.sensor import Cells, Sensor, read
from dsr_ros.models.architectures import ARCHITECTURES
from dsr_ros.pipeline.adapters import ADAPTERS
from dsr_ros.pipeline.color import Color
from dsr_ros.pipeline.edges import Edges
from dsr_ros.training import crops
from dsr_ros.training.chunks import Chunks, Sample
from dsr_ros.training.recipe import Recipe

_LEAST_KNOWN = 0.02  # of a crop, for it to be worth a step
_CROPS = 24  # from a scene at a time


@kernel
def invert(y: int, x: int, depth: Plane, inverse: Plane) -> None:
    store(inverse, y, x, 1 / load(depth, y, x))


class _Encoder:
    """Turns one pair into the network's inputs, the surface, and truth in the working domain."""

    def __init__(self, recipe: Recipe, scale: int, size: int) -> None:
        backend, pixels = CpuBackend(), (size, size)
        self.raw = backend.plane((size // scale,) * 2)
        self.rgb = backend.dense((size, 3 * size), 0, np.uint8)
        self.domain = Domain(backend, recipe.domain == "log")
        cells, inverse = Cells.blank(backend, self.raw.shape), backend.plane(self.raw.shape, NAN)
        depth, entering = self.domain.enter(inverse, measure=False)
        self.surface, describing = Surface.of(backend, depth)
        color = Color.blank(backend, pixels, scale)
        self.steps = [backend.bind(read, self.raw.shape, Sensor.of(backend, self.raw), cells, 0)]
        self.steps.append(backend.bind(invert, inverse.shape, cells.depth, inverse))
        self.steps += [*entering, *describing, *color.read(self.rgb)]
        self.learnt, edges = depth, None  # the network learns in cells where this is not NaN
        if recipe.edges_only:
            edges = Edges(backend, inverse, scale, pixels)
            self.steps += edges.steps
            self.learnt = edges.quadrics.edge
        kind = ADAPTERS[ARCHITECTURES[recipe.architecture].inputs]
        self.adapter = adapter = kind(backend, backend, self.surface, color, pixels, edges)
        self.steps += [*adapter.prepare, *adapter.feed((0, 0))]

    def __call__(self, pair: crops.Pair, gain: float) -> Sample:
        self.raw[...], color, truth = pair
        self.rgb[...] = 0 if color is None else color.reshape(self.rgb.shape)
        self.domain.gain[...] = gain
        for step in self.steps:
            step()
        truth = 100 * np.log(truth) if self.domain.logarithmic else gain * truth
        scale = len(truth) // len(self.raw)
        truth[np.isnan(self.learnt).repeat(scale, 0).repeat(scale, 1)] = np.nan
        return [*self.adapter.planar_inputs(), np.stack(self.surface), truth[None]]


class EnlargingChunks(Chunks):
    @cached_property
    def _encode(self) -> _Encoder:
        return _Encoder(self.recipe, int(self.name), self.size)

    def samples(self, scene: Scene, rng: Generator) -> list[Sample]:
        gain = LEVELS / np.nanmax(scene.depth)
        pairs = (
            crops.draw(scene, self.size, int(self.name), self.recipe.inputs, rng)
            for _ in range(_CROPS)
        )
        samples = (self._encode(pair, gain * rng.uniform(0.6, 1)) for pair in pairs)
        return [sample for sample in samples if np.isfinite(sample[-1]).mean() > _LEAST_KNOWN]
