"""A camera's topics, subscribed in the way that their publishers offer."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from message_filters import SimpleFilter
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription, SubscriptionEventCallbacks
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from tf2_msgs.msg import TFMessage

from dsr_ros.messages import Calibration, Pair, Pairer, Source, TransformTree, nanoseconds
from dsr_ros.node.health import Rate

LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_PAIRING_QUEUE = 16
_RARE = 1.0  # Hz


class Follower(SimpleFilter):
    """A message filter whose subscription is made anew whenever the publishers' offer changes."""

    def __init__(self, node: Node, topic: str, kinds: list[type], latch: bool = False) -> None:
        super().__init__()
        self.topic, self.rate = topic, Rate()
        self._node, self._latch = node, latch
        self._kinds = {f"sensor_msgs/msg/{kind.__name__}": kind for kind in kinds}
        self._subscription: Subscription | None = None
        self._offer: tuple[type, bool, bool] | None = None
        self.absence = ""  # what to say while it has no publisher
        self._paused = False
        self.registerCallback(lambda _: self.rate.count())

    @property
    def silence(self) -> str:
        """Why nothing arrives."""
        return self.absence or f"{self.topic} has a publisher, but no message arrives"

    def follow(self, resting: bool = False) -> None:
        """While `resting`, a busy topic is let go. A rare message might never come again."""
        self._paused = resting and (self._paused or self.rate.hertz > _RARE)
        if self._paused:
            self.close()
        everyone = self._node.get_publishers_info_by_topic(self.topic)
        offers = [each.qos_profile for each in everyone if each.topic_type in self._kinds]
        if not offers:
            kinds = " or ".join(self._kinds)
            self.absence = f"nobody publishes {kinds + ' on ' if everyone else ''}{self.topic}"
            return
        self.absence = ""
        kind = next(self._kinds[e.topic_type] for e in everyone if e.topic_type in self._kinds)
        reliable = all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in offers)
        latched = self._latch and all(qos.durability == LATCHED.durability for qos in offers)
        if self._paused or self._offer == (kind, reliable, latched):
            return
        if self._offer:
            before = self._offer[0]
            self.close()
            if before is not kind:  # the topic keeps its old type until the executor lets go
                return
        qos = QoSProfile(
            depth=3,
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=LATCHED.durability if latched else DurabilityPolicy.VOLATILE,
        )
        quiet = SubscriptionEventCallbacks(use_default_callbacks=False)  # a mismatch is put right
        # Some releases of message_filters.Subscriber cannot pass event_callbacks on.
        self._subscription = self._node.create_subscription(
            kind, self.topic, self.signalMessage, qos, event_callbacks=quiet
        )
        self._offer = kind, reliable, latched
        if not reliable:
            self._node.get_logger().info(f"{self.topic} is best effort, so frames may get lost")

    def close(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._subscription = self._offer = None


class Synchronizer(SimpleFilter):
    """A message filter that pairs by the same rule as `dsr bag`, and signals each Pair."""

    def __init__(
        self, calibration: Calibration, depth: SimpleFilter, color: SimpleFilter | None
    ) -> None:
        super().__init__()
        self._infos, source = calibration.infos, calibration.source
        self._pairer = Pairer(source.settings, _PAIRING_QUEUE, live=True)
        self._wait = source.settings.color_wait
        depth.registerCallback(self._add, self._pairer.add_depth)
        if color is not None:
            color.registerCallback(self._add, self._pairer.add_color)

    def release(self, ready: list[Pair]) -> None:
        """Signal these pairs, and depth that has waited long enough for colour or camera_info."""
        overdue = time.monotonic() - self._wait
        for pair in self._infos.release(ready + self._pairer.flush(overdue), overdue):
            self.signalMessage(pair)

    def _add(self, message: Any, add: Callable[[Any, float], list[Pair]]) -> None:
        self.release(add(message, time.monotonic()))


class Inputs:
    """All that is subscribed for one source. `deliver` runs on the executor."""

    def __init__(
        self, node: Node, source: Source, deliver: Callable[[Pair, Calibration], None]
    ) -> None:
        self.calibration, self._node = Calibration(source), node
        self.followers: dict[str, Follower] = {}
        for name, image, info in (
            ("depth", source.depth, source.depth_info),
            ("color", source.color, source.color_info),
        ):
            if image:
                # Calibration is subscribed first, so that it is there for the first image.
                self.followers[f"{name} info"] = Follower(node, info, [CameraInfo], latch=True)
                self.followers[f"{name} info"].registerCallback(self._calibrate, info)
                self.followers[name] = Follower(node, image, [Image, CompressedImage])
        self.resting = False
        self.woken, self.age = Rate(), Rate()  # with the seconds from depth's stamp to its arrival
        depth, color = self.followers["depth"], self.followers.get("color")
        depth.registerCallback(self._count_age)
        self._pairs = Synchronizer(self.calibration, depth, color)
        self._pairs.registerCallback(deliver, self.calibration)
        self._fixed = TransformTree()
        self._static = self._subscribe_tf(source.tf_static, self._fix, LATCHED)
        self._moving: list[Subscription] = []

    @property
    def source(self) -> Source:
        return self.calibration.source

    def follow(self, resting: bool) -> None:
        """Keep up with the graph and the clock. While `resting`, images are not even received."""
        if self.resting and not resting:
            self.woken.count()
        self.resting = resting
        for follower in self.followers.values():
            follower.follow(resting)
        self._pairs.release([])
        # /tf can be busy, so it is read only while /tf_static does not join the two cameras.
        wanted = self.calibration.wanted
        needed = not resting and wanted is not None and not self._fixed.joins(*wanted)
        if needed and not self._moving:
            qos = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
            self._moving = self._subscribe_tf(self.source.tf, self.calibration.add, qos)
        while self._moving and not needed:
            self._node.destroy_subscription(self._moving.pop())

    def close(self) -> None:
        for follower in self.followers.values():
            follower.close()
        for subscription in self._static + self._moving:
            self._node.destroy_subscription(subscription)

    def _count_age(self, message: Image) -> None:
        self.age.count((self._node.get_clock().now().nanoseconds - nanoseconds(message)) / 1e9)

    def _calibrate(self, message: CameraInfo, topic: str) -> None:
        self.calibration.add(topic, message)
        self._pairs.release([])

    def _fix(self, topic: str, message: TFMessage) -> None:
        self._fixed.add(message)
        self.calibration.add(topic, message)

    def _subscribe_tf(
        self, topics: tuple[str, ...], add: Callable[[str, TFMessage], None], qos: QoSProfile
    ) -> list[Subscription]:
        subscribe = self._node.create_subscription
        return [subscribe(TFMessage, topic, partial(add, topic), qos) for topic in topics]
