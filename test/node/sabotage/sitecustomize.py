"""On a node's PYTHONPATH, this makes its computation fail or dawdle at a depth image's bidding."""

import os
import signal
import sys
import time

if any(argument.endswith("/dsr_ros/upsample") for argument in sys.orig_argv):
    if os.environ.get("CRASH_AT_START"):
        os.kill(os.getpid(), signal.SIGSEGV)

    from dsr_ros import DeviceLostError, Stream

    compute = Stream.__call__

    def sabotaged(self, depth, *args, **kwargs):
        order = depth[0, 0] if depth.dtype == "uint16" else 0
        if order == 1:
            raise ZeroDivisionError("sabotage")
        if order == 2:
            raise DeviceLostError("the GPU is lost")
        if 100 <= order < 1000:
            time.sleep(order / 1000)
            depth = depth.copy()
            depth[0, 0] = depth[0, 1]  # the order is no reading
        return compute(self, depth, *args, **kwargs)

    Stream.__call__ = sabotaged
