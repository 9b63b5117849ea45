"""A camera with known truth, which also listens to the upsampler and says how it did."""

import itertools
import math
import statistics
import time
from collections import deque

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from dsr_ros.demo.comparison import Comparison, describe
from dsr_ros.demo.footage import recorded, simulated
from dsr_ros.errors import DsrError
from dsr_ros.files import write_image
from dsr_ros.messages import camera_info_fields, nanoseconds
from dsr_ros.node.conversion import to_camera_info, to_image
from dsr_ros.node.process import run
from dsr_ros.simulation.sequences import RATE

_REPORT_SECONDS, _PATIENCE = 10.0, 5.0
_KEPT, _SCORED = 90, 6  # outputs: the latest, and those of them that each report scores


class Demo(Node):
    def __init__(self, source: str, seconds: str = "", picture: str = "") -> None:
        super().__init__("demo_camera")
        try:
            self._seconds = float(seconds or math.inf)
        except ValueError:
            raise DsrError(f"demo_seconds takes a number, not {seconds!r}") from None
        self._picture = picture
        self._footage = simulated() if source.lower() == "true" else recorded(source)
        camera = self._footage.camera
        coarse = camera.resized(*self._footage.exposure(0).depth.shape[::-1])
        self._streams = [
            (
                self.create_publisher(Image, f"demo/{name}/image", 5),
                self.create_publisher(CameraInfo, f"demo/{name}/camera_info", 5),
                camera_info_fields(each),
            )
            for name, each in (("depth", coarse), ("color", camera))
        ]
        self._sent: dict[int, int] = {}  # each stamp's frame number
        self._delays: list[float] = []
        self._outputs: deque[Image] = deque(maxlen=_KEPT)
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
            self._await_last_frame()
            self._report(seconds)
            left -= seconds

    def _play(self, seconds: float, rate: float) -> None:
        start = time.monotonic()
        while (elapsed := time.monotonic() - start) < seconds:
            index = next(self._index)
            exposure = self._footage.exposure(index)
            now = self.get_clock().now()
            self._sent[now.nanoseconds] = index
            header = Header(stamp=now.to_msg(), frame_id="demo_optical_frame")
            for (images, infos, fields), pixels in zip(
                self._streams, (exposure.depth, exposure.color), strict=True
            ):
                infos.publish(to_camera_info(fields, header))
                images.publish(to_image(pixels, header))
            time.sleep(max(0, start + (int(elapsed * rate) + 1) / rate - time.monotonic()))

    def _await_last_frame(self) -> None:
        """The node always works on the newest frame, so that one comes out, however late."""
        deadline, last = time.monotonic() + _PATIENCE, max(self._sent)
        while nanoseconds(self._outputs[-1]) != last and time.monotonic() < deadline:
            time.sleep(0.05)

    def _receive(self, message: Image) -> None:
        if nanoseconds(message) in self._sent:
            self._delays.append((self.get_clock().now().nanoseconds - nanoseconds(message)) / 1e6)
            self._outputs.append(message)

    def _report(self, seconds: float) -> None:
        outputs = [each for each in self._outputs.copy() if nanoseconds(each) in self._sent]
        if not outputs:
            raise DsrError("the upsampler has stopped publishing")
        footage = self._footage
        frames = [
            Comparison(footage, footage.exposure(self._sent[nanoseconds(each)]), each)
            for each in outputs[:: -math.ceil(len(outputs) / _SCORED)]
        ]
        height, width = footage.exposure(0).depth.shape
        lines = [
            f"{width}x{height} to {outputs[-1].width}x{outputs[-1].height}",
            f"rate    {len(self._delays) / seconds:.1f} Hz: "
            f"{len(self._delays)} of {len(self._sent)} frames came out",
            f"delay   {statistics.median(self._delays):.1f} ms, median from camera to subscriber",
            f"before  {describe([each.errors(each.before) for each in frames])}",
            f"after   {describe([each.errors(each.after) for each in frames])}",
            f"        against the {'; '.join(filter(None, (footage.reference, footage.caveat)))}",
        ]
        if self._picture:
            write_image(self._picture, frames[0].picture())
            lines.append(f"picture {self._picture}")
        print("\n".join(lines), flush=True)


if __name__ == "__main__":
    run(Demo)
