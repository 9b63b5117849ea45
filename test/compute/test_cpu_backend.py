"""Binding kernels on the CPU, replaying them, and keeping their machine code."""

from typing import NamedTuple

import numpy as np
import pytest

from dsr_ros.compute import loader
from dsr_ros.compute.backend import TILE, kernel, tile_shape
from dsr_ros.compute.common import fill
from dsr_ros.compute.cpu import CpuBackend
from dsr_ros.compute.lanes import Plane, load, store


class Line(NamedTuple):
    gain: float
    offset: int


class Mapping(NamedTuple):
    source: Plane
    line: Line


@kernel
def accumulate(y, x, mapping, result):
    value = load(mapping.source, y, x)
    store(result, y, x, load(result, y, x) + value * mapping.line.gain + mapping.line.offset)
    return value


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("shape", [(1, 1), (37, 53), (250, 333)])
def test_sites_run_once_in_the_tiles_that_are_active_at_the_time(shape, threads):
    backend, random = CpuBackend(threads), np.random.default_rng(0)
    source, result = backend.constant(random.random(shape)), backend.plane(shape)
    down, across = tile_shape(shape)
    tiles = backend.plane((down + 3, across + 2), 1)[2:-1, 1:-1]
    total = backend.dense((1, 1), 0, np.float64)
    mapping = Mapping(source, Line(2.0, 3))
    step = backend.bind(accumulate, shape, mapping, result, total=total, tiles=tiles)
    for share in (1, 0.3, 0):
        tiles[...] = random.random(tiles.shape) < share
        result[...] = total[...] = 0
        step()
        active = np.kron(tiles, np.ones((TILE, TILE)))[: shape[0], : shape[1]]
        np.testing.assert_allclose(result, active * (2 * source + 3), rtol=1e-6)
        np.testing.assert_allclose(total, (active * source).sum(), rtol=1e-5)


@pytest.mark.parametrize("scale", [2, 4, 8, 16])
def test_a_coarser_step_runs_under_every_active_tile_and_not_far_from_one(scale):
    backend, shape = CpuBackend(2), (37, 150)
    tiles = np.zeros(tile_shape(shape, scale), "f4")
    tiles[1, 2] = tiles[-1, -1] = 1
    result = backend.plane(shape)
    backend.bind(fill, shape, result, 1.0, tiles=tiles, scale=scale)()
    wanted = np.kron(tiles, np.ones((TILE // scale,) * 2))[: shape[0], : shape[1]] > 0
    assert result[wanted].all()
    assert result.sum() <= 2 * 16 * TILE // scale


def test_a_sum_does_not_depend_on_the_threads():
    values, totals = np.random.default_rng(0).lognormal(0, 9, (400, 50)), set()
    for backend in map(CpuBackend, (1, 2, 5)):
        total, result = backend.dense((1, 1), 0, np.float64), backend.plane(values.shape)
        mapping = Mapping(backend.constant(values), Line(1.0, 0))
        summing = backend.bind(accumulate, values.shape, mapping, result, total=total)
        step = backend.capture([backend.zero(total), summing])
        for _ in range(5):
            step()
            totals.add(total.item())
    assert len(totals) == 1


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_captured_steps_nest_and_run_in_order(threads):
    backend, seen = CpuBackend(threads), []
    a, b = (backend.plane((200, 20)) for _ in range(2))
    # Each thread reads rows that another has just written.
    there = backend.bind(accumulate, a.shape, Mapping(a[::-1], Line(0.0, 1)), b)
    back = backend.bind(accumulate, a.shape, Mapping(b[::-1], Line(1.0, 0)), a)
    inner = backend.capture([there, back] * 50 + [lambda: seen.append(np.unique(a).tolist())])
    step = backend.capture([backend.zero(a), backend.zero(b), inner, inner])
    for _ in range(5):
        step()
    assert seen == [[sum(range(51))], [sum(range(101))]] * 5


@pytest.mark.parametrize("shape", [(5,), (20, 3), (4, 1, 1)])
def test_zero_clears_an_array_and_nothing_else(shape):
    backend = CpuBackend()
    for array in (backend.dense(shape, 1, np.float64), backend.plane((21, shape[0]), 1)):
        backend.zero(array)()
        assert not array.any()
        assert array.base.sum() == array.base.size - array.size


def test_a_kernel_that_does_not_compile_is_named():
    @kernel
    def faulty(y, x, line):
        return line.slope

    with pytest.raises(SyntaxError, match=r"(?s)kernel faulty does not compile.*slope"):
        CpuBackend().bind(faulty, (1, 1), Line(1.0, 0))


def test_the_cache_tells_constants_apart_and_survives_damage(tmp_path, monkeypatch):
    def filled(value):
        @kernel
        def constant(y, x, plane):
            store(plane, y, x, value)

        plane = backend.plane((1, 1))
        backend.bind(constant, plane.shape, plane)()
        return plane.item()

    backend = CpuBackend()
    monkeypatch.setattr(loader, "_folder", lambda: tmp_path)
    assert [filled(1), filled(2), filled(1)] == [1, 2, 1]
    whole, damaged = tmp_path.iterdir()
    damaged.write_bytes(damaged.read_bytes()[:-1])
    assert loader._read(whole.name)
    assert not loader._read(damaged.name)
