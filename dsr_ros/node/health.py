"""Rates, counts and delays, and a log that says each thing once."""

import re
import statistics
import time
from collections import deque
from collections.abc import Callable

from dsr_ros.messages import Pair

# Why a frame is dropped.
BUSY, TOO_OLD, BAD_IMAGE, NO_CALIBRATION, FAILED = CAUSES = (
    "busy",
    "too old",
    "bad image",
    "no calibration",
    "error",
)

_WINDOW = 2.0  # seconds that rates and medians look back
_MEMORY = 10.0  # seconds after which a problem that has gone away is news again


class Rate:
    """How often something happens, and the median of a value that comes with it."""

    def __init__(self) -> None:
        self.total = 0
        self._start = time.monotonic()
        self._recent: deque[tuple[float, float]] = deque(maxlen=512)

    def count(self, value: float = 0.0) -> None:
        self.total += 1
        self._recent.append((time.monotonic(), value))

    @property
    def idle(self) -> float:
        """Seconds since the last time, or since the start."""
        return time.monotonic() - (self._recent[-1][0] if self._recent else self._start)

    @property
    def active(self) -> bool:
        return bool(self._recent) and self.idle < _WINDOW

    @property
    def recent(self) -> int:
        """How many times it has happened lately."""
        return len(self._window())

    @property
    def hertz(self) -> float:
        times = [when for when, _ in self._window()]
        return (len(times) - 1) / (times[-1] - times[0]) if len(set(times)) > 1 else 0.0

    @property
    def median(self) -> float:
        return statistics.median([value for _, value in self._window()] or [float("nan")])

    @property
    def spread(self) -> float:
        values = [value for _, value in self._window()] or [0.0]
        return max(values) - min(values)

    def _window(self) -> list[tuple[float, float]]:
        since = time.monotonic() - _WINDOW
        return [entry for entry in self._recent.copy() if entry[0] > since]


class Health:
    """What has become of the frames. Values are in seconds, but for `valid`."""

    def __init__(self) -> None:
        self.held = Rate()  # how long depth waited for its colour
        self.skew = Rate()
        self.compute = Rate()
        self.published = Rate()  # with the delay since arrival
        self.self_guided = Rate()
        self.by_arrival = Rate()
        self.valid = Rate()  # the share of pixels
        self.range_problem = ""
        self.drops = {cause: Rate() for cause in CAUSES}
        self.reasons: dict[str, str] = {}  # the latest for each cause

    def count_paired(self, pair: Pair) -> None:
        self.held.count(time.monotonic() - pair.arrival)
        if pair.skew is not None:
            self.skew.count(pair.skew)

    def count_published(self, pair: Pair, guided: bool) -> None:
        self.published.count(time.monotonic() - pair.arrival)
        if not guided:
            self.self_guided.count()
        if pair.by_arrival:
            self.by_arrival.count()

    def drop(self, cause: str, reason: str) -> None:
        self.reasons[cause] = reason
        self.drops[cause].count()


def gist(message: str) -> str:
    """A message without its numbers."""
    return re.sub(r"[-+]?\b\d+\b", "", message)


class Once:
    """Passes on a message unless its gist has been coming up all along."""

    def __init__(self, log: Callable[[str], object]) -> None:
        self._log = log
        self._seen: dict[str, float] = {}

    def __call__(self, message: str) -> None:
        now, kind = time.monotonic(), gist(message)
        recent = {key: when for key, when in self._seen.items() if now - when < _MEMORY}
        self._seen = {**recent, kind: now}
        if kind not in recent:
            self._log(message)
