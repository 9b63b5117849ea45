"""The launch file in a process of its own, and a consumer of what it publishes."""

import os
import re
import runpy
import signal
import subprocess
import tempfile
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from message_filters import Subscriber, TimeSynchronizer
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from sensor_msgs.msg import CameraInfo, Image
from stand_ins import WALL

from dsr_ros.messages import decode_depth, nanoseconds

PATIENCE = 300  # seconds; a first start compiles kernels, perhaps on a busy machine
LAUNCH = "ros2", "launch", "dsr_ros", "upsample.launch.py"
SABOTAGE = {"PYTHONPATH": f"{Path(__file__).parent / 'sabotage'}:{os.environ['PYTHONPATH']}"}


def use_large_message_profile():
    """What docs/cameras.md asks of a driver. It has to come before `rclpy.init`."""
    launch_file = Path(__file__).parents[2] / "launch" / "upsample.launch.py"
    os.environ.update(runpy.run_path(launch_file)["transport"]())


def spin(node, seconds):
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        rclpy.spin_once(node, timeout_sec=left)


def until(node, condition, repeat=None, period=0.05):
    """Spins, and does `repeat` once a period, until the condition gives something."""
    deadline, due = time.monotonic() + PATIENCE, 0
    while not (result := condition()):
        assert time.monotonic() < deadline, "what was waited for never came"
        if repeat and time.monotonic() > due:
            repeat()
            due = time.monotonic() + period
        rclpy.spin_once(node, timeout_sec=0.02)
    return result


class Process:
    """A command with its log. Leaving the `with` block presses Ctrl-C."""

    def __init__(self, *command, env=None):
        self._folder = tempfile.TemporaryDirectory()
        self._log, self._mark = Path(self._folder.name, "output"), 0
        env = {
            **os.environ,
            "ROS_LOG_DIR": self._folder.name,
            "PYTHONUNBUFFERED": "1",
            **(env or {}),
        }
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                command,
                env=env,
                stdout=log,
                stderr=log,
                cwd=self._folder.name,
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        try:
            self.interrupt()
        finally:
            self.signal(signal.SIGKILL)
            if failure:
                print(self._log.read_text(), end="")
            self._folder.cleanup()

    @property
    def log(self):
        """What has been written since `forget`."""
        return self._log.read_text()[self._mark :]

    def forget(self):
        self._mark += len(self.log)

    def said(self, pattern):
        running = self.process.poll() is None
        found = re.findall(pattern, self.log)
        assert found or running, f"it ended without saying {pattern!r}"
        return found

    def upsampler(self):
        family = psutil.Process(self.process.pid).children()
        return next(p for p in family if any(a.endswith("/upsample") for a in p.cmdline()))

    def signal(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def interrupt(self):
        self.signal(signal.SIGINT)
        return self.wait()

    def wait(self):
        return self.process.wait(PATIENCE)


def launch(*arguments, env=None):
    return Process(*LAUNCH, *arguments, env=env)


class Consumer:
    """Takes depth, camera_info and colour through exact synchronisers, like RTAB-Map."""

    def __init__(self, node, namespace=""):
        self.node, self._name = node, f"{namespace}/depth_upsampler"
        self.frames, self.with_color = deque(maxlen=200), deque(maxlen=200)
        self.status, self.figures, self.reports = None, {}, 0
        kinds = {"image": Image, "camera_info": CameraInfo, "color": Image}
        inputs = [Subscriber(node, kinds[n], f"{namespace}/depth_upsampled/{n}") for n in kinds]
        TimeSynchronizer(inputs[:2], 200).registerCallback(lambda *each: self.frames.append(each))
        self._triples = TimeSynchronizer(inputs, 200)
        self._triples.registerCallback(lambda *each: self.with_color.append(each))
        node.create_subscription(DiagnosticArray, "/diagnostics", self._diagnose, 10)

    def _diagnose(self, report):
        for status in report.status:
            if status.name == self._name:
                self.status, self.reports = status, self.reports + 1
                self.figures = {each.key: each.value for each in status.values}

    def count(self, figure):
        return int(self.figures.get(figure, 0))

    def says(self, pattern):
        return self.status and re.search(pattern, self.status.message)

    def next_frame(self, send, color=True, period=0.05):
        """Repeats `send` until one of its own frames has come through."""
        stamps = set()
        outputs = self.with_color if color else self.frames

        def repeat():
            stamps.update(map(nanoseconds, send().values()))

        def answer():
            return next((each for each in outputs if nanoseconds(each[0]) in stamps), None)

        return until(self.node, answer, repeat, period)

    def answer(self, message):
        """Waits for the output that has this message's stamp."""

        def found():
            return [each for each in self.frames if each[0].header.stamp == message.header.stamp]

        return until(self.node, found)[0]

    def call(self, kind, service, **request):
        client = self.node.create_client(kind, f"{self._name}/{service}")
        futures = []  # a response can be lost while the two ends are still being matched
        until(self.node, client.service_is_ready)
        (answer, *_) = until(
            self.node,
            lambda: [future.result() for future in futures if future.done()],
            lambda: futures.append(client.call_async(kind.Request(**request))),
            period=2,
        )
        return answer

    def set(self, **values):
        parameters = [Parameter(name, value=v).to_parameter_msg() for name, v in values.items()]
        results = self.call(SetParameters, "set_parameters", parameters=parameters).results
        return all(result.successful for result in results)


def metres(message):
    depth = decode_depth(message)
    return depth if depth.dtype == np.float32 else np.where(depth, depth / 1000, np.nan)


def shows_wall(message, share=1.0):
    """Whether at least this share of pixels is valid, and all of those lie on the wall."""
    depth = metres(message)
    return np.isfinite(depth).mean() >= share and not (np.abs(depth - WALL) > 0.003).any()
