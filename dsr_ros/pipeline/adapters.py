"""Each architecture's tensors, and the steps that fill and read them. Training uses these too."""

from abc import ABC, abstractmethod
from typing import Any

from dsr_ros.compute.backend import TILE, Backend, Shape, Step
from dsr_ros.compute.common import NAN, copy
from dsr_ros.compute.lanes import Plane
from dsr_ros.geometry.readings import Surface
from dsr_ros.models import progressive
from dsr_ros.pipeline import bicubic, features, head
from dsr_ros.pipeline.color import Channels, Color

_HOLE_RIM = 16  # cells; farther into a hole than the networks look


def _plane(tensor: Any) -> Plane:
    return tensor.reshape(-1, tensor.shape[-1])


def _from(corner: Shape, shrink: int, *planes: Plane) -> list[Plane]:
    """Views that start at an output pixel, of planes that are `shrink` times coarser."""
    return [plane[corner[0] // shrink :, corner[1] // shrink :] for plane in planes]


class Adapter(ABC):
    """Feeds a network with a patch of the image, whose shape in output pixels is `patch`.

    With `tiles`, a plane for the whole image, it works only in the active ones.
    """

    inputs: list[Any]  # (1, C, H, W) each
    output: Any

    def __init__(
        self, backend: Backend, surface: Surface, color: Color, patch: Shape, tiles: Plane = None
    ) -> None:
        self.backend, self.surface, self.color = backend, surface, color
        self.scale, self.patch = color.scale, patch
        self.tiles = tiles
        self.prepare: list[Step] = []  # to run once a frame

    def _tensor(self, channels: int, shrink: int = 1) -> Any:
        return self.backend.dense((1, channels, *(side // shrink for side in self.patch)))

    @abstractmethod
    def feed(self, corner: Shape) -> list[Step]:
        """Steps that fill the inputs with the patch that starts at `corner` of the image."""

    @abstractmethod
    def collect(self, inset: Shape, corner: Shape, result: Plane) -> Step:
        """The step that fills `result`, which starts at `inset` of the patch and at `corner`."""


class Blended(Adapter):
    """The progressive network: features in, blending weights out."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        coarse = self._tensor(progressive.COARSE_CHANNELS, self.scale)
        self.inputs = [coarse, self._tensor(progressive.FINE_CHANNELS)]
        if self.tiles is not None:
            self.inputs.append(self._tensor(1, TILE))
        self.output = self._tensor(progressive.OUTPUT_CHANNELS, 2)

    def feed(self, corner: Shape) -> list[Step]:
        bind, scale, tiles = self.backend.bind, self.scale, self._tiles_from(corner)
        surface = Surface(*_from(corner, scale, *self.surface))
        colors = Channels(*_from(corner, 1, *self.color.fine))
        means = Channels(*_from(corner, scale, *self.color.cells))
        coarse, fine, *mask = map(_plane, self.inputs)
        cells, rows = self.inputs[0].shape[2:], self.patch[0]
        return [
            *(bind(copy, plane.shape, tiles, plane) for plane in mask),
            bind(features.coarse_features, cells, surface.depth, coarse, cells[0]),
            bind(
                features.fine_features,
                self.patch,
                surface,
                colors,
                means,
                scale,
                fine,
                rows,
                tiles=tiles,
            ),
        ]

    def _tiles_from(self, corner: Shape) -> Plane:
        return None if self.tiles is None else _from(corner, TILE, self.tiles)[0]

    def collect(self, inset: Shape, corner: Shape, result: Plane) -> Step:
        source = *_from(inset, 2, _plane(self.output)), self.patch[0] // 2
        args = *source, Surface(*_from(corner, self.scale, *self.surface)), self.scale, result
        return self.backend.bind(head.blend, result.shape, *args, tiles=self._tiles_from(corner))


class Enlarged(Adapter):
    """A network that maps enlarged depth to depth."""

    channels = 1

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.inputs, self.output = [self._tensor(self.channels)], self._tensor(1)
        self.filled = self.surface.depth
        pair = [self.backend.plane(self.filled.shape, NAN) for _ in range(2)]
        for turn in range(_HOLE_RIM):
            grown = pair[turn % 2]
            self.prepare.append(self.backend.bind(bicubic.grow, grown.shape, self.filled, grown))
            self.filled = grown

    def feed(self, corner: Shape) -> list[Step]:
        args = *_from(corner, self.scale, self.filled), self.scale, _plane(self.inputs[0])
        return [self.backend.bind(bicubic.enlarge, self.patch, *args)]

    def collect(self, inset: Shape, corner: Shape, result: Plane) -> Step:
        source = _from(inset, 1, _plane(self.output))
        args = *source, *_from(corner, self.scale, self.surface.depth), self.scale, result
        return self.backend.bind(bicubic.take, result.shape, *args)


class EnlargedWithColor(Enlarged):
    channels = 4

    def feed(self, corner: Shape) -> list[Step]:
        args = *_from(corner, 1, *self.color.fine), _plane(self.inputs[0]), self.patch[0]
        return [*super().feed(corner), self.backend.bind(bicubic.restore_rgb, self.patch, *args)]


ADAPTERS: dict[str, type[Adapter]] = {
    "features": Blended,
    "depth": Enlarged,
    "depth and colour": EnlargedWithColor,
}
