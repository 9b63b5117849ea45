"""Spell a kernel in CUDA C++.

Kernels keep to what both languages share: assignments (a name lives in the block that first
sets it), `if`, `for` over `range`, `while`, arithmetic, calls, and tuples as results.
"""

import ast
import inspect
import math
import textwrap
from collections.abc import Iterator
from functools import cache
from typing import Any

_SYMBOLS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "/", ast.Mod: "%",
    ast.BitAnd: "&", ast.BitOr: "|", ast.And: "&&", ast.Or: "||",
    ast.USub: "-", ast.Invert: "!", ast.Not: "!",
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
}  # fmt: skip


def translate(function: Any) -> str:
    """The function, after all the functions that it calls."""
    return "\n".join(_Function.of(function).definitions)


def c_name(function: Any) -> str:
    return f"{function.__module__.rpartition('.')[2]}_{function.__name__}"


def _literal(value: float) -> str:
    if isinstance(value, int):
        return str(int(value))
    if math.isfinite(value):
        return f"({value!r}f)"
    bits = "0x7fc00000" if math.isnan(value) else "0x7f800000" if value > 0 else "0xff800000"
    return f"__uint_as_float({bits})"


class _Function:
    def __init__(self, function: Any) -> None:
        self.globals = function.__globals__
        self.definitions: dict[str, None] = {}  # an ordered set
        [tree] = ast.parse(textwrap.dedent(inspect.getsource(function))).body
        assert isinstance(tree, ast.FunctionDef)
        names = [arg.arg for arg in tree.args.args]
        lines = [
            f"template <{', '.join(f'class T_{name}' for name in names)}>",
            f"__device__ auto {c_name(function)}({', '.join(f'T_{n} {n}_' for n in names)})",
            *self.block(tree.body, set(names)),
        ]
        self.definitions["\n".join(lines)] = None

    @staticmethod
    @cache
    def of(function: Any) -> "_Function":
        return _Function(function)

    def block(self, body: list[ast.stmt], outer: set[str]) -> Iterator[str]:
        names = set(outer)
        yield "{"
        for node in body:
            yield from (f"    {line}" for line in self.statement(node, names))
        yield "}"

    def statement(self, node: ast.stmt, names: set[str]) -> Iterator[str]:
        def spell(value: ast.expr) -> str:
            return self.expression(value, names)

        match node:
            case ast.Expr(ast.Constant()):
                pass
            case ast.Expr(value):
                yield f"{spell(value)};"
            case ast.Return(value):
                yield f"return {spell(value) if value else ''};"
            case ast.Assign([ast.Tuple(targets)], value):
                fresh = [ast.unparse(target) for target in targets]
                if names.intersection(fresh):
                    raise SyntaxError(f"unpack into new names: {ast.unparse(node)}")
                yield f"auto [{', '.join(f'{name}_' for name in fresh)}] = {spell(value)};"
                names.update(fresh)
            case ast.Assign(targets, value):
                for name in map(ast.unparse, targets):
                    yield f"{'' if name in names else 'auto '}{name}_ = {spell(value)};"
                    names.add(name)
            case ast.AugAssign(ast.Name(name), op, value):
                yield f"{name}_ {_SYMBOLS[type(op)]}= {spell(value)};"
            case ast.If(test, body, otherwise):
                yield f"if ({spell(test)})"
                yield from self.block(body, names)
                if otherwise:
                    yield "else"
                    yield from self.block(otherwise, names)
            case ast.While(test, body):
                yield f"while ({spell(test)})"
                yield from self.block(body, names)
            case ast.For(ast.Name(name), ast.Call(ast.Name("range"), [*start, stop]), body):
                [first] = map(spell, start or [ast.Constant(0)])
                yield f"for (int {name}_ = {first}; {name}_ < {spell(stop)}; ++{name}_)"
                yield from self.block(body, names | {name})
            case _:
                raise SyntaxError(f"not possible in a kernel: {ast.unparse(node)}")

    def expression(self, node: ast.expr, names: set[str]) -> str:
        def spell(value: ast.expr) -> str:
            return self.expression(value, names)

        match node:
            case ast.Constant(int() | float() as value):
                return _literal(value)
            case ast.Name(name):
                return f"{name}_" if name in names else _literal(self.globals[name])
            case ast.UnaryOp(sign, operand):
                return f"({_SYMBOLS[type(sign)]}{spell(operand)})"
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return f"({spell(left)} {_SYMBOLS[type(op)]} {spell(right)})"
            case ast.BoolOp(link, values):
                return f"({f' {_SYMBOLS[type(link)]} '.join(map(spell, values))})"
            case ast.IfExp(test, yes, no):
                return f"({spell(test)} ? {spell(yes)} : {spell(no)})"
            case ast.Tuple(values):
                return f"tuple({', '.join(map(spell, values))})"
            case ast.Call(ast.Name(name), values):
                if callee := getattr(self.globals.get(name), "py_func", None):
                    self.definitions.update(self.of(callee).definitions)
                    name = c_name(callee)
                return f"{name}({', '.join(map(spell, values))})"
        raise SyntaxError(f"not possible in a kernel: {ast.unparse(node)}")
