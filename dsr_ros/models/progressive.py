"""The progressive network's definition, from which PyTorch and the CPU's kernels both run it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dsr_ros.models.layers import Layer, decoder, encoder

INPUTS = "cells", "pixels"  # the coarse and the fine features
COARSE_CHANNELS, FINE_CHANNELS, OUTPUT_CHANNELS = 8, 7, 16
QUIET = 0.2  # depth differences are divided by the local span plus this
PULL, SHARE = 8.0, 2.0  # gains of the two kinds of logit
FLAT = 0.05  # at this plane residual, the network's detail counts half
RESIDUAL = 0.3  # the residual's unit, as a share of the span


def wiring(scale: int, widths: Sequence[int], blocks: Sequence[int]) -> list[Layer]:
    """Units at 1/2, 1/4, ... of the output's size, run from the coarsest up, each doubling.

    The cost follows the output's size, whatever the scale. The last layer gives the output.
    """
    if scale & (scale - 1) or scale > 2 ** len(widths) or len(blocks) != len(widths):
        raise ValueError(f"widths {widths} and blocks {blocks} do not suit scale {scale}")
    down, entry = encoder(INPUTS[1], FINE_CHANNELS, widths), max(scale.bit_length() - 2, 0)
    window: dict[str, Any] = {"side": 4, "stride": 2} if scale == 1 else {}
    joined = down[entry].name  # the cells join the pixels at the level of their own size
    coarse = Layer(
        "coarse", INPUTS[0], widths[entry], COARSE_CHANNELS, addend=joined, relu=True, **window
    )
    skips = [coarse.name if layer.name == joined else layer.name for layer in down]
    below = [replace(layer, source=skips[i]) for i, layer in enumerate(down[1:])][entry:]
    layers = [*down[:entry], replace(down[entry], relu=False), coarse, *below]
    return layers + decoder(skips, widths, blocks, OUTPUT_CHANNELS)
