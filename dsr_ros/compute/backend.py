"""What a device must offer to run kernels, and the decorator that makes one."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, ClassVar

import numpy as np

from dsr_ros.compute.compiler import callable_from_kernels
from dsr_ros.compute.lanes import Plane
from dsr_ros.compute.memory import SLACK, Allocator, Shape, Step

TILE = 16  # the side of the blocks of pixels that a step can skip


def tile_shape(shape: Shape, scale: int = 1) -> Shape:
    """How many tiles cover a shape, down and across, once it is enlarged by `scale`."""
    return -(-shape[0] * scale // TILE), -(-shape[1] * scale // TILE)


def check_tiles(tiles: Plane, shape: Shape, scale: int) -> None:
    if TILE % scale or np.less(tiles.shape, tile_shape(shape, scale)).any():
        raise ValueError(f"{tiles.shape} tiles do not cover {shape} at scale {scale}")


def kernel(function: Callable) -> Any:
    """Mark a function of `(y, x, ...)`, or one that such a function calls."""
    return callable_from_kernels(function)


class Backend(Allocator):
    """Memory and kernels on one device. All set-up happens here, so that steps only enqueue."""

    xp: Any  # the device's NumPy
    tile_pixels: ClassVar[int]  # the network sees about this many output pixels at a time

    def dense(self, shape: Sequence[int], fill: float = 0, dtype: Any = np.float32) -> Any:
        size, item = int(np.prod(shape)), np.dtype(dtype).itemsize
        whole = self.xp.full(size + (2 * SLACK + 256) // item, fill, dtype)
        start = (SLACK + -self.address(whole) % 256) // item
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

    def send(self, mirror: np.ndarray, array: Any) -> None:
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
        self,
        function: Any,
        shape: Shape,
        *args: Any,
        total: Plane = None,
        tiles: Plane = None,
        scale: int = 1,
    ) -> Step:
        """A step that runs a kernel at every site of `shape`.

        Arguments are planes, ints, floats, and named tuples of these. What the kernel returns is
        added to `total`, a 1x1 float64 array. `tiles` has a float32 for each `TILE` x `TILE` block
        of `shape`, which is read when the step runs: sites run only where it is above zero.
        With a `scale`, the tiles are those of a grid that is so many times finer than `shape`,
        and a site runs if it lies under any active one.
        """
