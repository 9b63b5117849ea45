"""What a device must offer to run kernels, and the decorator that makes one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, ClassVar, TypeAlias

import numpy as np

from dsr_ros.compute.compiler import callable_from_kernels
from dsr_ros.compute.lanes import Plane

Shape: TypeAlias = tuple[int, int]
Step: TypeAlias = Callable[[], object]

ALIGNMENT = 32  # kernels may read a plane as if its sides were multiples of this,
MARGIN_ROWS, MARGIN = 4, 16  # and this many rows and columns further, all round
TILE = 16  # the side of the blocks of pixels that a step can skip


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def tile_shape(shape: Shape) -> Shape:
    """How many tiles cover a shape, down and across."""
    return -(-shape[0] // TILE), -(-shape[1] // TILE)


def kernel(function: Callable) -> Any:
    """Mark a function of `(y, x, ...)`, or one that such a function calls."""
    return callable_from_kernels(function)


def _with_margin(shape: Shape) -> Shape:
    pitch = round_up(shape[1], ALIGNMENT) + 2 * MARGIN
    pitch += MARGIN * (pitch % 256 == 0)  # keep a window's rows in different cache sets
    return round_up(shape[0], ALIGNMENT) + 2 * MARGIN_ROWS, pitch


def _inside(whole: Any, shape: Shape) -> Plane:
    return whole[MARGIN_ROWS : MARGIN_ROWS + shape[0], MARGIN : MARGIN + shape[1]]


class Backend(ABC):
    """Memory and kernels on one device. All set-up happens here, so that steps only enqueue."""

    xp: Any  # the device's NumPy
    tile_pixels: ClassVar[int]  # the network sees about this many output pixels at a time

    def plane(self, shape: Shape, fill: float = 0, dtype: Any = np.float32) -> Plane:
        """A 2-D array inside a margin. Both start as `fill`, and the margin stays so."""
        return _inside(self.dense(_with_margin(shape), fill, dtype), shape)

    def planes_in(self, memory: Any, shape: Shape) -> list[Plane]:
        """As many planes as fit in a dense array. They and their margins hold what it holds."""
        rows, pitch = _with_margin(shape)
        count = memory.size // (rows * pitch)
        wholes = memory.reshape(-1)[: count * rows * pitch].reshape(count, rows, pitch)
        return [_inside(wholes[index], shape) for index in range(count)]

    def dense(self, shape: Sequence[int], fill: float = 0, dtype: Any = np.float32) -> Any:
        """A contiguous array on a 256-byte boundary, with slack for a site that overhangs it."""
        size, item = int(np.prod(shape)), np.dtype(dtype).itemsize
        whole = self.xp.full(size + 512, fill, dtype)
        start = -self.address(whole) % 256 // item
        return whole[start : start + size].reshape(shape)

    def constant(self, array: np.ndarray, fill: float = 0) -> Plane:
        """A float32 plane that holds a host array."""
        plane = self.plane((len(array), array.shape[1]), fill)
        plane[...] = self.xp.asarray(array, np.float32)
        return plane

    def zero(self, array: Any) -> Step:
        """A step that fills a plane or a dense array with zeros."""
        return partial(array.fill, 0)

    def mirror(self, array: Any) -> np.ndarray:
        """Host memory for a dense array to be sent from or fetched to."""
        return array

    def send(self, mirror: np.ndarray, array: Any) -> None:  # noqa: B027
        """Start copying a mirror to its array."""

    def fetch(self, array: Any, mirror: np.ndarray, out: np.ndarray) -> None:
        """Copy an array to `out` by way of its mirror, once all steps have run."""
        out[...] = mirror

    def strips(self, array: Any) -> list[slice]:
        """The rows to copy at a time, so that the host works on one strip while another travels."""
        return [slice(None)]

    def active(self) -> AbstractContextManager:
        """The context in which to use this device."""
        return nullcontext()

    @abstractmethod
    def address(self, array: Any) -> int:
        """Where an array's first element is."""

    @abstractmethod
    def bind(
        self, function: Any, shape: Shape, *args: Any, total: Plane = None, tiles: Plane = None
    ) -> Step:
        """A step that runs a kernel at every site of `shape`.

        Arguments are planes, ints, floats, and named tuples of these. What the kernel returns is
        added to `total`, a 1x1 float64 array. `tiles` has a float32 for each `TILE` x `TILE` block
        of `shape`, which is read when the step runs: sites run only where it is above zero.
        """
