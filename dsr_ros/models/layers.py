"""Networks as lists of convolutions, and the two halves of a U-Net."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from dsr_ros.compute.winograd import WIDEST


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


def reaches(layers: Sequence[Layer]) -> dict[str, int]:
    """How many of its pixels around an output pixel the decoder needs of each result."""
    found: dict[str, int] = defaultdict(int)
    for layer in (layer for layer in reversed(layers) if layer.stride == 1):
        own = found[layer.name]
        found[layer.addend] = max(found[layer.addend], own)
        found[layer.source] = max(found[layer.source], -(-own // layer.zoom) + layer.padding)
    return found


def encoder(source: str, channels: int, widths: Sequence[int]) -> list[Layer]:
    """One layer for each level, each halving the size."""
    layers = []
    for level, width in enumerate(widths):
        layers.append(Layer(f"down.{level}", source, width, channels, side=2, stride=2, relu=True))
        source, channels = layers[-1].name, width
    return layers


def decoder(
    skips: Sequence[str], widths: Sequence[int], blocks: Sequence[int], outputs: int
) -> list[Layer]:
    """Residual blocks from the coarsest level up. The last layer gives the output."""
    if max(widths) > WIDEST:
        raise ValueError(f"a layer has at most {WIDEST} channels, not {max(widths)}")
    layers, x = [], skips[-1]
    for level, width in reversed(list(enumerate(widths))):
        if level + 1 < len(widths):
            below, skip = widths[level + 1], skips[level]
            layers.append(Layer(f"up.{level}", x, width, below, side=1, zoom=2, addend=skip))
            x = layers[-1].name
        for block in range(blocks[level]):
            first, second = (f"units.{level}.{block}.{name}" for name in ("first", "second"))
            layers.append(Layer(first, x, width, width, relu=True))
            layers.append(Layer(second, first, width, width, addend=x))
            x = second
    return [*layers, Layer("last", x, outputs, widths[0], side=1)]
