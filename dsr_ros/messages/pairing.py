"""Each depth message with the colour message nearest to it in time, or with none."""

import math
from collections import deque
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from dsr_ros.settings.parameters import Settings

_SECOND = 1_000_000_000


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

    @property
    def stamp(self) -> Any:
        lends = self.color is not None and self.color_stamp
        return (self.color if lends else self.depth).header.stamp


class Pairer:
    """Every depth message comes out exactly once, in order, as soon as its partner is certain.

    Unlike message_filters' own synchronisers it waits for the nearest colour and not the first
    within reach, lets depth through alone, and survives stamps that jump back.
    """

    def __init__(self, settings: Settings, queue_size: int = 60) -> None:
        self._settings, self._queue_size = settings, queue_size
        self._waiting: deque[tuple[int, Any, float]] = deque()
        self._colors: deque[tuple[int, Any]] = deque(maxlen=queue_size)
        self._depth_stamps: deque[int] = deque(maxlen=4)
        self._color_stamps: deque[int] = deque(maxlen=4)
        self._first = 0
        self._lent: int | None = None

    def add_depth(self, message: Any, arrival: float = 0.0) -> list[Pair]:
        stamp = nanoseconds(message) - round(self._settings.stamp_offset * _SECOND)
        pairs = []
        if self._depth_stamps and stamp < self._depth_stamps[-1]:
            pairs = self.flush()
            if self._colors and 2 * self._colors[-1][0] > stamp + self._depth_stamps[-1]:
                self._forget_colors()  # colour has yet to jump
            self._depth_stamps.clear()
            self._lent = None
        if not self._depth_stamps:
            self._first = stamp
        self._depth_stamps.append(stamp)
        self._waiting.append((stamp, message, arrival))
        return pairs + self._ready()

    def add_color(self, message: Any) -> list[Pair]:
        stamp = nanoseconds(message)
        if self._color_stamps and stamp <= self._color_stamps[-1]:
            self._forget_colors()
        self._color_stamps.append(stamp)
        self._colors.append((stamp, message))
        return self._ready()

    def flush(self, arrived_before: float = math.inf) -> list[Pair]:
        """Stop waiting for colour: for all depth, or for what arrived before a given time."""
        pairs = []
        while self._waiting and self._waiting[0][2] < arrived_before:
            pairs.append(self._release())
        return pairs + self._ready()

    @property
    def _reach(self) -> float:
        return self._settings.max_skew * _SECOND

    def _forget_colors(self) -> None:
        self._colors.clear()
        self._color_stamps.clear()

    def _ready(self) -> list[Pair]:
        pairs = []
        while self._waiting and self._settled(self._waiting[0][0]):
            pairs.append(self._release())
        return pairs

    def _settled(self, stamp: int) -> bool:
        """Whether no better colour can be expected for the depth at `stamp`."""
        if self._settings.scale or len(self._waiting) > self._queue_size:
            return True
        newest = self._color_stamps[-1] if self._color_stamps else self._first
        unbeatable = min(self._reach, _period(self._color_stamps) / 2)
        if self._colors and stamp - newest <= unbeatable:
            return True
        # Colour that is a second behind has stopped, or runs on another clock.
        return len(self._depth_stamps) > 1 and self._depth_stamps[-2] - newest > _SECOND

    def _release(self) -> Pair:
        stamp, depth, arrival = self._waiting.popleft()
        colors = self._colors
        if not colors:
            return Pair(depth, arrival=arrival)
        while len(colors) > 1 and abs(colors[1][0] - stamp) < abs(colors[0][0] - stamp):
            colors.popleft()
        taken, color = colors[0]
        skew = stamp - taken
        if abs(skew) > self._reach:
            return Pair(depth, skew=skew / _SECOND, arrival=arrival)
        # Where depth is the faster stream, only the frame nearest to a colour takes its stamp.
        nearest = abs(skew) <= (_period(self._depth_stamps) or math.inf) / 2
        lends = nearest and taken != self._lent and not self._settings.keep_depth_stamp
        self._lent = taken if lends else self._lent
        return Pair(depth, color, lends, skew / _SECOND, arrival)


def _period(stamps: deque[int]) -> int:
    """The shortest recent interval, so that a lost frame does not count; 0 while unknown."""
    return min((later - earlier for earlier, later in pairwise(stamps)), default=0)
