"""How a function that emits LLVM code becomes a primitive, which kernels can call."""

import inspect
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from dsr_ros.compute.simd import FLOATS, INT, INTS, LANES, LONG, broadcast, widened


class Memory:
    """A plane in generated code. Indices may be negative: they reach into the margin."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        array = context.make_array(kind)(context, builder, value)
        self.builder, self.data = builder, array.data
        self.item = context.get_data_type(kind.dtype)
        self.size = context.get_abi_sizeof(self.item)
        self.width = builder.extract_value(array.shape, 1)
        self.stride = builder.extract_value(array.strides, 0)

    def address(self, y: Any, x: Any, lanes: int = 0) -> Any:
        b = self.builder
        row = b.gep(b.bitcast(self.data, cgutils.voidptr_t), [b.mul(y, self.stride)])
        item = b.gep(b.bitcast(row, self.item.as_pointer()), [x])
        return b.bitcast(item, ir.VectorType(self.item, lanes).as_pointer()) if lanes else item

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
