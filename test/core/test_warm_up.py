"""After `dsr doctor` or `warm_up`, no frame compiles anything."""

import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context

import numpy as np
import pytest
from numba.core import event
from worlds import Board, capture, clutter, kinect

from dsr_ros import Upsampler
from dsr_ros.cli.main import main
from dsr_ros.messages import rvl


def frames(scales):
    for scale in scales:
        yield *clutter(scale, 9, 11)[:2], None
    kinds = [{}, {"rectify": True}, {"radial": True, "min_range": 1}]
    if 1 in scales:
        kinds += [{"view": "depth"}, {"view": "depth", "rectify": True}, {"output_fraction": 0.3}]
    for rig in (kinect(**settings) for settings in kinds):
        yield *capture([Board(2)], rig)[:2], rig


def use_everything(upsampler):
    for (metres, rgb, rig), dtype in product(frames(upsampler.scales), ("u2", "f4")):
        depth, stream = np.nan_to_num(1000 * metres).astype(dtype), upsampler.stream()
        size = {"rig": rig} if rig else {"scale": len(rgb) / len(depth)}
        for color, on in ((rgb, True), (rgb[..., 0], False), (None, True)):
            stream.temporal, stream.fill_holes, stream.smoothing = on, not on, 2.0 * on
            result = stream(depth, color, **size)
            assert result.mask.shape == result.sigma.shape
            if rig:
                result.cloud(color, step=2)
                rig.align(rgb, result.depth)


@pytest.mark.parametrize("way", ["doctor", "paper"])
def test_nothing_is_left_to_compile(way):
    """In a new process, where no other test has compiled for it."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(watch, way).result()


def watch(way):
    if way == "doctor":
        assert main(["doctor", "--device", "cpu"]) == 0
        upsampler = Upsampler(device="cpu")
    else:
        upsampler = Upsampler(way, "cpu", refine=False)
        upsampler.warm_up()
        upsampler.refinement = upsampler.model.refinement
    with event.install_recorder("numba:compiler_lock") as recorder:  # taken to load code, too
        use_everything(upsampler)
        assert way != "doctor" or rvl.decode(np.uint8([0, 0, 0, 0x10]), np.zeros(1, "u2"))
    assert not recorder.buffer


def test_with_a_cold_cache_another_process_does_all_the_compiling(tmp_path):
    """Here that process does nothing, so the compiler would be the next thing to run."""
    program = (
        "import subprocess, sys\n"
        "from dsr_ros import Upsampler, warmup\n"
        "from dsr_ros.compute import compiler\n"
        "compiler.object_code = lambda *_: sys.exit('compiled')\n"
        "subprocess.run = lambda command, **_: sys.exit('doctor' not in command)\n"
        "warmup.load_kernels(Upsampler(device='cpu'))\n"
        "sys.exit('nothing was missing')\n"
    )
    cold = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", program], env=cold, check=True)
