"""Training tensors in chunks, each a function of the seed and its index alone."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from numpy.random import Generator

from dsr_ros.datasets import Scene
from dsr_ros.errors import DsrError
from dsr_ros.models.model import Name
from dsr_ros.simulation import rooms, shapes
from dsr_ros.training import crops
from dsr_ros.training.recipe import Recipe

Origin = tuple[Sequence[Scene], int]  # a data set, and a scene's place in it
Sample = list[np.ndarray]  # the network's inputs, what its output is applied to, and the truth

_REAL_SCENES = 48  # that one chunk is cut from
_METRIC_WEIGHT = 3  # against a scene of 8-bit disparity
_LEAST_SIDE = 256  # of a generated scene
_PATIENCE = 200  # scenes in a row that give no sample


class Chunks(torch.utils.data.Dataset, ABC):
    """Item i is `count` samples, stacked. Processes and validation each have a `stream`."""

    def __init__(
        self, recipe: Recipe, name: Name, origins: Sequence[Origin], count: int, stream: int
    ) -> None:
        self.recipe, self.name, self.origins = recipe, name, origins
        self.count, self.stream = count, stream
        self.size = recipe.schedules[name].crop
        self._convert = crops.as_metric if recipe.inputs == "sensor" else crops.as_disparity
        self._scene = lru_cache(_REAL_SCENES)(self._load)

    @abstractmethod
    def samples(self, scene: Scene, rng: Generator) -> list[Sample]:
        """Some random samples of a scene."""

    def _load(self, index: int) -> tuple[Scene, float]:
        scenes, place = self.origins[index]
        scene = scenes[place]
        if min(scene.depth.shape) < self.size:
            raise DsrError(f"{scene.name} is smaller than the crop of {self.size} pixels")
        if np.isnan(scene.depth).all():
            return scene, 0
        weight = 1 if scene.disparity else _METRIC_WEIGHT
        return (self._convert(scene) if scene.sensed is None else scene), weight

    def _generate(self, rng: Generator, photos: list[np.ndarray]) -> Scene:
        maker = rooms.generate if rng.random() < self.recipe.rooms else shapes.generate
        return self._convert(maker(max(_LEAST_SIDE, 2 * self.size), rng, photos))

    def __getitem__(self, index: int) -> list[torch.Tensor]:
        scale = self.name if isinstance(self.name, int) else 0
        rng = np.random.default_rng([self.recipe.seed, scale, self.stream, index])
        loaded = map(self._scene, rng.permutation(len(self.origins))[:_REAL_SCENES].tolist())
        real = [(scene, weight) for scene, weight in loaded if weight]
        if self.origins and not real:
            raise DsrError("no training scene has any depth")
        photos, odds = [scene.color for scene, _ in real], np.array([weight for _, weight in real])
        samples: list[Sample] = []
        barren = 0
        while len(samples) < self.count:
            if real and rng.random() >= self.recipe.generated:
                more = self.samples(real[rng.choice(len(real), p=odds / odds.sum())][0], rng)
            else:
                more = self.samples(self._generate(rng, photos), rng)
            samples += more
            if (barren := 0 if more else barren + 1) == _PATIENCE:
                raise DsrError("the training scenes hold too few readings to learn from")
        columns = zip(*samples[: self.count], strict=True)
        return [torch.from_numpy(np.stack(column)) for column in columns]
