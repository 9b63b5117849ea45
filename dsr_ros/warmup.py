"""Leave nothing to compile for any frame."""

from __future__ import annotations

import subprocess
import sys
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from dsr_ros.compute.loader import MAY_COMPILE, NotCachedError
from dsr_ros.geometry import cloud
from dsr_ros.pipeline import samples
from dsr_ros.pipeline.frame import Options
from dsr_ros.stream import Stream

if TYPE_CHECKING:
    from dsr_ros.upsampler import Upsampler


class WarmUp(Stream):
    """A stream of samples. It always refines, since the refinement can be turned on later."""

    def options(self, guided: bool = True) -> Options:
        refinement = replace(self.upsampler.model.refinement, **samples.EVERY_STEP)
        return replace(super().options(guided), refinement=refinement)

    def run(self) -> None:
        scales = self.upsampler.scales
        for sample in samples.everything(scales):
            depth, color, stamp = next(sample.frames())
            self.temporal, self.fill_holes = True, sample.fill_holes
            self(depth, color, rig=sample.rig, stamp=stamp)
        self.temporal = self.fill_holes = False
        least = replace(samples.registered(scales[0]), dtype=np.uint16)
        depth, _, _ = next(least.frames())
        for dtype in (np.uint16, np.float32):  # a GPU compiles for its arrays' arithmetic too
            result = self(self.upsampler.runtime.backend.xp.asarray(depth, dtype), rig=least.rig)
            _ = result.mask, result.sigma
            cloud.warm_up(dtype)


def load_kernels(upsampler: Upsampler) -> None:
    """Warm up for a process that must stay small: Numba's compiler takes 100 MB, and keeps them.

    So another process compiles what the cache lacks.
    """
    token = MAY_COMPILE.set(False)
    try:
        return WarmUp(upsampler).run()
    except NotCachedError:
        options = ["--model", str(upsampler.model.folder), "--device", "cpu"]
        subprocess.run([sys.executable, "-m", "dsr_ros", "doctor", *options], capture_output=True)
    finally:
        MAY_COMPILE.reset(token)
    WarmUp(upsampler).run()
