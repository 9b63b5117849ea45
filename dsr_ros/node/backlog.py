"""The pairs that wait for the worker."""

import threading
from collections import deque

from dsr_ros.messages import Calibration, Pair
from dsr_ros.node.health import BUSY, Health

_SLACK = 0.035  # seconds by which older pairs may always delay the newest: a frame at 30 Hz
_CAPACITY, _FIRST_CAPACITY = 16, 4  # pairs; the second holds until the cost is known


class Backlog:
    """A queue that keeps a burst which can be worked off, and otherwise only its newest pairs.

    Depth comes in bursts when some frames wait for their colour longer than others. Working those
    off in order may delay the newest by that difference; any longer, and the oldest are dropped.
    """

    def __init__(self, health: Health) -> None:
        self._health, self._cost = health, 0.0
        self._pairs: deque[tuple[Pair, Calibration]] = deque()
        self._arrived = threading.Condition()

    def put(self, pair: Pair, calibration: Calibration) -> None:
        self._health.count_paired(pair)
        with self._arrived:
            self._pairs.append((pair, calibration))
            self._trim()
            self._arrived.notify()

    def take(self, cost: float) -> tuple[Pair, Calibration]:
        """Wait for the next pair to work on, given the seconds that each one takes."""
        with self._arrived:
            self._cost = cost
            self._trim()
            self._arrived.wait_for(lambda: self._pairs)
            return self._pairs.popleft()

    def _trim(self) -> None:
        room = _FIRST_CAPACITY
        if self._cost:
            room = min(_CAPACITY, 1 + int((_SLACK + self._health.held.spread) / self._cost))
        while len(self._pairs) > room:
            self._pairs.popleft()
            self._health.drop(BUSY, "frames come faster than they are computed")
