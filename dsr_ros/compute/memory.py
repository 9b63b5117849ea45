"""The kinds of array that kernels work on, and where they come from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from dsr_ros.compute.lanes import Plane

Shape: TypeAlias = tuple[int, int]
Step: TypeAlias = Callable[[], object]
Tensor: TypeAlias = Any  # a network's input or output: (height, width, channels), contiguous

ALIGNMENT = 32  # kernels may read a plane as if its sides were multiples of this,
MARGIN_ROWS, MARGIN = 4, 16  # and this many rows and columns further, all round
SLACK = 1024  # bytes before and after every array, for a site that overhangs it


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def flat(tensor: Tensor) -> Plane:
    """The plane in which kernels find a tensor."""
    return tensor.reshape(len(tensor), -1)


def with_margin(shape: Shape, reach: int) -> tuple[Shape, tuple[slice, slice]]:
    """The shape of a plane with its margin, and the plane's place in that."""
    top, left = MARGIN_ROWS + reach, MARGIN + reach
    pitch = round_up(shape[1], ALIGNMENT) + 2 * left
    pitch += MARGIN * (pitch % 256 == 0)  # keep a window's rows in different cache sets
    whole = round_up(shape[0], ALIGNMENT) + 2 * top, pitch
    return whole, (slice(top, top + shape[0]), slice(left, left + shape[1]))


class Allocator(ABC):
    """A source of arrays. A `Backend`'s keep their contents, and a `Scratch`'s do not."""

    steps: Sequence[Step] = ()  # to run in each frame before the arrays are used

    @abstractmethod
    def dense(self, shape: Sequence[int], fill: float = 0, dtype: Any = np.float32) -> Any:
        """A contiguous array on a 256-byte boundary."""

    def plane(
        self, shape: Shape, fill: float = 0, dtype: Any = np.float32, reach: int = 0
    ) -> Plane:
        """A 2-D array inside a margin that holds `fill`, and is wider by `reach`."""
        whole, inside = with_margin(shape, reach)
        return self.dense(whole, fill, dtype)[inside]

    def release(self, array: Any) -> None:  # noqa: B027
        """Let later arrays overwrite a dense one, which no later step reads."""

    def features(self, shape: Shape, channels: int) -> Tensor:
        """For `store_channels` and `load_halved`. It may have more channels, which are zeros."""
        return self.dense((*shape, round_up(channels, 2)))
