"""One camera's frames, in order."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from dsr_ros.geometry import Rig
from dsr_ros.pipeline import arguments
from dsr_ros.pipeline.frame import Options
from dsr_ros.pipeline.program import Pipeline
from dsr_ros.result import Result

if TYPE_CHECKING:
    from dsr_ros.upsampler import Upsampler


class Stream:
    """Owns one camera's buffers and history. Make one with `Upsampler.stream()`.

    `temporal`, `smoothing` and `fill_holes` may be set between frames.
    """

    def __init__(self, upsampler: Upsampler, temporal: bool = True) -> None:
        self.upsampler, self.temporal = upsampler, temporal
        self.smoothing, self.fill_holes = upsampler.smoothing, upsampler.fill_holes
        self.pipeline: Pipeline | None = None

    def __call__(
        self,
        depth: Any,
        color: Any = None,
        *,
        scale: float | None = None,
        rig: Rig | None = None,
        stamp: float | None = None,
        out: Any = None,
    ) -> Result:
        """Takes what `Upsampler` takes, and the frame's time in seconds."""
        upsampler, runtime = self.upsampler, self.upsampler.runtime
        depth, color = (arguments.as_array(runtime.backend, image) for image in (depth, color))
        rig = arguments.rig_for(depth, color, scale, rig, upsampler.scales)
        out = arguments.result_for(runtime.backend, depth, rig, out)
        with upsampler.lock, runtime.backend.active():
            pipeline, self.pipeline = self.pipeline, None  # a frame that is cut short leaves none
            if not (pipeline and pipeline.adopt(rig, depth.dtype)):
                del pipeline  # its memory goes before the next one's is taken
                pipeline = Pipeline(runtime, rig, depth.dtype)
            result = Result(pipeline.run(depth, color, self.options(color is not None), out), rig)
            self.pipeline = pipeline
        return result

    def __getstate__(self) -> dict:
        """A copy has the same settings, and no history."""
        return vars(self) | {"pipeline": None}

    def options(self, guided: bool = True) -> Options:
        return Options(
            guided=guided,
            refinement=self.upsampler.refinement,
            smoothing=self.smoothing,
            temporal=self.temporal,
            fill_holes=self.fill_holes,
        )

    def reset(self) -> None:
        """Forget the frames so far."""
