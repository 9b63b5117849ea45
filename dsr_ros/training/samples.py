"""Training tensors, made by the kernels that inference uses, as a function of seed and index."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
import torch

from dsr_ros.compute.cpu import CpuBackend
from dsr_ros.datasets import Scene
from dsr_ros.errors import DsrError
from dsr_ros.geometry.domain import LEVELS, Domain
from dsr_ros.geometry.readings import Surface
from dsr_ros.geometry.sensor import Cells, Sensor, read
from dsr_ros.models.architectures import ARCHITECTURES
from dsr_ros.pipeline.adapters import ADAPTERS
from dsr_ros.pipeline.color import Color
from dsr_ros.simulation import shapes
from dsr_ros.training import crops
from dsr_ros.training.recipe import Recipe

Source = tuple[Sequence[Scene], int]  # a data set, and a scene's place in it

_REAL_SCENES, _GENERATED_SCENES = 48, 16  # that one chunk is cut from
_METRIC_WEIGHT = 3  # against a scene of 8-bit disparity


class _Encoder:
    """Turns one pair into the network's inputs, the surface, and truth in the working domain."""

    def __init__(self, recipe: Recipe, scale: int, size: int) -> None:
        backend = CpuBackend()
        self.raw = backend.plane((size // scale,) * 2)
        cells = Cells.blank(backend, self.raw.shape)
        mending = backend.bind(read, self.raw.shape, Sensor.of(backend, self.raw), cells, 0)
        self.rgb = backend.dense((size, 3 * size), 0, np.uint8)
        self.domain = Domain(backend, recipe.domain == "log")
        depth, entering = self.domain.enter(cells.depth, measure=False)
        self.surface, describing = Surface.of(backend, depth)
        color = Color.blank(backend, (size, size), scale)
        feeder = ADAPTERS[ARCHITECTURES[recipe.architecture].inputs](
            backend, self.surface, color, scale, (size, size)
        )
        self.inputs = feeder.inputs
        feeding = feeder.prepare + feeder.feed((0, 0))
        self.steps = [mending, *entering, *describing, *color.read(self.rgb), *feeding]

    def __call__(self, pair: crops.Pair, gain: float) -> list[np.ndarray]:
        self.raw[...], color, truth = pair
        self.rgb[...] = 0 if color is None else color.reshape(self.rgb.shape)
        self.domain.gain[...] = gain
        for step in self.steps:
            step()
        truth = 100 * np.log(truth) if self.domain.logarithmic else gain * truth
        scale = len(truth) // len(self.raw)
        truth[np.isnan(self.surface.depth).repeat(scale, 0).repeat(scale, 1)] = np.nan
        return [*(tensor[0].copy() for tensor in self.inputs), np.stack(self.surface), truth[None]]


class Chunks(torch.utils.data.Dataset):
    """Item i is `count` samples, stacked: the inputs, then surfaces, then truths."""

    def __init__(
        self, recipe: Recipe, scale: int, sources: Sequence[Source], count: int, stream: int
    ) -> None:
        self.recipe, self.scale, self.sources = recipe, scale, sources
        self.count, self.stream = count, stream
        self.size = recipe.scales[scale].crop
        self._convert = crops.as_metric if recipe.inputs == "sensor" else crops.as_disparity
        self._scene = lru_cache(_REAL_SCENES)(self._load)

    @cached_property
    def _encode(self) -> _Encoder:
        return _Encoder(self.recipe, self.scale, self.size)

    def _load(self, index: int) -> tuple[Scene, float]:
        scenes, place = self.sources[index]
        scene = scenes[place]
        if min(scene.depth.shape) < self.size:
            raise DsrError(f"{scene.name} is smaller than the crop of {self.size} pixels")
        if np.isnan(scene.depth).all():
            return scene, 0
        weight = 1 if scene.disparity else _METRIC_WEIGHT
        return (self._convert(scene) if scene.sensed is None else scene), weight

    def __getitem__(self, index: int) -> list[torch.Tensor]:
        rng = np.random.default_rng([self.recipe.seed, self.scale, self.stream, index])
        loaded = map(self._scene, rng.permutation(len(self.sources))[:_REAL_SCENES].tolist())
        real = [(scene, weight) for scene, weight in loaded if weight]
        if self.sources and not real:
            raise DsrError("no training scene has any depth")
        share = self.recipe.generated if real else 1
        photos = [scene.color for scene, _ in real]
        count = min(_GENERATED_SCENES, self.count) if share else 0
        made = [shapes.generate(max(192, 2 * self.size), rng, photos) for _ in range(count)]
        total = sum(weight for _, weight in real)
        odds = [(1 - share) * weight / total for _, weight in real] + [share / count for _ in made]
        scenes = [scene for scene, _ in real] + [self._convert(scene) for scene in made]
        peaks = [np.nanmax(scene.depth) for scene in scenes]
        samples = []
        for choice in rng.choice(len(scenes), self.count, p=odds):
            pair = crops.draw(scenes[choice], self.size, self.scale, self.recipe.inputs, rng)
            samples.append(self._encode(pair, LEVELS / peaks[choice] * rng.uniform(0.6, 1)))
        return [torch.from_numpy(np.stack(column)) for column in zip(*samples, strict=True)]
