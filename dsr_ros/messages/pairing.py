"""Each depth message with the colour message nearest to it in time, or with none."""

import math
from collections import deque
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

from dsr_ros.settings.parameters import Settings

_SECOND = 1_000_000_000
_REMEMBERED = 4  # times of each stream, which give its period
_JITTER = 0.05  # of a period, by which a steady camera's frame may be early


def nanoseconds(message: Any) -> int:
    stamp = message.header.stamp
    return stamp.sec * _SECOND + stamp.nanosec


@dataclass(frozen=True)
class Pair:
    depth: Any
    color: Any = None
    color_stamp: bool = True  # whether the output takes the colour's stamp
    skew: float | None = None  # seconds from the nearest colour to the depth, less the offset
    arrival: float = 0.0  # as given to `add_depth`
    by_arrival: bool = False  # the stamps stand still, so they played no part

    @property
    def stamp(self) -> Any:
        lends = self.color is not None and self.color_stamp
        return (self.color if lends else self.depth).header.stamp


class _Times(NamedTuple):
    stamp: int  # nanoseconds, on the colour's clock
    arrival: float  # seconds
    zero: bool  # whether the message's own stamp is zero


class Pairer:
    """Every depth message comes out exactly once, in order, as soon as its partner is certain.

    Unlike message_filters' own synchronisers it waits for the nearest colour and not the first
    within reach, lets depth through alone, and survives stamps that jump back. While stamps stand
    still, the times of arrival take their place, and each colour image serves once at most.

    If `live`, depth does not wait for a slower colour camera whose next frame is not due yet.
    """

    def __init__(self, settings: Settings, queue_size: int = 60, live: bool = False) -> None:
        self._settings, self._queue_size, self._live = settings, queue_size, live
        self._waiting: deque[tuple[_Times, Any]] = deque()
        self._colors: deque[tuple[_Times, Any]] = deque(maxlen=queue_size)
        self._depth_times: deque[_Times] = deque(maxlen=_REMEMBERED)
        self._color_times: deque[_Times] = deque(maxlen=_REMEMBERED)
        self._first = _Times(0, 0.0, False)
        self._used: _Times | None = None  # the colour that was last in a pair
        self._lent: int | None = None  # the colour stamp that an output last took

    def add_depth(self, message: Any, arrival: float = 0.0) -> list[Pair]:
        own = nanoseconds(message)
        times = _Times(own - round(self._settings.stamp_offset * _SECOND), arrival, own == 0)
        pairs = []
        if self._depth_times and times.stamp < (before := self._depth_times[-1].stamp):
            pairs = self.flush()
            if self._colors and 2 * self._colors[-1][0].stamp > times.stamp + before:
                self._forget_colors()  # colour has yet to jump
            self._depth_times.clear()
            self._lent = None
        if not self._depth_times:
            self._first = times
        self._depth_times.append(times)
        self._waiting.append((times, message))
        return pairs + self._ready()

    def add_color(self, message: Any, arrival: float = 0.0) -> list[Pair]:
        stamp = nanoseconds(message)
        if self._color_times and stamp < self._color_times[-1].stamp:
            self._forget_colors()
        self._color_times.append(_Times(stamp, arrival, stamp == 0))
        self._colors.append((self._color_times[-1], message))
        return self._ready()

    def flush(self, arrived_before: float = math.inf) -> list[Pair]:
        """Stop waiting for colour: for all depth, or for what arrived before a given time."""
        pairs = []
        while self._waiting and self._waiting[0][0].arrival < arrived_before:
            pairs.append(self._release())
        return pairs + self._ready()

    @property
    def _by_arrival(self) -> bool:
        """Whether the stamps say nothing. A stamp that one stream repeats marks an old image."""
        depth, color = self._depth_times, self._color_times
        if any(_repeats(times) and times[-1].zero for times in (depth, color)):
            return True
        return _repeats(depth) and (len(color) < 2 or _repeats(color))

    def _time(self, times: _Times) -> int:
        return round(times.arrival * _SECOND) if self._by_arrival else times.stamp

    def _period(self, stream: deque[_Times]) -> int:
        """The shortest recent interval, so that a lost frame does not count; 0 while unknown."""
        return min((b - a for a, b in pairwise(map(self._time, stream))), default=0)

    @property
    def _reach(self) -> float:
        """How far from depth its colour may lie. Arrivals scatter more than stamps do."""
        reach = self._settings.max_skew * _SECOND
        if not self._by_arrival:
            return reach
        wait = self._settings.color_wait * _SECOND
        return max(reach, min(wait, self._period(self._depth_times) / 2))

    def _forget_colors(self) -> None:
        self._colors.clear()
        self._color_times.clear()

    def _forget_used_color(self) -> None:
        if self._colors and self._colors[0][0] is self._used and self._by_arrival:
            self._colors.popleft()

    def _ready(self) -> list[Pair]:
        pairs = []
        self._forget_used_color()
        while self._waiting and self._settled(self._time(self._waiting[0][0])):
            pairs.append(self._release())
            self._forget_used_color()
        return pairs

    def _settled(self, time: int) -> bool:
        """Whether no better colour can be expected for the depth at `time`."""
        if self._settings.scale or len(self._waiting) > self._queue_size:
            return True
        newest = self._time(self._color_times[-1] if self._color_times else self._first)
        period = self._period(self._color_times)
        if self._colors and time - newest <= min(self._reach, period / 2):
            return True
        steady = self._live and len(self._color_times) == _REMEMBERED and not self._by_arrival
        if steady and time + self._reach < newest + (1 - _JITTER) * period:
            return True
        # Colour that is a second behind has stopped, or runs on another clock.
        return len(self._depth_times) > 1 and self._time(self._depth_times[-2]) - newest > _SECOND

    def _release(self) -> Pair:
        times, depth = self._waiting.popleft()
        alone = Pair(depth, arrival=times.arrival, by_arrival=self._by_arrival)
        self._forget_used_color()
        if not self._colors:
            return alone
        taken, color = self._nearest_color(self._time(times))
        skew = self._time(times) - self._time(taken)
        if abs(skew) > self._reach:
            return alone if alone.by_arrival else replace(alone, skew=skew / _SECOND)
        # Where depth is the faster stream, only the frame nearest to a colour takes its stamp.
        nearest = abs(skew) <= (self._period(self._depth_times) or math.inf) / 2
        own = self._settings.keep_depth_stamp or self._settings.view == "depth"
        lends = (
            nearest and taken.stamp != self._lent and not (own or (taken.zero and alone.by_arrival))
        )
        self._used, self._lent = taken, taken.stamp if lends else self._lent
        return replace(alone, color=color, color_stamp=lends, skew=skew / _SECOND)

    def _nearest_color(self, time: int) -> tuple[_Times, Any]:
        """Earlier ones are forgotten, since no later depth can be nearer to them."""
        while len(self._colors) > 1:
            first, second = (self._time(self._colors[index][0]) for index in (0, 1))
            if first != second and abs(second - time) >= abs(first - time):
                break
            self._colors.popleft()
        return self._colors[0]


def _repeats(stream: deque[_Times]) -> bool:
    return len(stream) > 1 and stream[-1].stamp == stream[-2].stamp
