"""A camera with known truth, which also listens to the upsampler and says how it did."""

import itertools
import math
import statistics
import time
from collections import deque
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from dsr_ros.datasets.motorcycle import FOCAL, motorcycle
from dsr_ros.datasets.scene import Scene, known
from dsr_ros.datasets.tum import Tum
from dsr_ros.errors import DsrError
from dsr_ros.evaluation.filters import resized
from dsr_ros.evaluation.metrics import Truth
from dsr_ros.evaluation.shrinking import cropped, shrink
from dsr_ros.files import write_image
from dsr_ros.geometry import Camera
from dsr_ros.messages import camera_info_fields, decode_depth, nanoseconds
from dsr_ros.node.conversion import to_camera_info, to_image
from dsr_ros.node.process import run
from dsr_ros.pictures import side_by_side

SCALE = 4
RATE = 30.0
_NOISE = 0.003  # of the range
_REPORT_SECONDS = 10.0
_SCORED = 6  # frames in each report
_VIEWS = 90


class Exposure(NamedTuple):
    scene: Scene
    coarse: np.ndarray  # uint16 millimetres


Exposures = Callable[[int], Exposure]


def _view(scene: Scene, noise: float | np.ndarray, keep_holes: bool) -> Exposure:
    coarse = shrink(scene, SCALE, "nearest", keep_holes) * (1 + noise)
    return Exposure(scene, np.rint(1000 * np.nan_to_num(coarse)).astype(np.uint16))


def panning() -> tuple[Camera, Exposures]:
    """A window that circles over a real scene."""
    whole = motorcycle()

    def view(index: int) -> Exposure:
        turn = 2 * math.pi * index / _VIEWS
        top, left = round(10 + 10 * math.sin(turn)), round(50 + 50 * math.cos(turn))
        window = np.s_[top : top + 480, left : left + 640]
        noise = np.random.default_rng(index).normal(0, _NOISE, (480 // SCALE, 640 // SCALE))
        return _view(
            Scene(whole.name, whole.color[window], whole.depth[window]), noise, keep_holes=False
        )

    views = [view(index) for index in range(_VIEWS)]
    return Camera(640, 480, FOCAL, FOCAL, 319.5, 239.5), lambda index: views[index % _VIEWS]


def recording(folder: str) -> tuple[Camera, Exposures]:
    """A TUM folder with its depth decimated. The sensor's full depth stands for the truth."""
    tum = Tum(folder)

    @lru_cache(_VIEWS)
    def view(index: int) -> Exposure:
        depth, color = tum.read(tum.frames[index])
        return _view(cropped(Scene(folder, color, known(depth, tum.unit)), SCALE), 0, True)

    first = [view(index) for index in range(min(len(tum.frames), _VIEWS))]  # read ahead
    height, width = first[0].scene.depth.shape
    return tum.camera.zoomed(1, 1, width, height), lambda index: view(index % len(tum.frames))


class Demo(Node):
    def __init__(self, source: str, seconds: str = "", picture: str = "") -> None:
        super().__init__("demo_camera")
        try:
            self._seconds = float(seconds or math.inf)
        except ValueError:
            raise DsrError(f"demo_seconds takes a number, not {seconds!r}") from None
        self._picture = picture
        self._builtin = source.lower() == "true"
        camera, self._views = panning() if self._builtin else recording(source)
        coarse = camera.resized(camera.width // SCALE, camera.height // SCALE)
        self._streams = [
            (
                self.create_publisher(Image, f"demo/{name}/image", 5),
                self.create_publisher(CameraInfo, f"demo/{name}/camera_info", 5),
                camera_info_fields(each),
            )
            for name, each in (("depth", coarse), ("color", camera))
        ]
        self._sent: dict[int, int] = {}  # each stamp's view
        self._delays: list[float] = []
        self._outputs: deque[Image] = deque(maxlen=_VIEWS)
        self._index = itertools.count()
        self.create_subscription(Image, "depth_upsampled/image", self._receive, 5)

    def work(self) -> None:
        while not self._outputs:  # the node is warming up
            self._play(0.2, RATE / 6)
        left = self._seconds
        while left > 0:
            seconds = min(left, _REPORT_SECONDS)
            self._sent, self._delays = {}, []
            self._play(seconds, RATE)
            time.sleep(0.5)  # for the last frames
            self._report(seconds)
            left -= seconds

    def _play(self, seconds: float, rate: float) -> None:
        start = time.monotonic()
        while (elapsed := time.monotonic() - start) < seconds:
            index = next(self._index)
            scene, coarse = self._views(index)
            now = self.get_clock().now()
            self._sent[now.nanoseconds] = index
            header = Header(stamp=now.to_msg(), frame_id="demo_optical_frame")
            for (images, infos, fields), pixels in zip(
                self._streams, (coarse, scene.color), strict=True
            ):
                infos.publish(to_camera_info(fields, header))
                images.publish(to_image(pixels, header))
            time.sleep(max(0, start + (int(elapsed * rate) + 1) / rate - time.monotonic()))

    def _receive(self, message: Image) -> None:
        if nanoseconds(message) in self._sent:
            self._delays.append((self.get_clock().now().nanoseconds - nanoseconds(message)) / 1e6)
            self._outputs.append(message)

    def _report(self, seconds: float) -> None:
        outputs = [each for each in self._outputs.copy() if nanoseconds(each) in self._sent]
        if not outputs:
            raise DsrError("the upsampler has stopped publishing")
        before, after = [], []
        for message in outputs[:: math.ceil(len(outputs) / _SCORED)]:
            scene, coarse = self._views(self._sent[nanoseconds(message)])
            blocks, result = (
                resized(depth, scene.depth.shape, cv2.INTER_NEAREST_EXACT) / np.float32(1000)
                for depth in (coarse, decode_depth(message))
            )
            truth = Truth(scene.depth, unit=1000)
            before.append(truth.score(blocks))
            after.append(truth.score(result))
        reference = "truth" if self._builtin else "sensor's full depth"
        lines = [
            f"{coarse.shape[1]}x{len(coarse)} to {message.width}x{message.height}",
            f"rate    {len(self._delays) / seconds:.1f} Hz: "
            f"{len(self._delays)} of {len(self._sent)} frames came out",
            f"delay   {statistics.median(self._delays):.1f} ms, median from camera to subscriber",
            f"before  {_errors(before)} (nearest neighbour, against the {reference})",
            f"after   {_errors(after)}",
        ]
        if not self._builtin:
            lines.append("        that depth has its own noise, and its edges miss the colour's")
        if self._picture:
            panels = {"colour": scene.color, "before": blocks, "after": result}
            write_image(self._picture, side_by_side({**panels, reference: scene.depth}))
            lines.append(f"picture {self._picture}")
        print("\n".join(lines), flush=True)


def _errors(scores: list[dict[str, float]]) -> str:
    mae, flying = (statistics.mean(each[name] for each in scores) for name in ("mae", "flying"))
    return f"mean error {mae:.1f} mm, flying pixels {flying:.2f} %"


if __name__ == "__main__":
    run(Demo)
