"""Machine code for a kernel: from the disk cache, or else compiled and then kept there."""

import hashlib
import inspect
import sys
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from numbers import Number
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from llvmlite import binding as llvm
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock

from dsr_ros.compute import channels, compiler, cpu_lanes, lanes, primitives, simd, words
from dsr_ros.errors import DsrError
from dsr_ros.files import replacing

_CHECKSUM = hashlib.sha256().digest_size  # bytes at the start of each file
MAY_COMPILE = ContextVar("may_compile", default=True)


class NotCachedError(Exception):
    """A kernel is not on the disk, and `MAY_COMPILE` is off."""


@cache
@global_compiler_lock
def entry_address(function: Any, kinds: tuple) -> int:
    """Where the `simd.ENTRY` to a kernel is, for these types of arguments."""
    symbol = f"kernel_{_digest(_fingerprint(function), _spelling(kinds), _foundations())}"
    engine = _engine()
    if not engine.get_function_address(symbol):
        if not (code := _read(symbol)):
            if not MAY_COMPILE.get():
                raise NotCachedError
            code = compiler.object_code(function, kinds, symbol)
            _write(symbol, code)
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
    return engine.get_function_address(symbol)


@cache
def _engine() -> llvm.ExecutionEngine:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), compiler.target_machine())


@cache
def _folder() -> Path:
    """Numba's choice of a folder. It raises RuntimeError if it can write to none."""
    return Path(FunctionCache(_digest).cache_path)


def _read(symbol: str) -> bytes | None:
    try:
        content = (_folder() / symbol).read_bytes()
    except (OSError, RuntimeError):
        return None
    code = content[_CHECKSUM:]
    return code if hashlib.sha256(code).digest() == content[:_CHECKSUM] else None


def _write(symbol: str, code: bytes) -> None:
    with suppress(DsrError, OSError, RuntimeError), replacing(_folder() / symbol) as draft:
        draft.write_bytes(hashlib.sha256(code).digest() + code)


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


@cache
def _foundations() -> str:
    """A digest of what all machine code depends on."""
    sources = map(
        inspect.getsource, (channels, compiler, cpu_lanes, lanes, primitives, simd, words)
    )
    machine = simd.TRIPLE, simd.CPU, simd.FEATURES, primitives.CHECK_BOUNDS
    return _digest(*sources, *machine, numba.__version__, sys.version)


@cache
def _fingerprint(function: Any) -> str:
    """A digest of a kernel's code, with the constants and the kernels that it names."""
    source = function.py_func
    code, enclosed = source.__code__, [cell.cell_contents for cell in source.__closure__ or ()]
    named = [source.__globals__.get(name) for name in code.co_names]
    modules = [vars(value) for value in named if isinstance(value, ModuleType)]
    named += [module.get(name) for module in modules for name in code.co_names]
    used = map(_spelling, (*named, *enclosed, source.__defaults__))
    return _digest(code.co_code, code.co_consts, code.co_names, *used)


def _spelling(value: Any) -> Any:
    """What of a value, or of a Numba type, decides the code that uses it."""
    if hasattr(value, "py_func"):
        return _fingerprint(value)
    if isinstance(value, numba.types.Type) and hasattr(value, "types"):
        return getattr(value, "fields", ()), _spelling(value.types)
    members = list(map(_spelling, value)) if isinstance(value, tuple) else None
    if hasattr(value, "_fields"):  # a named tuple or its class
        return value._fields, value._field_defaults, members
    return str(value) if isinstance(value, Number | numba.types.Type) else members
