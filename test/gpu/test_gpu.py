"""The parity tests on a real GPU, through each runtime that is installed."""

from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import cupy
import numpy as np
import pytest
from parity import CASES
from worlds import clutter, share_differing

from dsr_ros import Upsampler
from dsr_ros.models.runtime import Runtime
from dsr_ros.pipeline import devices

PRESENT = [path for path in devices.DEVICES["cuda"] if find_spec(path)]


@pytest.fixture(params=PRESENT)
def on_gpu(request, monkeypatch):
    monkeypatch.setitem(devices.DEVICES, "cuda", (request.param,))
    return lambda model="sensor": Upsampler(model, "cuda")


def test_some_runtime_is_installed():
    assert PRESENT


@pytest.mark.parametrize("case", CASES)
def test_matches_the_cpu(on_gpu, case):
    model = CASES[case].model
    gpu, cpu = on_gpu(model), Upsampler(model, "cpu")
    for _ in range(2):
        assert CASES[case].differing(gpu, cpu) < 0.005


def test_a_graph_follows_its_input_at_full_size(on_gpu):
    gpu, cpu = on_gpu(), Upsampler(device="cpu")
    for seed in range(3):
        depth, color, _ = clutter(4, 270, 480, seed)
        assert share_differing(gpu(depth, color), cpu(depth, color), 2e-3) < 0.001


def test_the_same_steps_work_uncaptured(on_gpu, monkeypatch):
    depth, color, _ = clutter(4)
    gpu = on_gpu()
    captured = gpu(depth, color)
    monkeypatch.setattr(type(gpu.runtime), "capture", Runtime.capture)
    gpu.forget_layouts()
    assert share_differing(gpu(depth, color), captured, 1e-4) < 0.001


def test_a_capture_on_another_thread(on_gpu):
    depth, color, _ = clutter(4)
    gpu, cpu = on_gpu(), Upsampler(device="cpu", refine=False)
    gpu(depth, color)
    gpu.refinement = None
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(gpu, depth, color).result()
    assert share_differing(result, cpu(depth, color), 2e-3) < 0.005


def test_device_arrays_stay_on_the_device(on_gpu):
    depth, color, _ = clutter(4)
    gpu = on_gpu()
    result = gpu(cupy.asarray(depth), cupy.asarray(color))
    assert isinstance(result, cupy.ndarray)
    np.testing.assert_allclose(result.get(), gpu(depth, color), rtol=1e-4)
