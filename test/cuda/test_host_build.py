"""The GPU path's kernels and driver, run on the host, against the CPU path."""

import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product

import host_cupy
import numpy as np
import pytest
from parity import CASES
from worlds import clutter, share_differing

from dsr_ros import DeviceLostError, DsrError, Upsampler
from dsr_ros.compute.translate import c_name
from dsr_ros.models.engines import Engines
from dsr_ros.pipeline import bicubic, devices

SHARED = "dsr_ros.pipeline.", "dsr_ros.geometry.", "dsr_ros.compute.common"
CPU_ONLY = {"cloud__collect", "cloud__add", "cloud__find_nearest", "alignment_find_places"}


@pytest.fixture(autouse=True)
def unchecked(monkeypatch):
    """The start-up check has tests of its own."""
    monkeypatch.setattr(devices, "check", lambda *_: None)


@pytest.fixture
def gpu(cuda):
    return Upsampler(device="cuda")


@pytest.mark.parametrize(
    ("path", "name"),
    [*product(["tensorrt"], CASES), ("tensorrt_rtx", "x4"), ("torch", "x4"), ("torch", "paper")],
)
def test_matches_the_cpu(cuda, monkeypatch, path, name):
    monkeypatch.setitem(devices.DEVICES, "cuda", (path,))
    case = CASES[name]
    gpu = Upsampler(case.model, "cuda")
    assert path in gpu.path.lower()
    assert case.differing(gpu, Upsampler(case.model, "cpu")) < 0.005


def test_pytorch_captures_on_another_thread_than_it_bound_on(cuda):
    depth, color, _ = clutter(2, 12, 16)
    gpu = Upsampler(device="torch")
    gpu(depth, color)
    gpu.refinement = None
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(gpu, depth, color).result()
    assert share_differing(result, Upsampler(device="cpu", refine=False)(depth, color), 2e-3) < 0.01


def test_cards_of_one_name_but_another_size_get_their_own_engines(cuda, monkeypatch):
    builds, build = [], Engines.build
    Upsampler("paper", "tensorrt")(np.ones((8, 8)), scale=2)
    monkeypatch.setattr(Engines, "build", lambda *args: builds.append(1) or build(*args))
    for cores, count in ((8, 0), (16, 1)):
        monkeypatch.setitem(host_cupy.card, "multiProcessorCount", cores)
        Upsampler("paper", "tensorrt")(np.ones((8, 8)), scale=2)
        assert len(builds) == count


def test_a_large_frame_runs_in_patches(cuda, monkeypatch):
    assert 1920 * 1440 <= cuda.CudaBackend.tile_pixels < 4e6
    monkeypatch.setattr(cuda.CudaBackend, "tile_pixels", 100)
    depth, color, _ = clutter(2, 8, 200)
    gpu, cpu = (Upsampler("paper", device) for device in ("cuda", "cpu"))
    widths, bind = [], gpu.runtime.bind
    gpu.runtime.bind = lambda *args: widths.append(args[1].output.shape[1]) or bind(*args)
    assert share_differing(gpu(depth, color), cpu(depth, color), 1e-3) < 0.002
    assert max(widths) < 200


def test_a_frame_with_history_is_one_graph_between_its_copies(gpu):
    depth, color, _ = clutter(2, 12, 16)
    stream = gpu.stream()
    stream.fill_holes = True
    stream(depth, color)
    host_cupy.log.clear()
    stream(depth * 1.001, color)
    copies = [entry for entry in host_cupy.log if entry != "allocation"]  # of the caller's planes
    assert copies == ["upload", "upload", "graph", "download", "wait"]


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
    host_cupy.log.clear()
    np.testing.assert_array_equal(gpu(depth, color), captured)
    assert "graph" not in host_cupy.log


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


def test_the_samples_run_every_kernel_and_each_compiles_for_real_gpus(cuda):
    host_cupy.sources.clear()
    cuda._compile.cache_clear()
    for model in ("sensor", "bicubic", "paper"):
        Upsampler(model, "cuda").warm_up()
    warm = set(host_cupy.sources)
    for case in (CASES[name] for name in ("x2 in millimetres", "distorted", "paper")):
        Upsampler(case.model, "cuda").stream()(**case.frames[0])
    assert host_cupy.sources == warm

    backend = cuda.CudaBackend()
    plane = backend.plane((4, 4))
    backend.bind(bicubic.join_rgb, (1, 1), *[plane] * 5)  # no shipped model takes RGB
    everything = "".join(host_cupy.sources)
    modules = [m for name, m in sys.modules.items() if name.startswith(SHARED)]
    kernels = {v for module in modules for v in vars(module).values() if hasattr(v, "py_func")}
    names = {c_name(each.py_func) for each in kernels}
    assert {name for name in names if f"auto {name}(" not in everything} == CPU_ONLY

    def compiles(source):
        return host_cupy.cubin(source, cuda.OPTIONS, "sm_90").startswith(b"\x7fELF")

    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(compiles, host_cupy.sources))
