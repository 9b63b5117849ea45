"""Binding kernels on the CPU: tiles, named arguments and sums."""

from typing import NamedTuple

import numpy as np
import pytest

from dsr_ros.compute.backend import TILE, kernel, tile_shape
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
