"""Primitives for the CPU alone: for its convolutions and its scheduler."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from dsr_ros.compute.lanes import Vec
from dsr_ros.compute.primitives import Memory, primitive
from dsr_ros.compute.simd import FLOATS, INT, INTS, LANES, LONG, call

_with_constants: Any = intrinsic(prefer_literal=True)


@_with_constants
def scratch(_: Any, size: Any) -> Any:
    """A plane of one row on the stack, or in registers if all its indices are constants."""
    kind = types.Array(types.float32, 2, "A")

    def lower(context: Any, b: Any, signature: Any, args: Any) -> Any:
        with b.goto_entry_block():
            data = b.alloca(ir.ArrayType(FLOATS.element, size.literal_value))
        data.align = 64
        array = context.make_array(kind)(context, b)
        array.data = b.bitcast(data, FLOATS.element.as_pointer())
        return array._getvalue()

    return kind(size), lower


@primitive(types.none)
def transpose(b: Any, square: Memory) -> None:
    """Mirror the `LANES` vectors at the start of a plane in their diagonal."""
    places, half = [(LONG(0), LONG(i * LANES)) for i in range(LANES)], LANES // 2
    rows = [square.load(*place) for place in places]
    zips = [INTS([first + i // 2 + i % 2 * LANES for i in range(LANES)]) for first in (0, half)]
    for _ in range(half.bit_length()):
        rows = [b.shuffle_vector(rows[i], rows[i + half], z) for i in range(half) for z in zips]
    for place, row in zip(places, rows, strict=True):
        b.store(row, square.address(*place, LANES), align=1)


@primitive(types.none)
def prefetch(b: Any, plane: Memory, y: int, x: int) -> None:
    """Start to bring an element into the second-level cache."""
    address = b.bitcast(plane.address(y, x), cgutils.voidptr_t)
    call(b, "llvm.prefetch.p0", ir.VoidType(), address, INT(0), INT(2), INT(1))


@primitive(types.none)
def put(b: Any, plane: Memory, y: int, x: int, value: Vec) -> None:
    """`store`, where there is certain to be room."""
    b.store(value, plane.address(y, x, LANES), align=1)


@primitive(types.int64)
def claim(b: Any, counters: Memory, row: int) -> Any:
    """Atomically add one to a row's counter, and return what it held."""
    return b.atomic_rmw("add", counters.address(row, LONG(0)), LONG(1), "monotonic")


@primitive(types.none)
def add_total(b: Any, total: Memory, value: Vec) -> None:
    """Atomically add all pixels' values to a float64."""
    wide = b.fpext(value, ir.VectorType(total.item, LANES))
    summed = call(b, f"llvm.vector.reduce.fadd.v{LANES}f64", total.item, total.item(0), wide)
    b.atomic_rmw("fadd", total.data, summed, "monotonic")
