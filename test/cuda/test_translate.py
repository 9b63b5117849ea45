"""A kernel means on a GPU what it means in Python, or else it is refused."""

import random
import textwrap
from typing import NamedTuple

import host_cupy
import numpy as np
import pytest

from dsr_ros.compute.backend import TILE, kernel
from dsr_ros.compute.cpu import CpuBackend
from dsr_ros.compute.lanes import Plane, load, store
from dsr_ros.compute.translate import translate

MODULE = """
import math
from math import floor
from typing import NamedTuple
import numpy as np
from dsr_ros.compute.lanes import load, store, maximum as larger

TABLE, LOW, THIRD, shadowed = (2, -3, 5), -2, np.float64(1 / 3), 7

class Pair(NamedTuple):
    first: int
    second: int = 4

@kernel
def less(p, q=3):
    return p - q

@kernel
def bump(plane, y, x):
    store(plane, y, x, load(plane, y, x) + 1)
    return 1

@kernel
def value(a, b, plane, y, x):
{}

@kernel
def site(y, x, plane):
    store(plane, y, x, value(y - 6, x - 6, plane, y, x))
"""
SIDE = 13

EXACT = [
    "return a / 4 + 1 / 2",
    "c = 1.0 * a; c /= 4; return c",
    "return a // 4 + 10 * (a // -3)",
    "return a % 4 + 10 * (a % -3)",
    "a //= 4; b %= 5; return a * b",
    "return ~a + (a & b) + (a | 3) + (a ^ b) + (a >> 1) + (1 << 3)",
    "return ~(a & 1) + ~(b | 1)",
    "return -LOW - -a + abs(b) // 2 + THIRD + math.pi",
    "return min(a, b) * max(a, b, 2) + int(a / 2) + float(b) + bool(a)",
    "return -2 < a <= b != 3",
    "return 1 if a and b or not a + b else 2",
    "return less(q=a, p=b) + 10 * less(a)",
    "a, b = b, a + b; return a * 20 + b",
    "(p, q), _, _, r, s = (a, b), 0.5, 1, 2, a * b; return p - q + r * s",
    "a = c = a + 1; return a * c",
    "p = q = bump(plane, y, x); return load(plane, y, x) + p + q",
    "return TABLE[a % 3] + TABLE[-1] * TABLE[b % 3 - 3]",
    "pair = Pair(a); p, q = Pair(second=a, first=b); return pair.first * pair[1] + p - 9 * q",
    "c = 0\nfor i in range(a, b, 2): c = 2 * c + i\nfor i in range(a, b, -3): c -= i\nreturn c",
    "c = 0\nfor i in range(a):\n    a -= 1\n    i += 2\n    c += i\nreturn c",
    "for a in range(b): pass\nreturn a",
    "while True:\n    a += 1\n    if a % 3: continue\n    if a > b: break\nreturn a",
]
UNTRANSLATABLE = [
    "return a ** 2",
    "return floor(a)",
    "return round(a / 2)",
    "return a in TABLE",
    "return larger(p=a, q=b)",
    "return less(a, r=1)",
    "return less(*TABLE[:2])",
    "return 1e300",
    "return bump(plane, y, x) + load(plane, y, x)",
    "return 0 < bump(plane, y, x) < 2",
    "plane[y, x] = 1",
    "if a: shadowed = 1\nelse: shadowed = 2\nreturn shadowed",
    "for i in range(3): pass\nreturn i",
    "for i in range(3): pass\nelse: a = 1\nreturn a",
    "while a < 0: a += 1\nelse: a = 1\nreturn a",
    "for i in TABLE: a += i\nreturn a",
]
ILL_TYPED = [
    "total = 0\nfor i in range(3): total += 0.5\nreturn total",
    "a /= 2; return a",
    "c = a > 0; c += 2; return c",
    "c = 0; c, d = 0.5, 1; return c",
    "return (a + 0.5) // 2",
    "return (a + 0.5) % 2",
    "return a or b",
    "c = 5_000_000_000; a += c; return a",
    "if a: return 1\nreturn 0.5",
]


def module(folder, body, kernel=kernel):
    """`MODULE` around a body. With a `kernel` that does nothing, it is plain Python."""
    path = folder / "sample.py"
    path.write_text(MODULE.format(textwrap.indent(body, "    ")))
    names = {"kernel": kernel, "__name__": "sample"}
    exec(compile(path.read_text(), path, "exec"), names)
    return names


def in_python(folder, body):
    names, plane = module(folder, body, lambda function: function), np.zeros((SIDE, SIDE))
    names["load"] = lambda plane, y, x: plane[y, x]
    names["store"] = lambda plane, y, x, value: plane.__setitem__((y, x), value)
    for y, x in np.ndindex(plane.shape):
        names["site"](y, x, plane)
    return plane


def on_gpu(cuda, folder, body):
    backend = cuda.CudaBackend()
    with backend.active():
        plane = backend.plane((SIDE, SIDE))
        backend.bind(module(folder, body)["site"], plane.shape, plane)()
    return plane.host


@pytest.mark.parametrize("body", EXACT)
def test_means_what_python_means(cuda, tmp_path, body):
    before = set(host_cupy.sources)
    np.testing.assert_allclose(on_gpu(cuda, tmp_path, body), in_python(tmp_path, body), atol=1e-5)
    [source] = host_cupy.sources - before
    host_cupy.sources.remove(source)
    assert host_cupy.cubin(source, cuda.OPTIONS, "sm_90")


def test_random_integer_arithmetic(cuda, tmp_path):
    choose = random.Random(0).choice
    forms = ["({} + {})", "({} - {})", "({} * {} % 50)", "({} // ({} | 1))", "({} % ({} | 1))"]
    forms += ["({} & {})", "({} ^ ~{})", "min({}, -{})", "int({} < {})", "({} if {} else a)"]

    def term(depth):
        leaves = ["a", "b", "LOW", "3", "-7"]
        return choose(forms).format(term(depth - 1), term(depth - 1)) if depth else choose(leaves)

    lines = [f"c = (31 * c + {term(3)}) % 10007" for _ in range(100)]
    body = "\n".join(["c = 0", *lines, "return c"])
    np.testing.assert_array_equal(on_gpu(cuda, tmp_path, body), in_python(tmp_path, body))


@pytest.mark.parametrize("body", UNTRANSLATABLE)
def test_refusals_name_the_line(tmp_path, body):
    with pytest.raises(SyntaxError, match=r"sample\.py:2[567]: "):
        translate(module(tmp_path, body)["site"].py_func)


@pytest.mark.parametrize("body", ILL_TYPED)
def test_what_depends_on_types_does_not_compile(cuda, tmp_path, body):
    before = set(host_cupy.sources)
    with pytest.raises(host_cupy.CompileException):
        on_gpu(cuda, tmp_path, body)
    [source] = host_cupy.sources - before
    host_cupy.sources.remove(source)
    with pytest.raises(host_cupy.CompileException):
        host_cupy.cubin(source, cuda.OPTIONS, "sm_90")


def test_only_short_loops_of_constant_length_are_unrolled(tmp_path):
    def unrolled(*spans):
        loops = [f"{' ' * i}for i{i} in range({span}):" for i, span in enumerate(spans)]
        body = "\n".join([*loops, "    a += 1", "return a"])
        (folder := tmp_path / str(len(list(tmp_path.iterdir())))).mkdir()
        return translate(module(folder, body)["value"].py_func).count("#pragma unroll")

    assert unrolled("4", "LOW if i0 else 1, 4") == 2
    assert unrolled("7", "7", "7") == 2
    assert unrolled("b", "i0") == unrolled("1000") == 0


class Scaling(NamedTuple):
    gain: float
    shift: int


class Source(NamedTuple):
    plane: Plane
    scaling: Scaling


@kernel
def scaled(y, x, source, result):
    value = load(source.plane, y, x + source.scaling.shift) * source.scaling.gain
    store(result, y, x, value)
    return value


def test_named_tuples_tiles_and_sums_match_the_cpu(cuda):
    rng, shape = np.random.default_rng(0), (2 * TILE + 5, 3 * TILE)
    values, wanted = rng.uniform(size=shape), rng.choice([-1, 0, np.nan, 0.5, 1], (3, 3))
    results = []
    for backend in (cuda.CudaBackend(), CpuBackend()):
        with backend.active():
            source, result = Source(backend.constant(values), Scaling(3.0, 1)), backend.plane(shape)
            total, tiles = backend.dense((1, 1), 0, np.float64), backend.plane(wanted.shape)
            step = backend.bind(scaled, shape, source, result, total=total, tiles=tiles)
            tiles[...] = backend.constant(wanted)
            step()
        results.append([getattr(array, "host", array) for array in (result, total)])
    (gpu, gpu_total), (cpu, cpu_total) = results
    assert 0 < np.count_nonzero(gpu) < gpu.size / 2
    np.testing.assert_array_equal(gpu, cpu)
    np.testing.assert_allclose([gpu_total, cpu_total], cpu.sum(), rtol=1e-5)
