"""The primitives, held to NumPy. Widths that are no multiple of a vector's show overhang."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsr_ros.compute import common, lanes
from dsr_ros.compute.backend import kernel
from dsr_ros.compute.channels import load_halved, store_channels
from dsr_ros.compute.cpu import CpuBackend
from dsr_ros.compute.lanes import load, store
from dsr_ros.compute.memory import flat
from dsr_ros.limits import MAX_SIDE

BACKEND = CpuBackend(2)
FRAMES = given(st.tuples(st.integers(1, 20), st.integers(1, 70)), st.integers(0, 99))


def run(function, shape, *args, layers=1):
    """What a kernel stores, in layers one under the other. It must leave the margin alone."""
    result = BACKEND.plane((layers * shape[0], shape[1]), -7)
    planes = [BACKEND.constant(arg) if np.ndim(arg) and arg.dtype != "u1" else arg for arg in args]
    BACKEND.bind(function, shape, *planes, shape[0], result)()
    stored = result.reshape(layers, *shape).copy()
    result[...] = -7
    assert (result.base == -7).all()
    return stored


@kernel
def arithmetic(y, x, first, second, rows, result):
    p, q = load(first, y, x), load(second, y, x)
    store(result, y, x, lanes.minimum(p, q))
    store(result, y + rows, x, lanes.maximum(p, q))
    store(result, y + 2 * rows, x, lanes.where(lanes.known(p) & ~(q > 0), lanes.floor(p), 1))
    store(result, y + 3 * rows, x, lanes.sqrt(abs(p)) / q - lanes.columns(x))
    store(result, y + 4 * rows, x, common.exp(p))
    store(result, y + 5 * rows, x, lanes.where(lanes.known(p), common.log(abs(p)), p))
    store(result, y + 6 * rows, x, lanes.weight(-9 * abs(p)))


@FRAMES
def test_arithmetic(shape, seed):
    rng = np.random.default_rng(seed)
    p, q = np.where(rng.random((2, *shape)) < 0.2, np.nan, rng.normal(0, 3, (2, *shape))).astype(
        "f4"
    )
    *exact, weight = run(arithmetic, shape, p, q, layers=7)
    expected = [
        np.where(p < q, p, q),
        np.where(p > q, p, q),
        np.where(~np.isnan(p) & ~(q > 0), np.floor(p), 1),
        np.sqrt(abs(p)) / q - np.arange(shape[1]),
        np.exp(p),
        np.log(abs(p)),
    ]
    np.testing.assert_allclose(exact, expected, rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(weight, np.nan_to_num(2 ** (-9 * abs(p))), rtol=2e-4, atol=2**-39)


@kernel
def look_up(y, x, plane, rgb, down, across, scale, rows, result):
    row, column = load(down, y, x), load(across, y, x)
    first, offset, _ = common.locate(x, scale)
    store(result, y, x, lanes.gather(plane, row, column))
    store(result, y + rows, x, lanes.gather_bytes(rgb, row, 3 * column - 3)[5])
    store(result, y + 5 * rows, x, lanes.gather_pair(plane, row, column - 1)[1])
    store(result, y + 2 * rows, x, lanes.load_channel(rgb, y, 3 * x + 1))
    store(result, y + 3 * rows, x, lanes.load_cells(plane, y, first, offset))
    store(result, y + 4 * rows, x, lanes.load_one(plane, y, 0))


@FRAMES
def test_reading(shape, seed):
    rng, scale = np.random.default_rng(seed), seed % 8 + 1
    plane, rgb = rng.random(shape, "f4"), BACKEND.dense((*shape, 3), 0, np.uint8)
    rgb[...] = rng.integers(0, 256, rgb.shape)
    at = tuple(rng.integers(0, side, shape) for side in shape)
    stored = run(look_up, shape, plane, rgb.reshape(shape[0], -1), *at, scale, layers=6)
    cells = plane[:, np.arange(shape[1]) // scale]
    expected = plane[at], rgb[at][..., 2], rgb[..., 1], cells, plane[:, [0] * shape[1]], plane[at]
    np.testing.assert_array_equal(stored, expected)


@kernel
def interleave(y, x, plane, tensor):
    v = load(plane, y, x)
    store_channels(tensor, y, x, (v, v + 1, v + 2, v + 3, v + 4, v + 5, v + 6, v + 7, v + 8))


@FRAMES
def test_channels_are_written_side_by_side_and_no_further(shape, seed):
    plane, tensor = np.random.default_rng(seed).random(shape, "f4"), BACKEND.features(shape, 9)
    tensor.base[...] = -7
    BACKEND.bind(interleave, shape, BACKEND.constant(plane), flat(tensor))()
    np.testing.assert_array_equal(tensor, np.dstack([plane + n for n in range(9)] + [0 * plane]))
    assert np.sum(tensor.base != -7) == tensor.size


@kernel
def spread_channels(y, x, tensor, rows, result):
    for channel in range(16):
        store(result, y + channel * rows, x, load_halved(tensor, y, x, channel))


@FRAMES
def test_each_channel_is_read_at_twice_its_size(shape, seed):
    tensor = np.random.default_rng(seed).random((*np.add(shape, 1) // 2, 16), "f4")
    padded = np.pad(flat(tensor), [(0, 0), (0, 128)])
    expected = tensor.repeat(2, 0).repeat(2, 1)[: shape[0], : shape[1]].transpose(2, 0, 1)
    np.testing.assert_array_equal(run(spread_channels, shape, padded, layers=16), expected)


@kernel
def divide(y, x, scale, rows, result):
    store(result, y, x, lanes.cell_of(y, scale))


@pytest.mark.parametrize("scale", range(1, 17))
def test_every_row_of_the_largest_image_finds_its_cell(scale):
    np.testing.assert_array_equal(
        run(divide, (MAX_SIDE, 1), scale).ravel(), np.arange(MAX_SIDE) // scale
    )


@kernel
def lower(y, x, down, across, values, result):
    value = load(values, y, x)
    lanes.scatter_min(result, load(down, y, x), load(across, y, x), value, value > 0)


def test_scatter_min_keeps_the_least_of_all_threads():
    rng, shape = np.random.default_rng(0), (300, 45)
    at, values = rng.integers(0, 9, (2, *shape)), rng.normal(size=shape).astype("f4")
    result, expected = BACKEND.plane((10, 10), np.nan), np.full((10, 10), np.nan, "f4")
    BACKEND.bind(lower, shape, *map(BACKEND.constant, (*at, values)), result)()
    np.fmin.at(expected, tuple(at), np.where(values > 0, values, np.nan))
    np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize(
    ("value", "stored"), [(2.5, 3), (65535.4, 65535), (65536.0, 0), (np.nan, 0)]
)
def test_integers_are_rounded_or_else_zero(value, stored):
    plane = BACKEND.plane((1, 19), 9, np.uint16)
    BACKEND.bind(common.fill, plane.shape, plane, value)()
    assert (plane == stored).all()
