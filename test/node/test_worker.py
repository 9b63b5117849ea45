import gc
import time
import weakref

from stand_ins import StandIn

from dsr_ros import Upsampler
from dsr_ros.messages import Calibration, Pair, Settings, find_source
from dsr_ros.node.health import BAD_IMAGE
from dsr_ros.node.outputs import Outputs
from dsr_ros.node.worker import Worker

NAMED = Settings(depth_topic="depth/image", color_topic="color/image")


def test_a_bad_frame_is_freed_without_waiting_for_the_collector(node):
    worker = Worker(Settings, Outputs(node), node.get_logger())
    stream = Upsampler(device="cpu").stream()
    depth = StandIn(node).send()["depth"]
    depth.encoding = "cmyk"
    pair = Pair(depth, arrival=time.monotonic() + 60)
    kept = weakref.ref(pair)
    gc.disable()
    try:
        worker.attempt(stream, pair, Calibration(find_source({}, NAMED)))
        del pair
        assert worker.health.drops[BAD_IMAGE].total == 1 and kept() is None
    finally:
        gc.enable()
