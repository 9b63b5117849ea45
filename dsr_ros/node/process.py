"""The life of a node's process: ROS on the main thread, the work beside it, and a prompt end."""

import ctypes
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NoReturn

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.utilities import remove_ros_args

from dsr_ros.errors import DeviceLostError, DsrError

RESTART = os.EX_TEMPFAIL  # the exit status after which the launch file starts the node again
STEADY = Clock(clock_type=ClockType.STEADY_TIME)  # sim time may stand still or jump

_LIBC = ctypes.CDLL("libc.so.6")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def run(create: Callable[..., Node]) -> NoReturn:
    """Create a node from the command's arguments, and spin it while its `work` method runs."""
    interrupted, status = threading.Event(), 0
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: interrupted.set())
    _LIBC.mallopt(_M_ARENA_MAX, 1)  # malloc_trim leaves the top of every further arena alone
    # Let each frame's large messages reuse the last one's pages, since page faults are slow.
    _LIBC.mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # the most that glibc allows
    _LIBC.mallopt(_M_TRIM_THRESHOLD, 128 << 20)
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        _serve(create(*remove_ros_args(sys.argv)[1:]), interrupted)
    except (DsrError, OSError) as error:
        get_logger("dsr_ros").fatal(str(error))
        status = RESTART if isinstance(error, DeviceLostError) else 1
    except Exception:
        traceback.print_exc()
        status = 1
    rclpy.shutdown()
    sys.stdout.flush()
    os._exit(status)  # the work may be inside a compiler or a lost GPU, which nothing interrupts


def _serve(node: Node, interrupted: threading.Event) -> None:
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    # This gives back the memory of freed images, and sees to it that every wait ends.
    node.create_timer(1.0, lambda: _LIBC.malloc_trim(0), clock=STEADY)
    work: Future[None] = ThreadPoolExecutor(1, "work").submit(node.work)
    try:
        while not (interrupted.is_set() or work.done()):
            executor.spin_once()
        if not interrupted.is_set():
            work.result()
    finally:
        executor.shutdown()
        node.destroy_node()
