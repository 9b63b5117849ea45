"""The work on frames, which happens off the executor and always on the newest pair."""

import gc
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from importlib import import_module

import numpy as np
from rclpy.impl.rcutils_logger import RcutilsLogger

from dsr_ros import Stream, Upsampler
from dsr_ros.errors import DeviceLostError, DsrError
from dsr_ros.geometry import Rig
from dsr_ros.messages import (
    Calibration,
    CalibrationError,
    DecodedPair,
    ImageError,
    Output,
    Pair,
    Settings,
)
from dsr_ros.node.health import Once, Rate
from dsr_ros.node.outputs import Outputs

BUSY, STALE, BAD_IMAGE, NO_CALIBRATION, FAILED = CAUSES = (
    "busy",
    "too old",
    "bad image",
    "no calibration",
    "error",
)


class Worker:
    def __init__(
        self, settings: Callable[[], Settings], outputs: Outputs, logger: RcutilsLogger
    ) -> None:
        self.upsampler: Upsampler | None = None  # set once it is warm
        self.drops = {cause: Rate() for cause in CAUSES}
        self.reasons: dict[str, str] = {}  # the latest for each cause
        self.published = Rate()  # with each frame's delay
        self.compute, self.valid, self.skew, self.self_guided = Rate(), Rate(), Rate(), Rate()
        self.warn, self._inform = Once(lambda text: logger.warning(text)), logger.info
        self._settings, self._outputs = settings, outputs
        self._newest: deque[tuple[Pair, Calibration]] = deque(maxlen=1)
        self._arrived = threading.Condition()
        self._tuned: Settings | None = None
        self._described = ""
        self._rig: Rig | None = None

    def offer(self, pair: Pair, calibration: Calibration) -> None:
        """Called by the executor. It replaces a pair that is still waiting."""
        if pair.skew is not None:
            self.skew.count(pair.skew)
        with self._arrived:
            if self._newest:
                self._drop(BUSY, "frames come faster than they are computed")
            self._newest.append((pair, calibration))
            self._arrived.notify()

    def run(self) -> None:
        stream = self._settings().stream()
        upsampler = stream.upsampler
        self._inform(f"computing on {upsampler.path}: {upsampler.reason}")
        upsampler.warm_up()
        import_module("dsr_ros.messages.rvl")  # which compiles its decoder
        gc.freeze()  # a full collection of Numba's objects would cost a frame
        self.upsampler = upsampler
        while True:
            with self._arrived:
                self._arrived.wait_for(lambda: self._newest)
                pair, calibration = self._newest.pop()
            # The first frame is computed in any case: it shows faults, and builds the tables.
            if self._outputs.wanted or not self.published.total:
                self._attempt(stream, pair, calibration)

    def _attempt(self, stream: Stream, pair: Pair, calibration: Calibration) -> None:
        if time.monotonic() - pair.arrival > self._settings().max_age:
            self._drop(STALE, "frames wait for longer than max_age")
            return
        try:
            self._process(stream, pair, calibration)
        except DeviceLostError:
            raise
        except CalibrationError as error:  # usual at the start, so only reported if it lasts
            self._drop(NO_CALIBRATION, str(error))
        except Exception as error:
            reason = str(error) if isinstance(error, DsrError) else f"a frame failed: {error!r}"
            self._drop(BAD_IMAGE if isinstance(error, ImageError) else FAILED, reason)
            self.warn(reason)
            traceback.clear_frames(error.__traceback__)  # a cycle in them would keep the images

    def _process(self, stream: Stream, pair: Pair, calibration: Calibration) -> None:
        if (settings := self._settings()) is not self._tuned:
            settings.tune(stream)
            self._tuned = settings
        start = time.monotonic()
        frame = DecodedPair.decode(pair, calibration)
        output = Output(frame, stream, settings)
        dense = output.result.depth
        self.compute.count(time.monotonic() - start)
        self._outputs.publish(output)
        self.published.count(time.monotonic() - pair.arrival)
        sample = dense[:: 1 + len(dense) // 48, :: 1 + len(dense) // 48]
        self.valid.count(np.count_nonzero(sample > 0) / sample.size)
        if frame.color is None:
            self.self_guided.count()
        if frame.rig is not self._rig:
            self._describe(frame.rig, stream.upsampler)

    def _describe(self, rig: Rig, upsampler: Upsampler) -> None:
        text = (
            f"{rig.depth.width}x{rig.depth.height} to {rig.output.width}x{rig.output.height} at "
            f"scale {rig.scale(upsampler.scales)}, keeping {rig.view_kept():.0%} of the depth "
            "camera's view"
        )
        if text != self._described:
            self._inform(text)
        self._rig, self._described = rig, text

    def _drop(self, cause: str, reason: str) -> None:
        self.reasons[cause] = reason
        self.drops[cause].count()
