"""From kernels to machine code. Numba types each function and writes it as LLVM code.

Numba would also optimise and assemble every function on its own, and keep all of that in memory.
Here LLVM sees only whole programs, in which the kernels that call each other are inlined.
"""

import inspect
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import numba
from llvmlite import binding as llvm
from llvmlite import ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Flags, compile_extra
from numba.core.errors import NumbaError
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from dsr_ros.compute.primitives import CHECK_BOUNDS
from dsr_ros.compute.simd import CPU, ENTRY, FEATURES, LONG, TRIPLE
from dsr_ros.compute.words import Reader


class _Library(JITCodeLibrary):
    """Only collects the text of a function's module, and of those that it needs."""

    def __init__(self) -> None:
        super().__init__(cpu_target.target_context.codegen(), "kernel")
        self.texts: dict[str, None] = {}  # an ordered set

    def add_ir_module(self, module: ir.Module) -> None:
        for function in module.functions:
            _ask_to_unroll(function)
        self.texts[str(module)] = None

    def add_linking_library(self, library: Any) -> None:
        ours = isinstance(library, _Library)
        self.texts |= library.texts if ours else {library.get_llvm_str(): None}


def _ask_to_unroll(function: ir.Function) -> None:
    """Put LLVM's pragma on the branches that repeat a loop over `lanes.unrolled`."""
    module = function.module
    for entry in (block for block in function.blocks if hasattr(block, "enters_unrolled_loop")):
        while "." in (head := entry.terminator.operands[-1]).name:  # a part of the same Numba block
            entry = head
        pragma = module.add_metadata(["llvm.loop.unroll.full"])
        loop = ir.MDValue(module, [], str(len(module.metadata)))
        loop.operands = loop, pragma
        for block in function.blocks:
            if block is not entry and head in block.terminator.operands:
                block.terminator.set_metadata("llvm.loop", loop)


def callable_from_kernels(function: Callable) -> Any:
    """What stands for a function in other kernels. Its `py_func` is the function."""
    own = inspect.signature(function)

    @wraps(function)
    def typer(_: Any, *kinds: Any, **named: Any) -> Any:
        given = own.bind(*kinds, **named).arguments
        kinds = tuple(given.get(n) or numba.typeof(p.default) for n, p in own.parameters.items())
        description, library = _lower(function, kinds)

        def call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            context.add_linking_libs([library])
            return context.call_internal(builder, description, signature, args)

        return description.restype(*kinds), call

    context = inspect.Parameter("context_", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    typer.__signature__ = inspect.Signature([context, *own.parameters.values()])  # type: ignore[attr-defined]
    result: Any = intrinsic(typer)
    result.py_func = function
    return result


@cache
def _lower(function: Callable, kinds: tuple) -> tuple[Any, _Library]:
    flags: Any = Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.forceinline = True
    flags.error_model, flags.boundscheck = "numpy", CHECK_BOUNDS
    library = _Library()
    contexts = cpu_target.typing_context, cpu_target.target_context
    try:
        result = compile_extra(*contexts, function, kinds, None, flags, {}, library)
    except NumbaError as error:  # which the callers' typing would bury in errors of their own
        raise SyntaxError(f"the kernel {function.__name__} does not compile: {error}") from None
    return result.fndesc, library


def target_machine() -> llvm.TargetMachine:
    reloc = "static" if TRIPLE.startswith("x86") else "default"  # as LLVM's JIT needs it
    target = llvm.Target.from_triple(TRIPLE)
    return target.create_target_machine(CPU, ",".join(FEATURES), 3, reloc, jit=True)


def object_code(function: Any, kinds: tuple, symbol: str) -> bytes:
    """An object file whose `symbol` is an `ENTRY` to a kernel of `(job, jobs, *kinds)`."""
    description, library = _lower(function.py_func, (numba.int64, numba.int64, *kinds))
    context = llvm.create_context()  # the global one would keep every type and constant
    program = llvm.parse_assembly(str(_entry(description, symbol)), context)
    for text in library.texts:
        program.link_in(llvm.parse_assembly(text, context))
    for value in (*program.functions, *program.global_variables):
        if not value.is_declaration and value.name != symbol:
            value.linkage = "internal"
    program.verify()
    machine = target_machine()
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(3))
    passes.getModulePassManager().run(program, passes)
    return machine.emit_object(program)


def _entry(description: Any, symbol: str) -> ir.Module:
    context = cpu_target.target_context
    module = _Library().create_ir_module(symbol)
    entry = ir.Function(module, ENTRY, symbol)
    builder = ir.IRBuilder(entry.append_basic_block())
    address, job, jobs = entry.args
    reader = Reader(context, builder, address)
    args = [job, jobs, *map(reader.read, description.argtypes[2:])]
    signature = description.restype(*description.argtypes)
    status, _ = context.call_internal_no_propagate(builder, description, signature, args)
    builder.ret(builder.zext(status.is_error, LONG))
    return module
