import time

from dsr_ros.messages import Pair
from dsr_ros.node.backlog import Backlog
from dsr_ros.node.health import BUSY, Health


def survivors(holds, cost):
    """Which frames of a burst are worked on, given how long each has waited for its colour."""
    health = Health()
    backlog, now = Backlog(health), time.monotonic()
    backlog.put(Pair("first", arrival=now - min(holds)), None)
    backlog.take(cost)
    for number, hold in enumerate(holds):
        backlog.put(Pair(number, arrival=now - hold), None)
    return [backlog.take(cost)[0].depth for _ in range(len(holds) - health.drops[BUSY].total)]


def test_a_burst_that_waited_for_colour_is_worked_off_in_order():
    assert survivors(holds=[50, 40, 30, 20, 10, 0], cost=9) == [0, 1, 2, 3, 4, 5]


def test_slow_computation_leaves_the_newest_however_late_the_colour_always_is():
    assert survivors(holds=[50] * 6, cost=9) == [5]
