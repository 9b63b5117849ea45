"""The progressive network's definition, from which PyTorch and the CPU's kernels both run it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

INPUTS = "cells", "pixels"  # the coarse and the fine features
COARSE_CHANNELS, FINE_CHANNELS, OUTPUT_CHANNELS = 8, 7, 16
QUIET = 0.2  # depth differences are divided by the local span plus this
PULL, SHARE = 8.0, 2.0  # gains of the two kinds of logit
FLAT = 0.05  # at this plane residual, the network's detail counts half
RESIDUAL = 0.3  # the residual's unit, as a share of the span


@dataclass(frozen=True)
class Layer:
    """relu(addend + zoom(convolution(source))). Its name stands for its weights and its result."""

    name: str
    source: str
    outputs: int
    inputs: int
    side: int = 3
    stride: int = 1
    zoom: int = 1  # by nearest neighbour
    addend: str = ""
    relu: bool = False

    @property
    def padding(self) -> int:
        return (self.side - self.stride) // 2

    @property
    def filters(self) -> tuple[int, int, int, int]:
        return self.outputs, self.inputs, self.side, self.side


def wiring(scale: int, widths: Sequence[int], blocks: Sequence[int]) -> list[Layer]:
    """Units at 1/2, 1/4, ... of the output's size, run from the coarsest up, each doubling.

    The cost follows the output's size, whatever the scale. The last layer gives the output.
    """
    if scale & (scale - 1) or scale > 2 ** len(widths) or len(blocks) != len(widths):
        raise ValueError(f"widths {widths} and blocks {blocks} do not suit scale {scale}")
    layers: list[Layer] = []
    skips, entry = [], max(scale.bit_length() - 2, 0)
    x, channels = INPUTS[1], FINE_CHANNELS

    def add(name: str, source: str, outputs: int, inputs: int, **options: Any) -> str:
        layers.append(Layer(name, source, outputs, inputs, **options))
        return name

    for level, width in enumerate(widths):
        x = add(f"down.{level}", x, width, channels, side=2, stride=2, relu=level != entry)
        if level == entry:
            window = {"side": 4, "stride": 2} if scale == 1 else {}
            x = add("coarse", INPUTS[0], width, COARSE_CHANNELS, **window, addend=x, relu=True)
        skips.append(x)
        channels = width
    for level, width in reversed(list(enumerate(widths))):
        if level + 1 < len(widths):
            x = add(f"up.{level}", x, width, widths[level + 1], side=1, zoom=2, addend=skips[level])
        for block in range(blocks[level]):
            inner = add(f"units.{level}.{block}.first", x, width, width, relu=True)
            x = add(f"units.{level}.{block}.second", inner, width, width, addend=x)
    add("last", x, OUTPUT_CHANNELS, widths[0], side=1)
    return layers
