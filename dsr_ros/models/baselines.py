"""The two networks of the ARKitScenes upsampling benchmark, to train as baselines.

Both take `depth` (N, 1, H, W), enlarged bicubically and mapped to about 0..1, and `color`
(N, 3, H, W) in 0..1, with H and W multiples of 32. Both return (N, 1, H, W) depth.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from dsr_ros.errors import DsrError
from dsr_ros.models.modules import Network

SCALES = (2, 4, 8)


class MSG(nn.Module):
    """Multi-scale guidance (Hui, Loy and Tang 2016).

    High-pass depth is doubled in size by one deconvolution per octave, and fused after each with
    features of the high-pass intensity at that size.

    Departures: the coarse depth is the average of the enlarged input over each cell. The result
    is added to the whole enlarged depth, as in the benchmark, and not to its low-pass part. The
    last layer starts at zero, so that training starts from bicubic.
    """

    def __init__(self, scale: int) -> None:
        super().__init__()
        _check(scale)
        self.scale = scale
        octaves = range(scale.bit_length() - 1)
        self.guides = nn.ModuleList(
            nn.Sequential(*_prelu(32, 32), nn.MaxPool2d(3, 2, 1))
            if octave
            else nn.Sequential(*_prelu(1, 49, 7), *_prelu(49, 32))
            for octave in octaves
        )
        self.head = nn.Sequential(*_prelu(1, 64))
        self.doublings = nn.ModuleList(
            nn.Sequential(nn.ConvTranspose2d(32 if octave else 64, 32, 5, 2, 2, 1), nn.PReLU(32))
            for octave in octaves
        )
        self.fusions = nn.ModuleList(
            nn.Sequential(*_prelu(64, 32), *_prelu(32, 32)) for _ in octaves
        )
        self.tail = nn.Sequential(*_prelu(32, 32), _silent(32, 5))

    def forward(self, depth: Tensor, color: Tensor) -> Tensor:
        red, green, blue = color.split(1, 1)
        pyramid = [_high_pass(0.299 * red + 0.587 * green + 0.114 * blue)]
        for guide in self.guides:
            pyramid.append(guide(pyramid[-1]))
        features = self.head(_high_pass(functional.avg_pool2d(depth, self.scale)))
        for double, fuse in zip(self.doublings, self.fusions, strict=True):
            features = fuse(torch.cat([double(features), pyramid.pop()], 1))
        return depth + self.tail(features)


class MSPF(nn.Module):
    """Multi-scale progressive fusion (Xian, Qian, Zhang and Wang 2020).

    A DenseNet encodes colour and plain convolutions encode depth, each at six sizes from 1 to
    1/32. A decoder fuses the two, from the smallest size up. The defaults make a DenseNet-121
    and a decoder of half its widths, as in the benchmark.

    Departures: the DenseNet has no ImageNet weights; the depth encoder's widths are our choice;
    the result is a correction to the enlarged depth, which starts at zero; and the loss is the
    trainer's, not the paper's L1, Sobel and SSIM. The layers are the same at every scale.
    """

    def __init__(
        self, scale: int, blocks: Sequence[int] = (6, 12, 24, 16), growth: int = 32
    ) -> None:
        super().__init__()
        _check(scale)
        self.scale = scale
        widths = [3, 2 * growth]
        stages: list[nn.Module] = [nn.Identity(), nn.Conv2d(3, widths[1], 7, 2, 3)]
        for index, layers in enumerate(blocks):
            width = widths[-1] // 2 if index else widths[-1]
            halve = (
                [*_normed(widths[-1], width, 1), nn.AvgPool2d(2)]
                if index
                else [nn.BatchNorm2d(width), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
            )
            dense = (_Dense(width + layer * growth, growth) for layer in range(layers))
            stages.append(nn.Sequential(*halve, *dense))
            widths.append(width + layers * growth)
        self.color_stages = nn.ModuleList(stages)

        depth_widths = [growth * share // 2 for share in (1, 2, 2, 4, 4, 8)]
        self.depth_stages = nn.ModuleList(
            _pair(inputs, outputs, stride=2 if level else 1)
            for level, (inputs, outputs) in enumerate(pairwise([1, *depth_widths]))
        )
        fused = [max(width // 2, growth) for width in widths]
        self.fusions = nn.ModuleList(
            _pair(sum(inputs), outputs)
            for *inputs, outputs in zip(widths, depth_widths, [*fused[1:], 0], fused, strict=True)
        )
        self.tail = _silent(fused[0], 3)

    def forward(self, depth: Tensor, color: Tensor) -> Tensor:
        levels = [[color - 0.5, depth - 0.5]]
        for color_stage, depth_stage in zip(self.color_stages, self.depth_stages, strict=True):
            levels.append([color_stage(levels[-1][0]), depth_stage(levels[-1][1])])
        *finer, coarsest = self.fusions
        features = coarsest(torch.cat(levels.pop(), 1))
        for fuse in reversed(finer):
            doubled = functional.interpolate(features, scale_factor=2.0, mode="bilinear")
            features = fuse(torch.cat([*levels.pop(), doubled], 1))
        return depth + self.tail(features)


class _Dense(nn.Module):
    """A DenseNet layer, which appends `growth` channels to its input."""

    def __init__(self, inputs: int, growth: int) -> None:
        super().__init__()
        self.new = nn.Sequential(*_normed(inputs, 4 * growth, 1), *_normed(4 * growth, growth, 3))

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([features, self.new(features)], 1)


def _check(scale: int) -> None:
    if scale not in SCALES:
        raise DsrError(f"the baselines have scales {SCALES}, not {scale}")


def _high_pass(image: Tensor) -> Tensor:
    return image - functional.avg_pool2d(image, 3, 1, 1, count_include_pad=False)


def _conv(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, size // 2)


def _prelu(inputs: int, outputs: int, size: int = 5) -> list[nn.Module]:
    return [_conv(inputs, outputs, size), nn.PReLU(outputs)]


def _normed(inputs: int, outputs: int, size: int) -> list[nn.Module]:
    return [nn.BatchNorm2d(inputs), nn.ReLU(), _conv(inputs, outputs, size)]


def _pair(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    first, second = _conv(inputs, outputs, 3, stride), _conv(outputs, outputs, 3)
    return nn.Sequential(first, nn.ReLU(), second, nn.ReLU())


def _silent(inputs: int, size: int) -> nn.Module:
    layer = _conv(inputs, 1, size)
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class _Baseline(Network):
    """A network of this module, on one tensor of depth and RGB."""

    multiple, halo = 32, 160
    kind: type[nn.Module]

    def __init__(self, scale: int, **layers: Any) -> None:
        super().__init__()
        self.network = self.kind(scale, **layers)

    def forward(self, image: Tensor) -> Tensor:
        return self.network(image[:, :1], image[:, 1:])


class Msg(_Baseline):
    kind = MSG


class Mspf(_Baseline):
    kind = MSPF
