"""How a function that emits LLVM code becomes a primitive, which kernels can call."""

import inspect
import os
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from dsr_ros.compute.simd import FLOATS, INT, INTS, LANES, LONG, broadcast, widened

CHECK_BOUNDS = os.environ.get("DSR_CHECK_BOUNDS", "") not in ("", "0")

untyped_intrinsic: Any = intrinsic  # Numba's annotations do not describe a call from a kernel


def plane_value(
    context: Any, b: Any, kind: Any, data: Any, shape: tuple, stride: Any, extent: tuple
) -> Any:
    """A plane as Numba holds it. `extent` is the start and the end of the memory around it."""
    array = context.make_array(kind)(context, b)
    array.data = b.bitcast(data, array.data.type)
    array.itemsize = size = LONG(kind.dtype.bitwidth // 8)
    array.shape = cgutils.pack_array(b, shape)
    array.strides = cgutils.pack_array(b, [stride, size])
    # Without reference counting, these two fields are free.
    array.meminfo = b.bitcast(extent[0], array.meminfo.type)
    array.parent = b.bitcast(extent[1], array.parent.type)
    return array._getvalue()


class Memory:
    """A plane in generated code. Indices may be negative: they reach into the margin."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        array = context.make_array(kind)(context, builder, value)
        self.context, self.builder, self.data = context, builder, array.data
        self.extent = array.meminfo, array.parent
        self.item, self.size = context.get_data_type(kind.dtype), kind.dtype.bitwidth // 8
        self.height, self.width = cgutils.unpack_tuple(builder, array.shape)
        self.stride = builder.extract_value(array.strides, 0)

    def require(self, condition: Any) -> None:
        """With `CHECK_BOUNDS`, end the job as failed unless a condition holds."""
        if CHECK_BOUNDS:
            with self.builder.if_then(self.builder.not_(condition), likely=False):
                self.context.call_conv.return_exc(self.builder)

    def element(self, index: Any, kind: Any = None, row: Any = None) -> Any:
        """The address of a value of some type, `index` elements into the plane or a row of it."""
        b, kind = self.builder, kind or self.item
        pointer = b.bitcast(b.gep(row or self.data, [index]), kind.as_pointer())
        if CHECK_BOUNDS:
            first, start, end = (b.ptrtoint(each, LONG) for each in (pointer, *self.extent))
            size = self.context.get_abi_sizeof(getattr(kind, "element", kind))
            stop = b.add(first, LONG(size * getattr(kind, "count", 1)))
            self.require(b.and_(b.icmp_signed("<=", start, first), b.icmp_signed("<=", stop, end)))
        return pointer

    def address(self, y: Any, x: Any, lanes: int = 0) -> Any:
        b = self.builder
        row = b.gep(b.bitcast(self.data, cgutils.voidptr_t), [b.mul(y, self.stride)])
        kind = ir.VectorType(self.item, lanes) if lanes else self.item
        return self.element(x, kind, b.bitcast(row, self.data.type))

    def load(self, y: Any, x: Any, lanes: int = LANES) -> Any:
        return self.builder.load(self.address(y, x, lanes), align=1)

    def offsets(self, y: Any, x: Any) -> Any:
        """How many elements from the first each lane's (y, x) is."""
        b = self.builder
        pitch = broadcast(b, b.trunc(b.sdiv(self.stride, LONG(self.size)), INT))
        return b.add(b.mul(b.fptosi(y, INTS), pitch), b.fptosi(x, INTS))

    def to_float(self, items: Any) -> Any:
        return items if items.type == FLOATS else self.builder.uitofp(items, FLOATS)


def primitive(result: Any) -> Callable[[Callable], Any]:
    """Make `emit(builder, ...)` callable from kernels. Arguments typed `Vec` may be numbers."""

    def define(emit: Callable) -> Any:
        parameters = list(inspect.signature(emit).parameters.values())

        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            values = widened(context, builder, signature, args)
            for i, kind in enumerate(signature.args):
                if isinstance(kind, types.Array):
                    values[i] = Memory(context, builder, kind, args[i])
                elif parameters[i + 1].annotation is int:
                    values[i] = context.cast(builder, args[i], kind, types.int64)
            return emit(builder, *values) or context.get_dummy_value()

        def typer(_: Any, *kinds: Any) -> Any:
            return result(*kinds), lower

        typer.__name__, typer.__doc__ = emit.__name__, emit.__doc__
        typer.__signature__ = inspect.signature(emit)  # type: ignore[attr-defined]
        return intrinsic(typer)

    return define
