"""Each architecture's tensors, and the steps that fill and read them. Training uses these too."""

from abc import ABC, abstractmethod
from typing import Any

from dsr_ros.compute.backend import TILE, Backend
from dsr_ros.compute.common import NAN, copy
from dsr_ros.compute.lanes import Plane
from dsr_ros.compute.memory import Allocator, Shape, Step, Tensor, flat
from dsr_ros.geometry.readings import Surface
from dsr_ros.models import progressive
from dsr_ros.pipeline import bicubic, features, head
from dsr_ros.pipeline.color import Channels, Color
from dsr_ros.pipeline.edges import Edges

_HOLE_RIM = 16  # cells; farther into a hole than the networks look


def _from(corner: Shape, shrink: int, *planes: Plane) -> list[Plane]:
    """Views that start at an output pixel, of planes that are `shrink` times coarser."""
    return [plane[corner[0] // shrink :, corner[1] // shrink :] for plane in planes]


class Adapter(ABC):
    """Feeds a network with a patch of the image, whose shape in output pixels is `patch`.

    With the whole image's `edges`, it works only at those.
    """

    channels: tuple[int, ...]  # that each input is fed
    inputs: list[Tensor]
    output: Tensor

    def __init__(
        self,
        backend: Backend,
        scratch: Allocator,
        surface: Surface,
        color: Color,
        patch: Shape,
        edges: Edges | None = None,
    ) -> None:
        self.backend, self.surface, self.color = backend, surface, color
        self.scale, self.patch = color.scale, patch
        self.scratch, self.edges = scratch, edges
        self.prepare: list[Step] = []  # to run once a frame

    def planar_inputs(self) -> list[Any]:
        """Copies as the PyTorch network takes them: (C, H, W), without the padding's channels."""
        planar = (tensor.transpose(2, 0, 1) for tensor in self.inputs)
        return [each[:count].copy() for each, count in zip(planar, self.channels, strict=False)]

    def _shrunk(self, factor: int) -> Shape:
        return self.patch[0] // factor, self.patch[1] // factor

    @abstractmethod
    def feed(self, corner: Shape) -> list[Step]:
        """Steps that fill the inputs with the patch that starts at `corner` of the image."""

    @abstractmethod
    def collect(self, inset: Shape, corner: Shape, result: Plane) -> Step:
        """The step that fills `result`, which starts at `inset` of the patch and at `corner`."""


class Blended(Adapter):
    """The progressive network: features in, blending weights out."""

    channels = progressive.COARSE_CHANNELS, progressive.FINE_CHANNELS, 1

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        tensor = self.scratch.features
        coarse = tensor(self._shrunk(self.scale), progressive.COARSE_CHANNELS)
        self.inputs = [coarse, tensor(self.patch, progressive.FINE_CHANNELS)]
        if self.edges:
            self.inputs.append(self.scratch.dense((*self._shrunk(TILE), 1)))
        self.output = tensor(self._shrunk(2), progressive.OUTPUT_CHANNELS)

    def feed(self, corner: Shape) -> list[Step]:
        bind, scale = self.backend.bind, self.scale
        tiles, beside = self._tiles_from(corner)
        surface = Surface(*_from(corner, scale, *self.surface))
        colors = Channels(*_from(corner, 1, *self.color.fine))
        means = Channels(*_from(corner, scale, *self.color.cells))
        coarse, fine, *mask = map(flat, self.inputs)
        from_cells = self._shrunk(scale), surface.depth, coarse
        from_pixels = self.patch, surface, colors, means, scale, fine
        return [
            *(bind(copy, plane.shape, tiles, plane) for plane in mask),
            bind(features.coarse_features, *from_cells, tiles=beside, scale=scale),
            bind(features.fine_features, *from_pixels, tiles=tiles),
        ]

    def _tiles_from(self, corner: Shape) -> list[Plane]:
        """Those that hold edges, and those too that lie beside them."""
        tiles = self.edges and self.edges.tiles
        return _from(corner, TILE, tiles.edges, tiles.beside_edges) if tiles else [None, None]

    def collect(self, inset: Shape, corner: Shape, result: Plane) -> Step:
        source = flat(self.output)[inset[0] // 2 :, inset[1] // 2 * progressive.OUTPUT_CHANNELS :]
        detail = self.edges.quadrics.edge if self.edges else self.surface.plane_residual
        detail, *surface = _from(corner, self.scale, detail, *self.surface)
        args = source, Surface(*surface), detail, self.scale, result
        return self.backend.bind(head.blend, result.shape, *args, tiles=self._tiles_from(corner)[0])


class Enlarged(Adapter):
    """A network that maps enlarged depth to depth."""

    channels = (1,)

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.enlarged, self.output = (self.scratch.dense((*self.patch, 1)) for _ in range(2))
        self.inputs = [self.enlarged]
        self.filled = self.surface.depth
        pair = [self.backend.plane(self.filled.shape, NAN) for _ in range(2)]
        for turn in range(_HOLE_RIM):
            grown = pair[turn % 2]
            self.prepare.append(self.backend.bind(bicubic.grow, grown.shape, self.filled, grown))
            self.filled = grown

    def feed(self, corner: Shape) -> list[Step]:
        args = *_from(corner, self.scale, self.filled), self.scale, flat(self.enlarged)
        return [self.backend.bind(bicubic.enlarge, self.patch, *args)]

    def collect(self, inset: Shape, corner: Shape, result: Plane) -> Step:
        source = _from(inset, 1, flat(self.output))
        args = *source, *_from(corner, self.scale, self.surface.depth), self.scale, result
        return self.backend.bind(bicubic.take, result.shape, *args)


class EnlargedWithColor(Enlarged):
    channels = (4,)

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.inputs = [self.scratch.dense((*self.patch, *self.channels))]

    def feed(self, corner: Shape) -> list[Step]:
        args = flat(self.enlarged), *_from(corner, 1, *self.color.fine), flat(self.inputs[0])
        return [*super().feed(corner), self.backend.bind(bicubic.join_rgb, self.patch, *args)]


ADAPTERS: dict[str, type[Adapter]] = {
    "features": Blended,
    "depth": Enlarged,
    "depth and colour": EnlargedWithColor,
}
