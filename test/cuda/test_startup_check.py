"""A GPU that computes wrongly is not trusted."""

import host_tensorrt
import numpy as np
import pytest
from worlds import clutter

from dsr_ros import DsrError, Upsampler
from dsr_ros.pipeline import devices


def spoil_networks(monkeypatch, spoil, when=lambda shapes: True):
    """Apply `spoil` to the output of each engine whose tensors' shapes are chosen by `when`."""
    compute = host_tensorrt.Context.compute

    def spoiled(context):
        compute(context)
        if when(list(context.shapes.values())):
            spoil(context.arrays[context.output.name])

    monkeypatch.setattr(host_tensorrt.Context, "compute", spoiled)


def halve(output):
    output *= 0.5


def test_a_sound_gpu_is_taken(cuda):
    assert Upsampler().path.startswith("cuda (tensorrt 0")


@pytest.mark.parametrize(
    "spoil",
    [halve, lambda out: out[..., 3].fill(0), lambda out: out[0, -1, -1].fill(np.nan)],
    ids=["halved", "a channel lost", "an overflow"],
)
def test_wrong_networks_are_caught(cuda, monkeypatch, spoil):
    spoil_networks(monkeypatch, spoil)
    with pytest.raises(DsrError, match=r"network .* differs from the CPU"):
        Upsampler(device="tensorrt")


def test_auto_falls_back_when_only_one_scale_is_wrong(cuda, monkeypatch):
    monkeypatch.setitem(devices.DEVICES, "auto", ("tensorrt", "cpu"))
    spoil_networks(monkeypatch, halve, lambda shapes: shapes[1][1] == 2 * shapes[0][1])
    fallback = Upsampler()
    assert fallback.path.startswith("cpu")
    assert "network x2 differs from the CPU" in fallback.reason


def test_an_engine_that_is_wrong_only_at_the_size_in_use_is_refused(cuda, monkeypatch):
    monkeypatch.setattr(devices, "check", lambda *_: None)
    gpu, (depth, color, _) = Upsampler(device="tensorrt"), clutter(2, 20, 16)
    tall = np.vstack([depth] * 10), np.vstack([color] * 10)
    assert np.isfinite(gpu(*tall)).any()
    gpu.forget_layouts()
    spoil_networks(monkeypatch, halve, lambda shapes: shapes[1][1] >= 400)
    for _ in range(2):
        with pytest.raises(DsrError, match="network x2 differs from the CPU"):
            gpu(*tall)


@pytest.mark.parametrize(
    "kernel",
    [
        "splatting.draw_readings",
        "clean.correct",
        "motion.solve",
        "fuse.blend",
        "fill.settle",
        "operators.advance",
    ],
)
def test_a_kernel_that_does_nothing_is_caught(cuda, monkeypatch, kernel):
    bind, hits = cuda.CudaBackend.bind, []

    def without(backend, function, *args, **options):
        if f"{function.py_func.__module__}.{function.__name__}".endswith(kernel):
            return lambda: hits.append(kernel)
        return bind(backend, function, *args, **options)

    monkeypatch.setattr(cuda.CudaBackend, "bind", without)
    with pytest.raises(DsrError, match=r"its (depth|sigma) for .* differs from the CPU"):
        devices.open_path("tensorrt", Upsampler(device="cpu").model, 1)
    assert hits
