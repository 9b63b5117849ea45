"""Spell a kernel in CUDA C++, with the meaning that it has in Python, or refuse it.

Functions become templates, so only the C++ compiler knows their types. Where a meaning depends on
types, the spelling calls a function of `python.cuh`, which is exact or does not compile.
"""

import ast
import builtins
import inspect
import math
import textwrap
from collections import ChainMap
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count, pairwise
from numbers import Integral, Real
from typing import Any, NamedTuple

from dsr_ros.compute.lanes import unrolled

_SYMBOLS = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.LShift: "<<", ast.RShift: ">>",
    ast.And: "&&", ast.Or: "||", ast.USub: "-", ast.UAdd: "+",
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
}  # fmt: skip
_CALLS = {
    ast.Div: "divide", ast.FloorDiv: "floor_divide", ast.Mod: "modulo", ast.Invert: "invert",
    ast.BitAnd: "bit_and", ast.BitOr: "bit_or", ast.BitXor: "bit_xor",
}  # fmt: skip
_BUILTINS = abs, min, max, int, float, bool, len
_WRITERS = "store", "scatter_"  # how the names start of the primitives that change a plane
_MOST_UNROLLED = 64  # copies of a loop's body
_FLOAT32 = 1e-45, 3.4028235e38


def translate(function: Any) -> str:
    """The function, after all the functions and kinds of tuple that it uses."""
    return "\n".join(definitions(function))


def definitions(function: Any) -> dict[str, None]:
    """The parts of `translate`'s text, as an ordered set."""
    return _Function.of(function).definitions


def c_name(function: Any) -> str:
    return f"{function.__module__.rpartition('.')[2]}_{function.__name__}"


def record(kind: type, values: Sequence[str], known: dict[str, None]) -> str:
    """A tuple or a NamedTuple of these C++ values. Its struct joins the `known` definitions."""
    fields = getattr(kind, "_fields", [f"item{i}" for i in range(len(values))])
    name, size = f"{c_name(kind)}{len(fields)}", len(fields)
    template = f"template <{', '.join(f'class T_{field}' for field in fields)}>"
    types = ", ".join(f"T_{field}" for field in fields)
    cases = [(f"i == {i} || i == {i - size}", f"{field}_") for i, field in enumerate(fields)]
    lines = [
        f"{template} struct {name} {{",
        *(f"    T_{field} {field}_;" for field in fields),
        f"    static constexpr int size = {size};",
        "    template <int i> __device__ auto get() const {",
        *(f"        if constexpr ({test}) return {field};" for test, field in cases),
        "    }",
        "    __device__ auto operator[](int i) const {",
        f"        return {''.join(f'{test} ? {field} : ' for test, field in cases)}{fields[0]}_;",
        "    }",
        "};",
        f"{template} {name}({types}) -> {name}<{types}>;",
    ]
    known["\n".join(lines)] = None
    return f"{name}{{{', '.join(values)}}}"


def _number(value: Any) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Integral):
        return f"({value})" if value < 0 else str(value)
    if not isinstance(value, Real):
        return None
    if not math.isfinite(value := float(value)):
        bits = "0x7fc00000" if math.isnan(value) else "0x7f800000" if value > 0 else "0xff800000"
        return f"__uint_as_float({bits})"
    return f"({value!r}f)" if value == 0 or _FLOAT32[0] <= abs(value) <= _FLOAT32[1] else None


class _Scope(NamedTuple):
    names: set[str]  # a name lives in the block that first sets it
    turns: list[dict[str, int]]  # the counters of the unrolled loops around, in each of their turns


class _Function:
    def __init__(self, function: Any) -> None:
        code = function.__code__
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        closure = {name: cell.cell_contents for name, cell in cells}
        self.function, self.locals = function, {*code.co_varnames, *code.co_cellvars}
        self.outside = ChainMap(closure, function.__globals__, vars(builtins))
        self.definitions: dict[str, None] = {}
        self.calls = self.writes = 0
        self.fresh = (f"t{i}" for i in count())
        [tree] = ast.parse(textwrap.dedent(inspect.getsource(function))).body
        assert isinstance(tree, ast.FunctionDef)
        if tree.args.vararg or tree.args.kwarg:
            raise self.refusal(tree.args, "name each parameter")
        names = list(inspect.signature(function).parameters)
        lines = [
            f"template <{', '.join(f'class T_{name}' for name in names) or 'class = void'}>",
            f"__device__ auto {c_name(function)}({', '.join(f'T_{n} {n}_' for n in names)})",
            *self.block(tree.body, _Scope(set(names), [{}])),
        ]
        self.definitions["\n".join(lines)] = None

    @staticmethod
    @cache
    def of(function: Any) -> "_Function":
        return _Function(function)

    def refusal(self, node: ast.AST, why: str = "not possible in a kernel") -> SyntaxError:
        code = self.function.__code__
        place = f"{code.co_filename}:{code.co_firstlineno + getattr(node, 'lineno', 1) - 1}"
        return SyntaxError(f"{place}: {ast.unparse(node).splitlines()[0]}: {why}")

    def block(self, body: list[ast.stmt], outer: _Scope) -> Iterator[str]:
        scope = outer._replace(names=set(outer.names))
        yield "{"
        for node in body:
            yield from (f"    {line}" for line in self.statement(node, scope))
        yield "}"

    def statement(self, node: ast.stmt, scope: _Scope) -> Iterator[str]:
        match node:
            case ast.Expr(ast.Constant()) | ast.Pass() | ast.AnnAssign(value=None):
                pass
            case ast.Expr(value):
                yield f"{self.expression(value, scope)};"
            case ast.Return(None | ast.Constant(None)):
                yield "return;"
            case ast.Return(ast.expr() as value):
                yield f"return {self.expression(value, scope)};"
            case ast.Break() | ast.Continue():
                yield f"{ast.unparse(node)};"
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                yield from self.assignment(target, self.expression(value, scope), scope)
            case ast.Assign(targets, value):
                yield f"auto {(once := next(self.fresh))} = {self.expression(value, scope)};"
                for each in targets:
                    yield from self.assignment(each, once, scope)
            case ast.AugAssign(target, op, value):
                whole = ast.copy_location(ast.BinOp(target, op, value), node)
                yield from self.assignment(target, self.expression(whole, scope), scope)
            case ast.If(test, body, otherwise):
                yield f"if ({self.truth(test, scope)})"
                yield from self.block(body, scope)
                if otherwise:
                    yield "else"
                    yield from self.block(otherwise, scope)
            case ast.While(test, body, []):
                yield f"while ({self.truth(test, scope)})"
                yield from self.block(body, scope)
            case ast.For(target, ast.Call(hint, [span]), body, rest) if (
                self.constant(hint) is unrolled
            ):
                yield from self.statement(
                    ast.copy_location(ast.For(target, span, body, rest), node), scope
                )
            case ast.For(ast.Name() as counter, ast.Call(keywords=[]) as span, body, []) if (
                self.constant(span.func) is range
            ):
                yield from self.loop(counter, span, body, scope)
            case _:
                raise self.refusal(node)

    def assignment(self, target: ast.expr, value: str, scope: _Scope) -> Iterator[str]:
        match target:
            case ast.Name("_"):
                yield f"(void){value};"
            case ast.Name(name) if name in scope.names:
                yield f"assign({name}_, {value});"
            case ast.Name(name):
                scope.names.add(name)
                yield f"auto {name}_ = {value};"
            case ast.Tuple(targets):
                parts = [next(self.fresh) for _ in targets]
                yield f"auto [{', '.join(parts)}] = {value};"
                for each, part in zip(targets, parts, strict=True):
                    yield from self.assignment(each, part, scope)
            case _:
                raise self.refusal(target, "only names can be set")

    def loop(
        self, counter: ast.Name, span: ast.Call, body: list[ast.stmt], outer: _Scope
    ) -> Iterator[str]:
        """As in Python, the range is fixed at the start, whatever the body then sets."""
        limits = [f"integer({limit})" for limit in self.operands(span.args, outer)]
        start, stop, step = ["0", *limits, "1"] if len(limits) == 1 else [*limits, "1"][:3]
        at, end, by = (next(self.fresh) for _ in range(3))
        turns = self.turns(counter.id, span, outer)
        scope = _Scope(set(outer.names), turns or outer.turns)
        if turns:
            yield "#pragma unroll"
        yield f"for (int {at} = {start}, {end} = {stop}, {by} = {step};"
        yield f"     {by} > 0 ? {at} < {end} : {at} > {end}; {at} += {by}) {{"
        yield from self.assignment(counter, at, scope)
        yield from self.block(body, scope)
        yield "}"

    def turns(self, counter: str, span: ast.Call, scope: _Scope) -> list[dict[str, int]]:
        """The turns of a loop that is short and of constant length; none for any other."""
        names = {node.id for node in ast.walk(span) if isinstance(node, ast.Name)}
        calls = sum(isinstance(node, ast.Call) for node in ast.walk(span))
        if calls > 1 or names & (self.locals - set(scope.turns[0])):
            return []
        code = compile(ast.Expression(span), "range", "eval")
        ranges = [(turn, eval(code, {}, self.outside.new_child(turn))) for turn in scope.turns]
        if sum(len(values) for _, values in ranges) > _MOST_UNROLLED:
            return []
        return [turn | {counter: value} for turn, values in ranges for value in values]

    def constant(self, node: ast.expr) -> Any:
        """What a literal, or a name from outside the function, stands for; else None."""
        match node:
            case ast.Constant(value):
                return value
            case ast.UnaryOp(ast.USub(), ast.Constant(int(value))):
                return -value
            case ast.Name(name) if name not in self.locals:
                return self.outside.get(name)
            case ast.Attribute(owner, name) if (whole := self.constant(owner)) is not None:
                return getattr(whole, name, None)
        return None

    def literal(self, value: Any, node: ast.expr) -> str:
        if isinstance(value, tuple) and value:
            parts = [self.literal(part, node) for part in value]
            return record(type(value), parts, self.definitions)
        if (text := _number(value)) is None:
            raise self.refusal(node, "a constant is an int, a float32 or a tuple of those")
        return text

    def operands(self, nodes: Sequence[ast.expr], scope: _Scope) -> list[str]:
        """C++ works these out in any order, which must not matter."""
        texts, calling, writes = [], 0, self.writes
        for node in nodes:
            calls = self.calls
            texts.append(self.expression(node, scope))
            calling += self.calls > calls
        if self.writes > writes and calling > 1:
            raise self.refusal(nodes[0], "a call that stores needs a statement of its own")
        return texts

    def truth(self, node: ast.expr, scope: _Scope) -> str:
        """An expression of which only the truth counts."""
        if isinstance(node, ast.BoolOp):
            link = f" {_SYMBOLS[type(node.op)]} "
            return f"({link.join(self.truth(value, scope) for value in node.values)})"
        return self.expression(node, scope)

    def expression(self, node: ast.expr, scope: _Scope) -> str:
        def spell(value: ast.expr) -> str:
            return self.expression(value, scope)

        if (fixed := self.constant(node)) is not None:
            return self.literal(fixed, node)
        match node:
            case ast.Name(name):
                if name not in scope.names:
                    raise self.refusal(node, "set it first, outside any `if` or loop that ends")
                return f"{name}_"
            case ast.Attribute(owner, name):
                return f"{spell(owner)}.{name}_"
            case ast.Subscript(owner, index) if isinstance(at := self.constant(index), int):
                return f"{spell(owner)}.template get<{at}>()"
            case ast.Subscript(owner, index):
                return "{}[integer({})]".format(*self.operands([owner, index], scope))
            case ast.UnaryOp(ast.Not(), operand):
                return f"(!{self.truth(operand, scope)})"
            case ast.UnaryOp(sign, operand):
                return f"({_SYMBOLS.get(type(sign)) or _CALLS[type(sign)]}({spell(operand)}))"
            case ast.BinOp(left, op, right) if type(op) in _CALLS:
                return f"{_CALLS[type(op)]}({', '.join(self.operands([left, right], scope))})"
            case ast.BinOp(left, op, right) if type(op) in _SYMBOLS:
                return f"({f' {_SYMBOLS[type(op)]} '.join(self.operands([left, right], scope))})"
            case ast.Compare(left, ops, rights) if all(type(op) in _SYMBOLS for op in ops):
                repeated = self.operands([left, *rights, *rights[:-1]], scope)
                pairs = zip(ops, pairwise(repeated), strict=False)
                return f"({' && '.join(f'{a} {_SYMBOLS[type(op)]} {b}' for op, (a, b) in pairs)})"
            case ast.BoolOp(link, values):
                flags = [f"flag({spell(value)})" for value in values]
                return f"({f' {_SYMBOLS[type(link)]} '.join(flags)})"
            case ast.IfExp(test, yes, no):
                return f"({self.truth(test, scope)} ? {spell(yes)} : {spell(no)})"
            case ast.Tuple([_, *_] as values):
                return record(tuple, self.operands(values, scope), self.definitions)
            case ast.Call():
                return self.call(node, scope)
        raise self.refusal(node)

    def call(self, node: ast.Call, scope: _Scope) -> str:
        callee = self.constant(node.func)
        texts = self.operands([*node.args, *(keyword.value for keyword in node.keywords)], scope)
        self.calls += 1
        if function := getattr(callee, "py_func", None):
            translated = self.of(function)
            self.definitions.update(translated.definitions)
            self.writes += translated.writes
            return f"{c_name(function)}({', '.join(self.ordered(function, node, texts))})"
        if isinstance(callee, type) and hasattr(callee, "_fields"):
            return record(callee, self.ordered(callee, node, texts), self.definitions)
        primitive = getattr(callee, "__module__", "").startswith(f"{__package__}.")
        if not (primitive or callee in _BUILTINS):
            raise self.refusal(node, "that is neither a kernel nor a primitive")
        if node.keywords:
            raise self.refusal(node, "a primitive takes no keywords")
        self.writes += callee.__name__.startswith(_WRITERS)
        return f"{callee.__name__}({', '.join(texts)})"

    def ordered(self, callee: Any, node: ast.Call, texts: list[str]) -> list[str]:
        """A call's arguments in the order of the parameters, with defaults filled in."""
        split = len(node.args)
        named = {str(k.arg): text for k, text in zip(node.keywords, texts[split:], strict=True)}
        try:
            bound = inspect.signature(callee).bind(*texts[:split], **named)
        except TypeError as error:
            raise self.refusal(node, str(error)) from None
        bound.apply_defaults()
        return [v if v in texts else self.literal(v, node) for v in bound.arguments.values()]
