"""The GPU path's kernels and driver, run on the host, against the CPU path."""

import pkgutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product

import host_cupy
import host_tensorrt
import numpy as np
import pytest
from parity import CASES
from worlds import clutter, share_differing

import dsr_ros
from dsr_ros import DeviceLostError, DsrError, Upsampler
from dsr_ros.compute.translate import c_name
from dsr_ros.evaluation.bench import timing
from dsr_ros.models.engines import Engines
from dsr_ros.pipeline import bicubic, devices


@pytest.fixture
def gpu(cuda):
    return Upsampler(device="cuda")


@pytest.mark.parametrize("case", CASES)
def test_matches_the_cpu(cuda, case):
    model, frame = CASES[case]
    gpu, expected = Upsampler(model, "cuda"), Upsampler(model, "cpu")(**frame)
    first = gpu(**frame)
    assert share_differing(first, expected, 1e-3) < 0.002
    np.testing.assert_array_equal(gpu(**frame), first)


@pytest.mark.parametrize(
    ("path", "case"), [("torch", "x4"), ("torch", "paper"), ("tensorrt_rtx", "x4")]
)
def test_the_other_runtimes_match(cuda, monkeypatch, path, case):
    monkeypatch.setitem(devices.DEVICES, "cuda", (path,))
    model, frame = CASES[case]
    gpu = Upsampler(model, "cuda")
    assert path in gpu.path.lower()
    assert share_differing(gpu(**frame), Upsampler(model, "cpu")(**frame), 2e-3) < 0.005


def test_pytorch_captures_on_another_thread_than_it_bound_on(cuda):
    depth, color, _ = clutter(2, 12, 16)
    gpu = Upsampler(device="torch")
    gpu(depth, color)
    gpu.refinement = None
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(gpu, depth, color).result()
    assert share_differing(result, Upsampler(device="cpu", refine=False)(depth, color), 2e-3) < 0.01


def test_cards_of_one_name_but_another_size_get_their_own_engines(cuda, monkeypatch):
    before = Upsampler(device="tensorrt")
    monkeypatch.setitem(host_cupy.card, "multiProcessorCount", 16)
    builds, build = [], Engines.build
    monkeypatch.setattr(Engines, "build", lambda *args: builds.append(1) or build(*args))
    assert Upsampler(device="tensorrt").path != before.path
    assert builds


def test_a_large_frame_runs_in_patches(cuda, monkeypatch):
    assert 1920 * 1440 <= cuda.CudaBackend.tile_pixels < 4e6
    monkeypatch.setattr(cuda.CudaBackend, "tile_pixels", 100)
    depth, color, _ = clutter(2, 8, 200)
    gpu, cpu = (Upsampler("paper", device) for device in ("cuda", "cpu"))
    widths, bind = [], gpu.runtime.bind
    gpu.runtime.bind = lambda *args: widths.append(args[-1].shape[-1]) or bind(*args)
    assert share_differing(gpu(depth, color), cpu(depth, color), 1e-3) < 0.002
    assert max(widths) < 200


def test_a_frame_is_one_graph_between_its_copies(gpu):
    depth, color, _ = clutter(2, 12, 16)
    gpu(depth, color)
    host_cupy.log.clear()
    gpu(depth * 2, color)
    assert host_cupy.log == ["upload", "upload", "graph", "download", "wait"]


def test_large_images_travel_in_strips(gpu, cuda, monkeypatch):
    depth, color, _ = clutter(2, 12, 16)
    whole = gpu(depth, color)
    gpu(depth * 2, color[::-1])
    monkeypatch.setattr(cuda.CudaBackend, "strip_bytes", 700)
    host_cupy.log.clear()
    np.testing.assert_array_equal(gpu(depth, color), whole)
    assert (host_cupy.log.count("upload"), host_cupy.log.count("download")) == (5, 5)


def test_the_same_steps_work_uncaptured(gpu, monkeypatch):
    depth, color, _ = clutter(2, 12, 16)
    captured = gpu(depth, color)
    monkeypatch.delattr(type(gpu.runtime), "capture")
    gpu.forget_layouts()
    np.testing.assert_array_equal(gpu(depth, color), captured)
    assert "kernel" in host_cupy.log[-5:]


@pytest.mark.parametrize("dlpack_type", [2, 13], ids=["device", "managed"])
def test_device_arrays_stay_on_the_device(gpu, monkeypatch, dlpack_type):
    monkeypatch.setattr(host_cupy.ndarray, "dlpack_type", dlpack_type)
    depth, color, _ = clutter(2, 12, 16)
    expected, frame = gpu(depth, color), (host_cupy.asarray(depth), host_cupy.asarray(color))
    host_cupy.log.clear()
    np.testing.assert_array_equal(gpu(*frame).host, expected)
    assert not {"upload", "download"} & set(host_cupy.log)
    with pytest.raises(DsrError, match="both be on the host"):
        gpu(frame[0], color)
    with pytest.raises(DsrError, match="runs on the CPU"):
        Upsampler(device="cpu")(*frame)


def test_new_settings_reach_the_graph(gpu):
    depth, color, _ = clutter(2, 12, 16)
    cpu, before = Upsampler(device="cpu"), gpu(depth, color)
    gpu.refinement = cpu.refinement = replace(cpu.refinement, variation=5, edge=0)
    assert share_differing(gpu(depth, color), before, 3e-4) > 0.05
    assert share_differing(gpu(depth, color), cpu(depth, color), 3e-4) < 0.01


def test_a_fatal_error_is_told_apart(gpu):
    host_cupy.break_context()
    try:
        with pytest.raises(DeviceLostError, match="IllegalAddress"):
            gpu(*clutter(2, 12, 16)[:2])
    finally:
        host_cupy.break_context(False)


def test_a_gpu_that_computes_wrongly_is_not_trusted(cuda, monkeypatch):
    monkeypatch.setitem(devices.DEVICES, "auto", ("tensorrt", "cpu"))
    monkeypatch.setattr(host_tensorrt.Context, "compute", lambda c: c.arrays["output"].fill(np.nan))
    fallback = Upsampler()
    assert fallback.path.startswith("cpu")
    assert "differs from the CPU" in fallback.reason
    with pytest.raises(DsrError, match="differs from the CPU"):
        Upsampler(device="tensorrt")


def test_every_kernel_compiles_for_real_gpus(cuda):
    for model in ("sensor", "bicubic", "paper"):
        Upsampler(model, "cuda").warm_up()
    backend = cuda.CudaBackend()
    plane = backend.plane((4, 4))
    backend.bind(bicubic.restore_rgb, (1, 1), *[plane] * 4, 1)
    backend.bind(timing._churn, (1, 1), plane)
    everything = "".join(host_cupy.sources)
    modules = {module.name for module in pkgutil.walk_packages(dsr_ros.__path__, "dsr_ros.")}
    cpu_only = [f"compute.{name}" for name in ("cpu", "scheduler", "quads", "tensors")]
    cpu_only += "compute.convolution", "compute.winograd", "models.numba_network"
    for name in modules - {f"dsr_ros.{name}" for name in cpu_only}:
        for value in vars(sys.modules.get(name, sys)).values():
            if isinstance(value, type(bicubic.take)) and hasattr(value, "py_func"):
                assert f"auto {c_name(value.py_func)}(" in everything

    def compiles(job):
        source, architecture = job
        return host_cupy.cubin(source, cuda.OPTIONS, architecture).startswith(b"\x7fELF")

    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(compiles, product(host_cupy.sources, ("sm_87", "sm_90"))))
