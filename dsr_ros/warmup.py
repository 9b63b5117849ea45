"""Leave nothing to compile for any frame."""

from dataclasses import replace

import numpy as np

from dsr_ros.geometry import cloud
from dsr_ros.pipeline import samples
from dsr_ros.pipeline.frame import Options
from dsr_ros.stream import Stream


class WarmUp(Stream):
    """A stream of samples. It always refines, since the refinement can be turned on later."""

    def options(self, guided: bool = True) -> Options:
        return replace(super().options(guided), refinement=self.upsampler.model.refinement)

    def run(self) -> None:
        scales = self.upsampler.scales
        least = samples.registered(scales[0])
        for sample in (*samples.everything(scales), replace(least, dtype=np.uint16)):
            depth, color, stamp = next(sample.frames())
            self.temporal = self.fill_holes = True
            self(depth, color, rig=sample.rig, stamp=stamp)
        self.temporal = self.fill_holes = False
        for dtype in (np.uint16, np.float32):  # a GPU compiles for its arrays' arithmetic too
            result = self(self.upsampler.runtime.backend.xp.asarray(depth, dtype), rig=least.rig)
            _ = result.mask, result.sigma
            cloud.warm_up(dtype)
