"""A kernel's arguments as 64-bit words: Python writes them, and machine code reads them."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types

from dsr_ros.compute.primitives import plane_value
from dsr_ros.compute.simd import INT, LONG


def type_of(value: Any) -> Any:
    if isinstance(value, tuple):
        return types.BaseTuple.from_types(tuple(map(type_of, value)), type(value))
    if isinstance(value, np.ndarray):
        return _plane_type(value.dtype)
    return numba.int64 if isinstance(value, int | np.integer) else numba.float32


@cache
def _plane_type(dtype: np.dtype) -> Any:
    return types.Array(numba.from_dtype(dtype), 2, "A")


def words_of(values: tuple) -> np.ndarray:
    """They hold addresses, so the caller keeps the values alive."""
    return np.fromiter(_words(values), np.int64)


def _words(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for member in value:
            yield from _words(member)
    elif isinstance(value, np.ndarray):
        if value.ndim != 2 or (value.shape[1] > 1 and value.strides[1] != value.itemsize):
            raise ValueError(f"an array {value.shape} with strides {value.strides} is no plane")
        whole = value.base if isinstance(value.base, np.ndarray) else value
        start = whole.ctypes.data
        yield from (value.ctypes.data, start, start + whole.nbytes, *value.shape, value.strides[0])
    else:
        yield value if isinstance(value, int | np.integer) else np.float32(value).view(np.int32)


class Reader:
    """Emits the code that turns the words at an address back into values, one after the other."""

    def __init__(self, context: Any, builder: ir.IRBuilder, address: ir.Value) -> None:
        self.context, self.builder = context, builder
        self._next = builder.inttoptr(address, LONG.as_pointer())

    def read(self, kind: Any) -> ir.Value:
        b = self.builder
        if hasattr(kind, "types"):  # a tuple
            return self.context.make_tuple(b, kind, list(map(self.read, kind.types)))
        if isinstance(kind, types.Array):
            data, start, end = (b.inttoptr(self._word(), LONG.as_pointer()) for _ in range(3))
            height, width, stride = (self._word() for _ in range(3))
            return plane_value(self.context, b, kind, data, (height, width), stride, (start, end))
        word = self._word()
        return word if kind == numba.int64 else b.bitcast(b.trunc(word, INT), ir.FloatType())

    def _word(self) -> ir.Value:
        word, self._next = self.builder.load(self._next), self.builder.gep(self._next, [LONG(1)])
        return word
