"""What kernels are made of, as LLVM vector code. `lanes.cuh` says the same in CUDA."""

from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils

from dsr_ros.compute.primitives import Memory, primitive, untyped_intrinsic
from dsr_ros.compute.simd import (
    FEATURES,
    FLAGS,
    FLOATS,
    INT,
    INTS,
    LANES,
    LONG,
    MASK,
    VEC,
    broadcast,
    call,
    shuffle,
)

Vec: TypeAlias = Any  # a float for each pixel of a site
Mask: TypeAlias = Any  # a flag for each pixel of a site
Plane: TypeAlias = Any  # a 2-D array from `Backend.plane`

_RAMP = list(range(LANES))
_PERMUTE = {8: "llvm.x86.avx2.permps", 16: "llvm.x86.avx512.permvar.sf.512"}
_AVX512 = "llvm.x86.avx512.mask.{}.ps.512"


def _lanewise(b: Any, kind: Any, make: Callable[[Any], Any]) -> Any:
    vector = ir.Constant(ir.VectorType(kind, LANES), ir.Undefined)
    for lane in map(INT, _RAMP):
        vector = b.insert_element(vector, make(lane), lane)
    return vector


def _gathered(b: Any, plane: Memory, y: Any, x: Any, kind: Any) -> Any:
    """A vector of one value of some type from each pixel's place."""
    offsets = plane.offsets(y, x)

    def element(lane: Any) -> Any:
        return b.load(plane.element(b.extract_element(offsets, lane), kind), align=1)

    return _lanewise(b, kind, element)


def _select(b: Any, relation: str, p: Any, q: Any) -> Any:
    return b.select(b.fcmp_ordered(relation, p, q), p, q)


def _all(number: float) -> Any:
    return FLOATS([float(number)] * LANES)


def _power_of_two(b: Any, whole: Any) -> Any:
    biased = b.fadd(whole, _all(2**23 + 127))
    return b.bitcast(b.shl(b.bitcast(biased, INTS), INTS([23] * LANES)), FLOATS)


def _bits(b: Any, mask: Any) -> Any:
    return b.bitcast(mask, ir.IntType(LANES))


@untyped_intrinsic
def unrolled(_: Any, turns: Any) -> Any:
    """For a `range` of constant length: a loop over it gets a copy of its body for each turn."""

    def lower(context: Any, b: Any, signature: Any, args: Any) -> Any:
        b.block.enters_unrolled_loop = True  # for `compiler`, once the loop has been written
        return args[0]

    return turns(turns), lower


@primitive(VEC)
def splat(b: Any, value: Vec) -> Vec:
    return value


@primitive(VEC)
def columns(b: Any, x: int) -> Vec:
    """Each pixel's column."""
    return b.sitofp(b.add(broadcast(b, b.trunc(x, INT)), INTS(_RAMP)), FLOATS)


@primitive(types.int64)
def cell_of(b: Any, place: int, scale: int) -> Any:
    """`place // scale` for a row or column in the image, by one multiplication."""
    divisor = call(b, "llvm.umax.i64", LONG, scale, LONG(1))  # so LLVM may divide before any loop
    product = b.lshr(b.mul(place, b.add(b.udiv(LONG(2**32), divisor), LONG(1))), LONG(32))
    constant = call(b, "llvm.is.constant.i64", FLAGS.element, scale)
    return b.select(constant, b.udiv(place, divisor), product)


@primitive(VEC)
def where(b: Any, mask: Mask, yes: Vec, no: Vec) -> Vec:
    return b.select(mask, yes, no)


@primitive(VEC)
def minimum(b: Any, p: Vec, q: Vec) -> Vec:
    """The smaller; `q` if either is NaN."""
    return _select(b, "<", p, q)


@primitive(VEC)
def maximum(b: Any, p: Vec, q: Vec) -> Vec:
    """The larger; `q` if either is NaN."""
    return _select(b, ">", p, q)


@primitive(MASK)
def known(b: Any, value: Vec) -> Mask:
    """Where the value is not NaN."""
    return b.fcmp_ordered("ord", value, value)


@primitive(types.boolean)
def anywhere(b: Any, mask: Mask) -> Any:
    bits = _bits(b, mask)
    return b.icmp_unsigned("!=", bits, bits.type(0))


@primitive(VEC)
def floor(b: Any, value: Vec) -> Vec:
    return call(b, f"llvm.floor.v{LANES}f32", FLOATS, value)


@primitive(VEC)
def sqrt(b: Any, value: Vec) -> Vec:
    return call(b, f"llvm.sqrt.v{LANES}f32", FLOATS, value)


@primitive(VEC)
def power_of_two(b: Any, whole: Vec) -> Vec:
    """2 ** whole, for whole numbers from -126 to 127."""
    return _power_of_two(b, whole)


@primitive(VEC)
def weight(b: Any, power: Vec) -> Vec:
    """2 ** power to four digits; 0 for NaN, and for powers too low to matter."""
    every = ir.IntType(LANES)(-1)
    counts = b.fcmp_ordered(">", power, _all(-40))
    whole = call(b, f"llvm.floor.v{LANES}f32", FLOATS, power)
    part = b.fsub(power, whole)
    if "+avx512dq" in FEATURES:
        part = call(b, _AVX512.format("reduce"), FLOATS, power, INT(9), power, every, INT(4))
    value = _all(0.077067)
    for term in (0.227645, 0.695117, 1):
        value = call(b, f"llvm.fmuladd.v{LANES}f32", FLOATS, value, part, _all(term))
    if "+avx512dq" in FEATURES:
        value = call(b, _AVX512.format("scalef"), FLOATS, value, power, power, every, INT(4))
    else:
        value = b.fmul(value, _power_of_two(b, whole))
    return b.select(counts, value, FLOATS(None))


@primitive(VEC)
def exponent(b: Any, value: Vec) -> Vec:
    """floor(log2(value)), for a positive value."""
    biased = b.lshr(b.bitcast(value, INTS), INTS([23] * LANES))
    return b.sitofp(b.sub(biased, INTS([127] * LANES)), FLOATS)


@primitive(VEC)
def load(b: Any, plane: Memory, y: int, x: int) -> Vec:
    return plane.to_float(plane.load(y, x))


@primitive(VEC)
def load_one(b: Any, plane: Memory, y: int, x: int) -> Vec:
    """One element, for every pixel."""
    value = b.load(plane.address(y, x))
    return broadcast(b, b.fptrunc(value, FLOATS.element))


@primitive(VEC)
def load_channel(b: Any, plane: Memory, y: int, x: int) -> Vec:
    """Every third element from `x` on: a channel of an interleaved image."""
    return plane.to_float(shuffle(b, plane.load(y, x, 3 * LANES), [3 * i for i in _RAMP]))


@primitive(VEC)
def load_cells(b: Any, plane: Memory, y: int, x: int, offset: Vec) -> Vec:
    """Elements at `x + offset`, where no pixel's offset is above its place in the site."""
    row, index = plane.load(y, x), b.fptosi(offset, INTS)
    if "+avx2" in FEATURES:  # LLVM does not find this instruction by itself
        return call(b, _PERMUTE[LANES], FLOATS, row, index)
    return _lanewise(b, plane.item, lambda i: b.extract_element(row, b.extract_element(index, i)))


@primitive(VEC)
def load_sums(b: Any, plane: Memory, y: int, x: int, count: int) -> Vec:
    """Sums of `count` elements each, end to end from `x` on. Fastest for 2, 4 and 8."""

    def halved(values: Any) -> Any:
        half = ir.VectorType(INT, values.type.count // 2)
        picks = (half(list(range(first, values.type.count, 2))) for first in range(2))
        values = b.fadd(*(b.shuffle_vector(values, values, pick) for pick in picks))
        return values if values.type == FLOATS else halved(values)

    total = cgutils.alloca_once_value(b, FLOATS(None))
    other, done = b.append_basic_block(), b.append_basic_block()
    switch = b.switch(count, other)
    for size in (2, 4, 8):
        switch.add_case(size, case := b.append_basic_block())
        b.position_at_end(case)
        b.store(halved(plane.load(y, x, size * LANES)), total)
        b.branch(done)
    b.position_at_end(other)
    with cgutils.for_range(b, count) as loop:

        def element(lane: Any) -> Any:
            column = b.add(b.add(x, loop.index), b.mul(b.zext(lane, LONG), count))
            return b.load(plane.address(y, column))

        b.store(b.fadd(b.load(total), _lanewise(b, plane.item, element)), total)
    b.branch(done)
    b.position_at_end(done)
    return b.load(total)


@primitive(VEC)
def gather(b: Any, plane: Memory, y: Vec, x: Vec) -> Vec:
    """Elements anywhere in the plane or its margin."""
    return plane.to_float(_gathered(b, plane, y, x, plane.item))


@primitive(types.UniTuple(VEC, 2))
def gather_pair(b: Any, plane: Memory, y: Vec, x: Vec) -> tuple[Vec, Vec]:
    """`gather` at `x` and at `x + 1` of a float32 plane, for the price of one."""
    both = b.bitcast(_gathered(b, plane, y, x, LONG), ir.VectorType(FLOATS.element, 2 * LANES))
    return cgutils.pack_array(b, [shuffle(b, both, [2 * i + n for i in _RAMP]) for n in range(2)])


@primitive(types.UniTuple(VEC, 6))
def gather_bytes(b: Any, plane: Memory, y: Vec, x: Vec) -> tuple[Vec, ...]:
    """The six bytes from `x` on: two pixels of an RGB image."""
    both = b.bitcast(_gathered(b, plane, y, x, LONG), ir.VectorType(INT, 2 * LANES))
    words = [shuffle(b, both, [2 * i + n for i in _RAMP]) for n in range(2)]
    shifted = (b.lshr(words[n // 4], INTS([n % 4 * 8] * LANES)) for n in range(6))
    return cgutils.pack_array(
        b, [b.sitofp(b.and_(n, INTS([255] * LANES)), FLOATS) for n in shifted]
    )


@primitive(types.none)
def store(b: Any, plane: Memory, y: int, x: int, value: Vec) -> None:
    """Write the pixels that lie in the plane. An integer plane gets them rounded, or else 0."""
    if isinstance(plane.item, ir.IntType):
        value = b.fadd(value, FLOATS([0.5] * LANES))
        fits = b.fcmp_ordered("<", value, FLOATS([2.0**plane.item.width] * LANES))
        value = b.fptosi(b.select(fits, value, FLOATS(None)), INTS)
        value = b.trunc(value, ir.VectorType(plane.item, LANES))
    plane.require(b.and_(b.icmp_unsigned("<", y, plane.height), b.icmp_signed(">=", x, LONG(0))))
    room = b.sub(plane.width, x)
    with b.if_else(b.icmp_signed(">=", room, LONG(LANES)), likely=True) as (whole, part):
        with whole:
            b.store(value, plane.address(y, x, LANES), align=1)
        with part, cgutils.for_range(b, room) as loop:
            b.store(b.extract_element(value, loop.index), plane.address(y, b.add(x, loop.index)))


@primitive(types.none)
def scatter_min(b: Any, plane: Memory, y: Vec, x: Vec, value: Vec, mask: Mask) -> None:
    """Atomically lower elements to positive values, whose bits sort as they do. NaN is highest."""
    index = cgutils.alloca_once_value(b, plane.offsets(y, x))
    bits = cgutils.alloca_once_value(b, b.bitcast(value, INTS))
    left = cgutils.alloca_once_value(b, b.zext(_bits(b, mask), INT))
    test, body, done = (b.append_basic_block() for _ in range(3))
    b.branch(test)
    b.position_at_end(test)
    lanes = b.load(left)
    b.cbranch(b.icmp_unsigned("!=", lanes, INT(0)), body, done)
    b.position_at_end(body)
    lane = b.cttz(lanes, FLAGS.element(1))
    b.store(b.and_(lanes, b.sub(lanes, INT(1))), left)
    place, key = (b.load(b.gep(b.bitcast(v, INT.as_pointer()), [lane])) for v in (index, bits))
    b.atomic_rmw("umin", plane.element(place, INT), key, "monotonic")
    b.branch(test)
    b.position_at_end(done)
