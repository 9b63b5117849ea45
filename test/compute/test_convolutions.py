"""Our CPU convolutions, held to ONNX Runtime and to plain NumPy."""

from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from worlds import spoil

from dsr_ros import DsrError
from dsr_ros.compute.backend import TILE
from dsr_ros.compute.cpu import CpuBackend
from dsr_ros.compute.scratch import Pool, Scratch
from dsr_ros.models import cleaner
from dsr_ros.models.model import Model
from dsr_ros.models.numba_network import Network
from dsr_ros.models.numba_runtime import NumbaRuntime
from dsr_ros.models.onnx_runtime import OnnxRuntime
from dsr_ros.models.progressive import INPUTS, Layer, wiring
from dsr_ros.models.runtime import Buffers


def features(scale, height, width):
    shapes = (1, 8, height // scale, width // scale), (1, 7, height, width)
    return [np.random.default_rng(0).normal(size=shape) for shape in shapes]


def fill(tensors, inputs):
    for tensor, each in zip(tensors, inputs, strict=True):
        tensor[..., : each.shape[1]] = each[0].transpose(1, 2, 0)


def tensors_for(backend, arrays):
    return [
        backend.dense((*a.shape[2:], 1))
        if a.shape[1] == 1
        else backend.features(a.shape[2:], a.shape[1])
        for a in arrays
    ]


def planar(tensor):
    return tensor.transpose(2, 0, 1)[None]


def run(runtime, scale, inputs):
    """The output of a second call, so that whatever the first left behind would show."""
    backend, (height, width) = runtime.backend, inputs[1].shape[2:]
    tensors, output = (
        tensors_for(backend, inputs),
        backend.dense((height // 2, width // 2, 16), np.nan),
    )
    step = runtime.bind(scale, Buffers(tensors, output, backend))
    for each in ([each + 100 for each in inputs], inputs):
        fill(tensors, each)
        step()
    return planar(output)


def enlarged(tiles, image):
    return np.kron(tiles, np.ones((image.shape[-2] // len(tiles),) * 2)) > 0


def plain(layers, weights, inputs, tiles=None):
    tensors = {name: each[0] for name, each in zip(INPUTS, inputs, strict=False)}
    for layer in layers:
        x = np.pad(tensors[layer.source], [(0, 0), *[(layer.padding,) * 2] * 2])
        x = sliding_window_view(x, (layer.side,) * 2, (1, 2))[:, :: layer.stride, :: layer.stride]
        x = np.tensordot(weights[f"{layer.name}.weight"], x, [(1, 2, 3), (0, 3, 4)])
        x = (x + weights[f"{layer.name}.bias"][:, None, None]).repeat(layer.zoom, 1)
        x = x.repeat(layer.zoom, 2) + tensors.get(layer.addend, 0)
        x = x.clip(0) if layer.relu else x
        tensors[layer.name] = x = x if tiles is None else x * enlarged(tiles, x)
    return x[None]


def bound(layers, inputs, threads, tiles=None, needed=None):
    """Random weights; and a function that runs the layers with them, on such inputs."""
    backend, rng, weights = CpuBackend(threads), np.random.default_rng(0), {}
    for layer in layers:
        spread = layer.inputs**-0.5 / layer.side
        weights[f"{layer.name}.weight"] = rng.normal(0, spread, layer.filters)
        weights[f"{layer.name}.bias"] = rng.normal(size=layer.outputs)
    shape, scratch = plain(layers, weights, inputs).shape, Scratch(backend, Pool(1 << 20))
    tensors, output = tensors_for(scratch, inputs), backend.dense((*shape[2:], shape[1]), np.nan)
    network = Network(backend, scratch, tiles, needed)
    network.add(layers, weights, dict(zip(INPUTS, tensors, strict=False)), output)

    def call(inputs):
        spoil(scratch)
        fill(tensors, inputs)
        for step in network.steps:
            step()
        return planar(output)

    return weights, call


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=5e-5 * np.abs(theirs).max())


@pytest.mark.parametrize("name", ["sensor", "bicubic"])
def test_every_shipped_network_matches_its_exported_graph(name):
    model = Model.load(name)
    for scale in model.scales:
        inputs = features(scale, 7 * TILE, 9 * TILE)
        if model.graphs[scale].edges_only:
            inputs.append(np.ones((1, 1, 7, 9)))
        ours = run(NumbaRuntime(model, 2), scale, inputs)
        assert_close(ours, run(OnnxRuntime(model, 1), scale, inputs))


LEVEL = st.tuples(st.integers(1, 50) | st.sampled_from([128, 129]), st.integers(0, 2))
SIDE = st.integers(1, 14)


@given(st.lists(LEVEL, min_size=1, max_size=3), st.integers(0, 3), SIDE, SIDE, st.integers(1, 5))
def test_any_widths_and_sizes(levels, power, height, width, threads):
    scale = 2 ** min(power, len(levels))
    layers = wiring(scale, *zip(*levels, strict=True))
    inputs = features(scale, height << len(levels), width << len(levels))
    weights, call = bound(layers, inputs, threads)
    call([each + 100 for each in inputs])
    assert_close(call(inputs), plain(layers, weights, inputs))


def test_one_input_and_a_layer_that_adds_to_its_own_source():
    layers = [
        Layer("down", INPUTS[0], 12, 8, side=2, stride=2),
        Layer("residual", "down", 12, 12, addend="down", relu=True),
        Layer("again", "residual", 12, 12, addend="residual"),
        Layer("last", "again", 16, 12, side=1),
    ]
    inputs = features(1, 64, 96)[:1]
    weights, call = bound(layers, inputs, 2)
    assert_close(call(inputs), plain(layers, weights, inputs))


NARROW = st.tuples(st.integers(1, 34), st.integers(0, 1))
TILES = st.integers(1, 5)


@given(st.lists(NARROW, min_size=1, max_size=4), st.integers(0, 3), TILES, TILES, st.integers(1, 3))
def test_tiles_mask_every_layer_whatever_ran_before(levels, power, down, across, threads):
    scale, rng = 2 ** min(power, len(levels)), np.random.default_rng(down * across)
    layers = wiring(scale, *zip(*levels, strict=True))
    inputs, tiles = features(scale, down * TILE, across * TILE), np.ones((down, across), "f4")
    weights, call = bound(layers, inputs, threads, tiles)
    call([each * np.nan for each in inputs])
    for share in (0.3, 0.6, 0, 1, 0.5):
        tiles[...] = rng.random(tiles.shape) < share
        cells, pixels = (rng.normal(size=each.shape) for each in inputs)
        output = call([cells, np.where(enlarged(tiles, pixels), pixels, np.nan)])
        expected = plain(layers, weights, [cells, pixels], tiles)
        assert_close(np.where(enlarged(tiles, output), output, 0), expected)


@given(st.lists(st.integers(0, 3), min_size=1, max_size=5), TILES, TILES, st.integers(0, 99))
def test_skipping_blank_tiles_changes_no_output_that_is_needed(blocks, down, across, seed):
    rng, needed = np.random.default_rng(seed), np.ones((2 * down, 4 * across), "f4")
    first, *rest = cleaner.wiring([16] * len(blocks), blocks)
    layers = [replace(first, source=INPUTS[0]), *rest]
    bands = rng.normal(size=(1, cleaner.INPUT_CHANNELS, *np.multiply(needed.shape, TILE)))
    weights, call = bound(layers, [bands], 2, needed=needed)
    for share in (0.03, 0.2, 0):
        needed[...] = rng.random(needed.shape) < share
        inputs = [np.where(enlarged(needed, bands), bands, bands[..., :1, :1])]
        expected = plain(layers, weights, inputs)
        assert_close(np.where(enlarged(needed, expected), call(inputs), expected), expected)


def test_a_third_input_is_the_tiles():
    model, inputs, tiles = Model.load("bicubic"), features(2, 48, 64), np.eye(3, 4)
    weights = safetensors.numpy.load(model.read(2, "safetensors"))
    expected = plain(wiring(2, **model.graphs[2].layers), weights, inputs, tiles)
    output = run(NumbaRuntime(model, 1), 2, [*inputs, tiles[None, None]])
    assert_close(np.where(enlarged(tiles, output), output, 0), expected)


def test_products_are_counted_as_in_training_but_a_quarter_of_winograds():
    model = Model.load("sensor")
    inner = 2 * 9 * (16 * 16 / 4 + 32 * 32 / 16)  # two 3x3 layers at each of two sizes
    assert (
        NumbaRuntime(model, 1).multiplications(2) == model.graphs[2].multiplications - inner * 3 / 4
    )


@pytest.mark.parametrize(
    ("change", "size", "cause"),
    [
        ({"widths": [16, 24]}, 8, "down.1 does not fit"),
        ({"blocks": [1, 2]}, 8, "units.1.1.first"),
        ({"blocks": [1, 0]}, 8, "no layer for units.1.0"),
        ({"blocks": [1]}, 8, "do not suit"),
        ({"widths": [16, 2000]}, 8, "1024 channels"),
        ({"depth": 3}, 8, "depth"),
        ({}, 6, "down.1 does not fit"),
    ],
)
def test_a_description_of_other_weights_is_refused_by_name(change, size, cause):
    model = Model.load("sensor")
    model.graphs[2] = replace(model.graphs[2], layers=model.graphs[2].layers | change)
    with pytest.raises(DsrError, match=f"model.json does not describe x2.safetensors.*{cause}"):
        run(NumbaRuntime(model, 1), 2, features(2, size, size))
