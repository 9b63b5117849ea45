"""The networks, in PyTorch: what training, export and the GPU share."""

import math
from collections.abc import Sequence
from importlib import import_module

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional as fn

from dsr_ros.compute.backend import TILE
from dsr_ros.geometry.domain import LEVELS
from dsr_ros.models import cleaner, progressive
from dsr_ros.models.architectures import ARCHITECTURES
from dsr_ros.models.layers import Layer
from dsr_ros.models.model import Model, Name


class Network(nn.Module):
    """`forward` is the exported graph; `depth` is what kernels then make of its output."""

    multiple = 1  # that an input's height and width must be of, in output pixels
    halo = 0  # how far around itself an output pixel looks
    stages = 1  # that can be trained in turn
    half_precision = False  # whether FP16 is accurate enough for the graph

    def depth(self, output: Tensor, surface: Tensor) -> Tensor:
        """(N, 1, H, W) in the working domain. `surface` is a `Surface`'s planes, (N, 5, h, w)."""
        return output * LEVELS

    def focus(self, stage: int | None) -> None:
        """Stop after one stage and train that alone; with None, run and train all."""

    def widen(self, channels: Sequence[int]) -> None:
        """Take inputs with these numbers of channels, and ignore those that are added."""


def _attach(parent: nn.Module, dotted_name: str, module: nn.Module) -> None:
    *path, leaf = dotted_name.split(".")
    for name in path:
        if not hasattr(parent, name):
            parent.add_module(name, nn.Module())
        parent = parent.get_submodule(name)
    parent.add_module(leaf, module)


class Wired(Network):
    """A U-Net that is defined as a list of layers."""

    half_precision = True
    input_names: Sequence[str]

    def __init__(self, layers: list[Layer], blocks: Sequence[int], least_reach: int) -> None:
        super().__init__()
        self.layers, self.multiple = layers, 2 ** len(blocks)
        reach = least_reach + sum(count * 4 * 2**level for level, count in enumerate(blocks))
        self.halo = math.ceil(reach / self.multiple) * self.multiple
        for layer in layers:
            conv = nn.Conv2d(layer.inputs, layer.outputs, layer.side, layer.stride, layer.padding)
            if layer.name.endswith("second"):  # residual pairs and the output start small
                conv.weight.data *= 0.3
            _attach(self, layer.name, conv)
        for parameter in self.get_submodule(layers[-1].name).parameters():
            parameter.data *= 0.1

    def widen(self, channels: Sequence[int]) -> None:
        counts = dict(zip(self.input_names, channels, strict=False))
        for layer in (layer for layer in self.layers if layer.source in counts):
            weight = self.get_parameter(f"{layer.name}.weight")
            weight.data = fn.pad(weight.data, [0] * 5 + [counts[layer.source] - layer.inputs])

    def run(self, tensors: dict[str, Tensor], tiles: Tensor | None = None) -> Tensor:
        """With `tiles`, every layer's result is zero outside them."""
        shrinks = {progressive.INPUTS[1]: 1}
        masks: dict[int, Tensor] = {}
        for layer in self.layers:
            x = self.get_submodule(layer.name)(tensors[layer.source])
            x = fn.interpolate(x, scale_factor=layer.zoom) if layer.zoom > 1 else x
            x = tensors[layer.addend] + x if layer.addend else x
            x = x.relu_() if layer.relu else x
            if tiles is not None:
                shrink = shrinks.get(layer.addend) or shrinks[layer.source] * layer.stride
                if shrink not in masks:
                    masks[shrink] = fn.interpolate(tiles.to(x.dtype), scale_factor=TILE // shrink)
                x, shrinks[layer.name] = x * masks[shrink], shrink
            tensors[layer.name] = x
        return x


class Cleaner(Wired):
    """The layers of `cleaner.wiring`."""

    input_names = cleaner.INPUTS

    def __init__(self, widths: Sequence[int], blocks: Sequence[int]) -> None:
        super().__init__(cleaner.wiring(widths, blocks), blocks, least_reach=2)

    def forward(self, features: Tensor) -> Tensor:
        return self.run({cleaner.INPUTS[0]: features})

    def depth(self, output: Tensor, surface: Tensor) -> Tensor:
        """The correction to 1/z. It and the bands, (N, band, H, W), are in roughnesses."""
        bands = fn.pixel_unshuffle(surface, 2).unflatten(1, (-1, 4))
        correction = output[:, cleaner.RESIDUAL : cleaner.FINEST_GATE]
        correction = correction - output[:, cleaner.FINEST_GATE : cleaner.GATES] * bands[:, 0]
        gates = output[:, cleaner.GATES : cleaner.NOISE, None]
        return fn.pixel_shuffle(correction - (gates * bands[:, 1:]).sum(1), 2)


class Progressive(Wired):
    """The layers of `progressive.wiring`."""

    input_names = progressive.INPUTS

    def __init__(self, scale: int, widths: Sequence[int], blocks: Sequence[int]) -> None:
        super().__init__(progressive.wiring(scale, widths, blocks), blocks, max(scale, 2))
        self.scale = scale

    def forward(self, coarse: Tensor, fine: Tensor, tiles: Tensor | None = None) -> Tensor:
        return self.run(dict(zip(progressive.INPUTS, (coarse, fine), strict=True)), tiles)

    def depth(self, output: Tensor, surface: Tensor) -> Tensor:
        """Works on (N, cell or 1, pixel of 2x2, h, w), which needs no large shuffle."""

        def dealt(cells: Tensor) -> Tensor:
            if self.scale == 1:
                return fn.pixel_unshuffle(cells, 2).unflatten(1, (-1, 4))
            return fn.interpolate(cells, scale_factor=self.scale // 2)[:, :, None]

        height, width = surface.shape[2:]
        around = fn.unfold(fn.pad(surface[:, :1], [1] * 4, value=math.nan), 3)
        rise = around.unflatten(2, (height, width)) - surface[:, :1]
        offsets = torch.cartesian_prod(*[torch.arange(-1, 2)] * 2).flip(1).to(output)
        on_plane = torch.einsum("ka,nahw->nkhw", offsets, surface[:, 1:3])
        rise = dealt(torch.where(rise.isnan(), on_plane, rise))
        centre, slope_x, slope_y, span, plane_residual = dealt(surface.nan_to_num()).split(1, 1)
        axes = (torch.arange(side * self.scale).to(output) for side in (height, width))
        places = (torch.stack(torch.meshgrid(*axes, indexing="ij")) + 0.5) / self.scale % 1 - 0.5
        v, u = fn.pixel_unshuffle(places, 2).unflatten(0, (2, 4))
        down, across = (
            torch.stack([(0.5 - t) ** 2 / 2, 0.75 - t * t, (0.5 + t) ** 2 / 2]) for t in (v, u)
        )
        prior = (down[:, None] * across).flatten(0, 1).log()

        residual, pull, before, after = output.contiguous().split(4, 1)
        shared = torch.cat([before, torch.zeros_like(pull[:, :1]), after], 1)[:, :, None]
        pull = pull[:, None] * (progressive.PULL / (span + progressive.QUIET))
        logits = torch.addcmul(torch.add(prior, shared, alpha=progressive.SHARE), pull, rise)
        mix = (logits.softmax(1) * rise).sum(1, keepdim=True)
        plane = slope_x * u + slope_y * v
        detail = mix + residual[:, None] * (span * progressive.RESIDUAL) - plane
        return fn.pixel_shuffle(
            (centre + plane + plane_residual / (plane_residual + progressive.FLAT) * detail)[:, 0],
            2,
        )


class _SongUnit(nn.Module):
    """9x9, 1x1 and 5x5 convolutions that correct their input, whatever its mean."""

    gain = 16  # brings depth differences near to 1

    def __init__(self) -> None:
        super().__init__()
        self.extract, self.map = nn.Conv2d(1, 64, 9), nn.Conv2d(64, 32, 1)
        self.rebuild = nn.Conv2d(32, 1, 5, padding=2, bias=False)
        self.rebuild.weight.data *= 0.1

    def forward(self, depth: Tensor) -> Tensor:
        filters = self.extract.weight - self.extract.weight.mean((2, 3), keepdim=True)
        padded = fn.pad(depth * self.gain, [4] * 4, mode="replicate")
        x = fn.conv2d(padded, filters, self.extract.bias).relu_()
        return depth + self.rebuild(self.map(x).relu_()) / self.gain


class Song(Network):
    """Song, Dai and Qin (2016): units in a row, which see depth alone."""

    def __init__(self, scale: int, units: int = 2) -> None:
        super().__init__()
        self.units = nn.Sequential(*(_SongUnit() for _ in range(units)))
        self.stages = self.used = units
        self.halo = 6 * units

    def forward(self, depth: Tensor) -> Tensor:
        return self.units[: self.used](depth)

    def focus(self, stage: int | None) -> None:
        self.used = self.stages if stage is None else stage + 1
        for index, unit in enumerate(self.units):
            unit.requires_grad_(stage in (None, index))


def build(architecture: str, name: Name, layers: dict) -> Network:
    if name == cleaner.NAME:
        return Cleaner(**layers)
    module, kind = ARCHITECTURES[architecture].network.split(".")
    return getattr(import_module(f"dsr_ros.models.{module}"), kind)(name, **layers)


def load(model: Model, name: Name) -> Network:
    """One of a model's trained networks."""
    network = build(model.architecture, name, model.graph(name).layers)
    network.load_state_dict(safetensors.torch.load(model.read(name, "safetensors")))
    return network.eval()
