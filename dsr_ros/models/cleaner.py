"""The cleaning network's definition, from which PyTorch and the CPU's kernels both run it.

It sees the bands of `pipeline/bands.py`, and says how much of each is noise. For each 2x2 cells
its output holds the channels below.
"""

from collections.abc import Sequence

from dsr_ros.models.layers import Layer, decoder, encoder

NAME = "clean"  # of its graph and its files in a model's folder
INPUTS = ("bands",)
INPUT_CHANNELS, OUTPUT_CHANNELS = 10, 16
SPACINGS = (1, 2, 4, 8, 16, 32)  # of the smoothing passes, in cells

RESIDUAL = 0  # four channels, one for each cell: what to add, in units of the local roughness
FINEST_GATE = 4  # four channels: the share of the finest band to remove
GATES = 8  # one channel for each further band
NOISE = 13  # the logarithm of the sensor's noise over the roughness
ERROR = 14  # the same for the error that is left


def wiring(widths: Sequence[int], blocks: Sequence[int]) -> list[Layer]:
    """A U-Net at 1/2, 1/4, ... of the coarse grid's size."""
    if len(blocks) != len(widths):
        raise ValueError(f"widths {widths} and blocks {blocks} differ in length")
    down = encoder(INPUTS[0], INPUT_CHANNELS, widths)
    return down + decoder([layer.name for layer in down], widths, blocks, OUTPUT_CHANNELS)
