"""Primitives for tensors, whose channels lie side by side. `channels.cuh` says the same in CUDA."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from dsr_ros.compute.lanes import Vec
from dsr_ros.compute.primitives import Memory, primitive
from dsr_ros.compute.simd import FLOATS, INTS, LANES, LONG, VEC

HALVED_CHANNELS = 16
_HALF = LANES // 2


def _dealt(b: Any, vectors: list[Any], rounds: int) -> list[Any]:
    """Of the vectors end to end, the even elements and then the odd ones, so many times over.

    Four rounds transpose a matrix with rows of 16 elements, and three one with rows of 8.
    """
    for _ in range(rounds):
        pairs = list(zip(vectors[::2], vectors[1::2], strict=True))
        picks = (INTS(list(range(first, 2 * LANES, 2))) for first in range(2))
        vectors = [b.shuffle_vector(*pair, pick) for pick in picks for pair in pairs]
    return vectors


@primitive(types.none)
def store_channels(b: Any, tensor: Memory, y: int, x: int, channels: tuple[Vec, ...]) -> None:
    """Write all channels of the pixels that lie in the tensor. Any further channel gets zero."""
    vectors = cgutils.unpack_tuple(b, channels)
    vectors = _dealt(b, vectors + [FLOATS(None)] * (len(vectors) % 2), _HALF.bit_length())
    first, size = b.mul(x, LONG(len(vectors))), len(vectors) * LANES
    room = b.sub(tensor.width, first)
    tensor.require(b.icmp_unsigned("<", y, tensor.height))

    def write(start: Any) -> None:
        for index, vector in enumerate(vectors):
            b.store(vector, b.gep(b.bitcast(start, FLOATS.as_pointer()), [LONG(index)]), align=1)

    with b.if_else(b.icmp_signed(">=", room, LONG(size)), likely=True) as (whole, part):
        with whole:
            write(tensor.address(y, first, size))
        with part:
            write(elements := cgutils.alloca_once(b, FLOATS.element, size))
            with cgutils.for_range(b, room) as loop:
                value = b.load(b.gep(elements, [loop.index]))
                b.store(value, tensor.address(y, b.add(first, loop.index)))


@primitive(VEC)
def load_halved(b: Any, tensor: Memory, y: int, x: int, channel: int) -> Vec:
    """One of `HALVED_CHANNELS`, from a tensor that has a pixel for each 2x2 of the step's.

    All channels come from the same reads, and those that are constants cost one shuffle each.
    """
    row, first = b.ashr(y, LONG(1)), b.mul(x, LONG(HALVED_CHANNELS // 2))
    places = range(0, HALVED_CHANNELS * _HALF, LANES)
    pairs = _dealt(b, [tensor.load(row, b.add(first, LONG(at))) for at in places], 4)
    pair = pairs[0]
    for index, other in enumerate(pairs):
        pair = b.select(b.icmp_signed("==", b.ashr(channel, LONG(1)), LONG(index)), other, pair)
    halves = (INTS([start + lane // 2 for lane in range(LANES)]) for start in (_HALF, 0))
    return b.select(
        b.trunc(channel, ir.IntType(1)), *(b.shuffle_vector(pair, pair, h) for h in halves)
    )
