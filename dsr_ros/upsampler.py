"""The library's entry point."""

import logging
from os import PathLike
from typing import Any

from dsr_ros.compute.cpu import usable_cores
from dsr_ros.compute.forks import fork_safe_lock
from dsr_ros.errors import DsrError
from dsr_ros.geometry import Rig
from dsr_ros.models.model import Model
from dsr_ros.models.refinement import Refinement
from dsr_ros.pipeline import devices
from dsr_ros.pipeline.clean import checked_smoothing
from dsr_ros.stream import Stream
from dsr_ros.warmup import WarmUp

_KEPT_LAYOUTS = 2  # by calls without a stream
_DEFAULT_THREADS, _MOST_THREADS = 8, 256


class Upsampler:
    """Turns coarse depth, with or without colour, into sharp depth at the colour's size.

    `model` is sensor, bicubic, paper or a folder; `device` is auto, cpu, cuda, tensorrt or torch.
    `path` and `reason` say where it runs and why. `refinement` may be set between frames.
    """

    def __init__(
        self,
        model: str | PathLike = "sensor",
        device: str = "auto",
        refine: bool = True,
        threads: int | None = None,
        *,
        smoothing: float = 1.0,
        fill_holes: bool = False,
    ) -> None:
        threads = min(usable_cores(), _DEFAULT_THREADS) if threads is None else threads
        if threads not in range(1, _MOST_THREADS + 1):
            raise DsrError(f"threads must be from 1 to {_MOST_THREADS}, not {threads!r}")
        self.model, self.device, self.threads = Model.load(model), device, int(threads)
        self.scales = self.model.scales
        self.refinement: Refinement | None = self.model.refinement if refine else None
        self.runtime, self.reason = devices.choose(device, self.model, self.threads)
        self.path = self.runtime.name
        self.smoothing, self.fill_holes = checked_smoothing(smoothing), fill_holes
        self.lock = fork_safe_lock(self)  # streams take turns on the threads
        self._stateless: dict[tuple, Stream] = {}
        logging.getLogger(__name__).info("running on %s; %s", self.path, self.reason)

    def __call__(
        self,
        depth: Any,
        color: Any = None,
        *,
        scale: float | None = None,
        rig: Rig | None = None,
        out: Any = None,
    ) -> Any:
        """Depth of the same dtype and unit: uint16 with 0 for invalid, or float with NaN.

        `color` is RGB or grey uint8, registered with the depth unless `rig` says how they lie.
        Without it, depth guides itself, and `scale` or `rig` gives the size.
        """
        sizes = getattr(depth, "shape", None), getattr(color, "shape", None)
        with self.lock:
            stream = self._stateless.pop(sizes, None) or self.stream(temporal=False)
            self._stateless = dict([*self._stateless.items(), (sizes, stream)][-_KEPT_LAYOUTS:])
        stream.smoothing, stream.fill_holes = self.smoothing, self.fill_holes
        return stream(depth, color, scale=scale, rig=rig, out=out).depth

    def __reduce__(self) -> tuple:
        """A copy has the same settings, and loads the model and takes a device for itself."""
        settings = {name: getattr(self, name) for name in ("refinement", "smoothing", "fill_holes")}
        return type(self), (self.model.folder, self.device, True, self.threads), settings

    def stream(self, temporal: bool = True) -> Stream:
        """A stream for one camera. With `temporal`, it fuses each frame with those before."""
        return Stream(self, temporal)

    def forget_layouts(self) -> None:
        """Free the buffers of calls without a stream."""
        self._stateless = {}

    def warm_up(self) -> None:
        """Compile, or load from the cache, every kernel that any frame can need."""
        WarmUp(self).run()
