"""Primitives for the CPU alone: for its convolutions and its scheduler."""

import time
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from dsr_ros.compute.lanes import Vec
from dsr_ros.compute.primitives import Memory, plane_value, primitive, untyped_intrinsic
from dsr_ros.compute.simd import ENTRY, FLOATS, INT, LANES, LONG, VEC, call


@untyped_intrinsic(prefer_literal=True)
def on_stack(_: Any, size: Any) -> Any:
    """A plane of one row on the stack, or in registers if all its indices are constants."""
    kind = types.Array(types.float32, 2, "A")

    def lower(context: Any, b: Any, signature: Any, args: Any) -> Any:
        with b.goto_entry_block():
            data = b.alloca(ir.ArrayType(FLOATS.element, size.literal_value))
        data.align = 64
        length = LONG(size.literal_value)
        extent = data, b.gep(data, [INT(1)])
        return plane_value(context, b, kind, data, (LONG(1), length), LONG(0), extent)

    return kind(size), lower


@primitive(types.none)
def prefetch(b: Any, plane: Memory, y: int, x: int) -> None:
    """Start to bring an element into the second-level cache. It need not exist."""
    offset = b.add(b.mul(y, plane.stride), b.mul(x, LONG(plane.size)))
    address = b.gep(b.bitcast(plane.data, cgutils.voidptr_t), [offset])
    call(b, "llvm.prefetch.p0", ir.VoidType(), address, INT(0), INT(2), INT(1))


@primitive(types.none)
def put(b: Any, plane: Memory, y: int, x: int, value: Vec) -> None:
    """`store`, where there is certain to be room."""
    b.store(value, plane.address(y, x, LANES), align=1)


@primitive(VEC)
def in_register(b: Any, value: Vec) -> Vec:
    """The same value. LLVM would otherwise load it again for each use, which is slower."""
    return call(b, f"llvm.arithmetic.fence.v{LANES}f32", FLOATS, value)


@primitive(VEC)
def or_zero(b: Any, value: Vec) -> Vec:
    """What a kernel returned, or zeros if that was nothing."""
    return value if value.type == FLOATS else FLOATS([-0.0] * LANES)


@primitive(types.float64)
def lane_sum(b: Any, value: Vec) -> Any:
    double = ir.DoubleType()
    wide = b.fpext(value, ir.VectorType(double, LANES))
    return call(b, f"llvm.vector.reduce.fadd.v{LANES}f64", double, double(0), wide)


@primitive(types.int64)
def peek(b: Any, counters: Memory, y: int, x: int) -> Any:
    """A counter that other threads change."""
    return b.load_atomic(counters.address(y, x), "seq_cst", 8)


@primitive(types.int64)
def fetch_add(b: Any, counters: Memory, y: int, x: int, amount: int) -> Any:
    """Atomically add to a counter, and return what it held."""
    return b.atomic_rmw("add", counters.address(y, x), amount, "seq_cst")


@primitive(types.int64)
def invoke(b: Any, entry: int, words: int, job: int, jobs: int) -> Any:
    return b.call(b.inttoptr(entry, ENTRY.as_pointer()), [words, job, jobs])


@primitive(types.int64)
def nanoseconds(b: Any) -> Any:
    timespec = cgutils.alloca_once(b, LONG, 2)
    call(b, "clock_gettime", INT, INT(time.CLOCK_MONOTONIC), timespec)
    return b.add(b.mul(b.load(timespec), LONG(10**9)), b.load(b.gep(timespec, [LONG(1)])))


# POSIX threads' mutexes and conditions, each in a row of an int64 plane.


@primitive(types.int32)
def lock(b: Any, plane: Memory, mutex: int) -> Any:
    return call(b, "pthread_mutex_lock", INT, plane.address(mutex, LONG(0)))


@primitive(types.int32)
def unlock(b: Any, plane: Memory, mutex: int) -> Any:
    return call(b, "pthread_mutex_unlock", INT, plane.address(mutex, LONG(0)))


@primitive(types.int32)
def sleep_on(b: Any, plane: Memory, condition: int, mutex: int) -> Any:
    both = (plane.address(row, LONG(0)) for row in (condition, mutex))
    return call(b, "pthread_cond_wait", INT, *both)


@primitive(types.int32)
def wake_all(b: Any, plane: Memory, condition: int) -> Any:
    return call(b, "pthread_cond_broadcast", INT, plane.address(condition, LONG(0)))
