"""Numba types for a vector of floats and one of flags, with Python's operators on them."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, models, register_model, type_callable

TRIPLE, CPU, _features = cpu_target.target_context.codegen().magic_tuple()
FEATURES = _features.split(",")
LANES = 16 if "+avx512f" in FEATURES else 8
INT, LONG = ir.IntType(32), ir.IntType(64)
FLOATS, INTS, FLAGS = (ir.VectorType(t, LANES) for t in (ir.FloatType(), INT, ir.IntType(1)))
# A compiled kernel takes its arguments' address, a job and how many there are. Success is 0.
ENTRY = ir.FunctionType(LONG, [LONG] * 3)


class LanesType(types.Type):
    pass


VEC, MASK = LanesType("Vec"), LanesType("Mask")


@register_model(LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, FLOATS if kind == VEC else FLAGS)


def shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(INTS, lanes))


def broadcast(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
    return shuffle(builder, builder.insert_element(empty, scalar, INT(0)), [0] * LANES)


def call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def widened(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """The arguments, with each number copied to all lanes."""
    return [
        broadcast(builder, context.cast(builder, arg, kind, types.float32))
        if isinstance(kind, types.Number)
        else arg
        for kind, arg in zip(signature.args, args, strict=True)
    ]


def _define(function: Any, operand: LanesType, result: LanesType, emit: Callable) -> None:
    """Give an operator a meaning where an operand is of type `operand`."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(builder, *widened(context, builder, signature, args))

    if function in (abs, operator.neg, operator.invert):
        type_callable(function)(lambda _: lambda a: result if a == operand else None)
        lower_builtin(function, operand)(lower)
        return
    type_callable(function)(lambda _: lambda a, b: result if operand in (a, b) else None)
    for pair in ((operand, operand), (operand, types.Number), (types.Number, operand)):
        lower_builtin(function, *pair)(lower)


for _name, _code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _function in (getattr(operator, _name), getattr(operator, f"i{_name}")):
        _define(_function, VEC, VEC, lambda b, p, q, c=_code: getattr(b, c)(p, q, "", ["contract"]))
for _name, _code in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(getattr(operator, _name), VEC, MASK, lambda b, p, q, c=_code: b.fcmp_ordered(c, p, q))
_define(operator.and_, MASK, MASK, lambda b, p, q: b.and_(p, q))
_define(operator.or_, MASK, MASK, lambda b, p, q: b.or_(p, q))
_define(operator.invert, MASK, MASK, lambda b, p: b.not_(p))
_define(operator.neg, VEC, VEC, lambda b, p: b.fneg(p))
_define(abs, VEC, VEC, lambda b, p: call(b, f"llvm.fabs.v{LANES}f32", FLOATS, p))
