"""The stages share temporary memory, so no result may depend on what it held before."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from worlds import spoil

from dsr_ros import Upsampler
from dsr_ros.compute.cpu import CpuBackend
from dsr_ros.compute.scratch import Pool, Scratch
from dsr_ros.pipeline import samples
from dsr_ros.pipeline.frame import Options, Workspace
from dsr_ros.pipeline.program import Pipeline
from dsr_ros.simulation.sequences import registered_rig


def results(runtime, sample, garbage=None):
    refinement = replace(runtime.model.refinement, edge=0.5, **samples.EVERY_STEP)
    pipeline, outputs = Pipeline(runtime, sample.rig, np.dtype(sample.dtype)), []
    program = pipeline.program(
        Options(refinement=refinement, temporal=True, fill_holes=sample.fill_holes)
    )
    for depth, color, _ in replace(sample, length=2).frames():
        pipeline.workspace.transfer.put(depth, color)
        for name, steps in program.stages.items():
            if garbage is not None:
                spoil(pipeline.workspace.scratch(name), garbage)
            runtime.capture(steps)()
        outputs += [pipeline.workspace.transfer.out.copy(), program.frame.uncertainty.copy()]
    return outputs


@pytest.mark.parametrize("model", ["sensor", "bicubic", "paper"])
def test_no_stage_relies_on_its_scratch_memory(model, monkeypatch):
    runtime = Upsampler(model, "cpu").runtime
    sparse = samples.Sample("few tiles have edges", registered_rig(160, 120, scale=2))
    for sample in (*samples.everything(runtime.model.scales), sparse):
        with monkeypatch.context() as patch:
            patch.setattr(Workspace, "scratch", lambda *_: runtime.backend)
            expected = results(runtime, sample)
        for garbage in (np.nan, -3.0, 1e30):
            np.testing.assert_equal(results(runtime, sample, garbage), expected, sample.name)


def test_stages_lie_over_each_other_but_their_own_arrays_do_not():
    pool, backend = Pool(1 << 20), CpuBackend()
    first, second = Scratch(backend, pool), Scratch(backend, pool)
    one, other = first.plane((9, 50), 4), first.dense((3, 1 << 18))  # which takes another chunk
    assert not np.shares_memory(one, other)
    overlay = second.dense((10_000,))
    assert np.shares_memory(one, overlay)
    overlay[...] = -1
    backend.capture(first.steps)()
    around = np.lib.stride_tricks.as_strided(one, (9 + 4, 50 + 16))
    assert (around[9:] == 4).all()
    assert (around[:, 50:] == 4).all()


@given(st.lists(st.tuples(st.integers(1, 3000), st.booleans()), max_size=30))
def test_arrays_in_use_never_overlap_and_all_that_is_released_can_be_taken_again(requests):
    scratch, used = Scratch(CpuBackend(), pool := Pool(1 << 19)), []
    for size, release in requests:
        array = scratch.dense((size,))
        assert array.ctypes.data % 256 == 0
        assert not any(np.shares_memory(array, other) for other in used)
        used.append(array)
        if release:
            scratch.release(used.pop(size % len(used)))
    for array in used:
        scratch.release(array)
    scratch.dense((500_000,), dtype=np.uint8)
    assert len(pool.chunks) == 1
