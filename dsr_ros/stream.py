"""One camera's frames, in order."""

from __future__ import annotations

import math
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

from dsr_ros.errors import DsrError
from dsr_ros.geometry import Rig
from dsr_ros.pipeline import arguments
from dsr_ros.pipeline.clean import checked_smoothing
from dsr_ros.pipeline.frame import Options
from dsr_ros.pipeline.program import Pipeline
from dsr_ros.result import Result

if TYPE_CHECKING:
    from dsr_ros.upsampler import Upsampler


LONGEST_GAP = 0.5  # seconds between two frames that history bridges


class _Moment(NamedTuple):
    rig: Rig
    stamp: float | None
    options: Options

    def follows(self, last: _Moment | None) -> bool:
        """Whether the history up to `last` still holds. Unstamped frames are taken in order."""
        if last is None or not last.options.temporal:
            return False
        if (self.rig, self.options.smoothing) != (last.rig, last.options.smoothing):
            return False
        return (
            self.stamp is None or last.stamp is None or 0 <= self.stamp - last.stamp <= LONGEST_GAP
        )


class Stream:
    """Owns one camera's buffers and history. Make one with `Upsampler.stream()`.

    `temporal`, `smoothing` and `fill_holes` may be set between frames.
    """

    def __init__(self, upsampler: Upsampler, temporal: bool = True) -> None:
        self.upsampler, self.temporal = upsampler, temporal
        self.smoothing, self.fill_holes = upsampler.smoothing, upsampler.fill_holes
        self.pipeline: Pipeline | None = None
        self._last: _Moment | None = None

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
        options = self.options(guided=color is not None)
        if stamp is not None and not (isinstance(stamp, Real) and math.isfinite(stamp)):
            raise DsrError(f"stamp must be a time in seconds, not {stamp!r}")
        with upsampler.lock, runtime.backend.active():
            pipeline, last = self.pipeline, self._last
            self.pipeline = self._last = None  # a frame that is cut short leaves neither
            if not (pipeline and pipeline.adopt(rig, depth.dtype)):
                del pipeline  # its memory goes before the next one's is taken
                pipeline = Pipeline(runtime, rig, depth.dtype)
            now = _Moment(rig, stamp, options)
            if options.temporal and not now.follows(last):
                pipeline.workspace.forget()
            pipeline.run(depth, color, options, out)
            frame = pipeline.program(options).frame
            result = Result(out, rig, frame.uncertainty.copy(), frame.scale)
            self.pipeline, self._last = pipeline, now
        return result

    def __getstate__(self) -> dict:
        """A copy has the same settings, and no history."""
        return vars(self) | {"pipeline": None, "_last": None}

    def options(self, guided: bool = True) -> Options:
        return Options(
            guided=guided,
            refinement=self.upsampler.refinement,
            smoothing=checked_smoothing(self.smoothing),
            temporal=self.temporal,
            fill_holes=self.fill_holes,
        )

    def reset(self) -> None:
        """Forget the frames so far."""
        self._last = None

    def edge_share(self) -> float:
        """The share of the last frame's tiles in which the network and the refinement worked."""
        if not (self.pipeline and self._last):
            raise DsrError("the stream has had no frame yet")
        tiles = self.pipeline.program(self._last.options).frame.tiles
        return 1.0 if tiles is None else float(tiles.mean())
