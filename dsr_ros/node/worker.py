"""The work on frames, which happens off the executor."""

import gc
import time
import traceback
from collections import deque
from collections.abc import Callable

import numpy as np
from rclpy.impl.rcutils_logger import RcutilsLogger

from dsr_ros import Stream
from dsr_ros.errors import DeviceLostError, DsrError
from dsr_ros.messages import (
    Calibration,
    CalibrationError,
    DecodedPair,
    ImageError,
    Output,
    Pair,
    Settings,
)
from dsr_ros.messages.units import range_problem
from dsr_ros.node.backlog import Backlog
from dsr_ros.node.health import BAD_IMAGE, FAILED, NO_CALIBRATION, TOO_OLD, Health, Once
from dsr_ros.node.outputs import Outputs
from dsr_ros.warmup import load_kernels

_INSPECTION_PERIOD = 0.25  # seconds between looks at what the images hold


class Worker:
    def __init__(
        self, settings: Callable[[], Settings], outputs: Outputs, logger: RcutilsLogger
    ) -> None:
        self.health = Health()
        self.backlog = Backlog(self.health)
        self.path = ""  # where it computes; set once it is warm
        self.warn, self._inform = Once(lambda text: logger.warning(text)), logger.info
        self._settings, self._outputs = settings, outputs
        self._costs = deque([0.0, 0.0], maxlen=2)  # seconds that the latest frames took
        self._tuned: Settings | None = None
        self._summary = ""
        self._sizes: tuple = ()

    def run(self) -> None:
        stream = self._settings().stream()
        upsampler = stream.upsampler
        self._inform(f"computing on {upsampler.path}: {upsampler.reason}")
        load_kernels(upsampler)
        gc.freeze()  # a full collection of Numba's objects would cost a frame
        self.path = upsampler.path
        while True:
            self.attempt(stream, *self.backlog.take(self._usual_cost))

    @property
    def needed(self) -> bool:
        """The first frame is computed in any case: it shows faults, and builds the tables."""
        return bool(self._outputs.wanted) or not self.health.published.total

    def attempt(self, stream: Stream, pair: Pair, calibration: Calibration) -> None:
        """Publish a pair's output, or count why not."""
        try:
            if self.needed and self._fresh(pair):
                self._process(stream, pair, calibration)
        except DeviceLostError:
            raise
        except CalibrationError as error:  # usual at the start, so only reported if it lasts
            self.health.drop(NO_CALIBRATION, str(error))
        except Exception as error:
            reason = str(error) if isinstance(error, DsrError) else f"a frame failed: {error!r}"
            self.health.drop(BAD_IMAGE if isinstance(error, ImageError) else FAILED, reason)
            self.warn(reason)
            traceback.clear_frames(error.__traceback__)  # a cycle in them would keep the images

    @property
    def _usual_cost(self) -> float:
        """Without a single slow frame, such as one that builds tables or compiles."""
        return min(self._costs)

    def _fresh(self, pair: Pair, excused: float = 0.0) -> bool:
        if time.monotonic() - pair.arrival - excused <= self._settings().max_age:
            return True
        self.health.drop(TOO_OLD, "frames wait for longer than max_age")
        return False

    def _process(self, stream: Stream, pair: Pair, calibration: Calibration) -> None:
        if (settings := self._settings()) is not self._tuned:
            settings.tune(stream)
            self._tuned = settings
        calibration.settings = settings
        start, usual = time.monotonic(), self._usual_cost
        decoded = DecodedPair.decode(pair, calibration)
        output = Output(decoded, stream, settings)
        messages = self._outputs.messages(output)
        cost = time.monotonic() - start
        self._costs.append(cost)
        self.health.compute.count(cost)
        self._describe(decoded, stream)
        if self._fresh(pair, excused=min(usual, cost)):
            self._outputs.publish(messages)
            self.health.count_published(pair, guided=decoded.color is not None)
            if not self.health.valid.total or self.health.valid.idle > _INSPECTION_PERIOD:
                self._inspect(decoded, output.result.depth)

    def _inspect(self, decoded: DecodedPair, depth: np.ndarray) -> None:
        step = 1 + len(depth) // 48
        self.health.valid.count(float(np.mean(depth[::step, ::step] > 0)))
        # With the unit stated, limits that remove most of a scene are what the user asked for.
        doubtful = decoded.rig.unit is None
        self.health.range_problem = range_problem(decoded.depth, decoded.rig) if doubtful else ""

    def _describe(self, decoded: DecodedPair, stream: Stream) -> None:
        """Log the settings in force and the sizes, whenever they change."""
        rig = decoded.rig
        sizes = rig.depth.shape, rig.output.shape
        if decoded.summary != self._summary:
            self._inform(f"settings in force: {decoded.summary}")
        if sizes != self._sizes:
            self._inform(
                f"{rig.depth.width}x{rig.depth.height} to {rig.output.width}x{rig.output.height} "
                f"at scale {rig.scale(stream.upsampler.scales)}, keeping {rig.view_kept():.0%} of "
                "the depth camera's view"
            )
        self._summary, self._sizes = decoded.summary, sizes
