"""The node's publishers."""

from typing import Any

from rclpy.node import Node
from rosidl_runtime_py.utilities import get_message
from std_msgs.msg import Header

from dsr_ros.messages import TOPICS, Output
from dsr_ros.node.conversion import to_message

_HISTORY = 3  # frames kept for sending again; the QoS is reliable and volatile


class Outputs:
    def __init__(self, node: Node) -> None:
        self._publishers = {
            topic: node.create_publisher(get_message(kind), f"depth_upsampled/{topic}", _HISTORY)
            for topic, kind in TOPICS.items()
        }

    @property
    def wanted(self) -> list[str]:
        """The topics that somebody subscribes to."""
        return [topic for topic, each in self._publishers.items() if each.get_subscription_count()]

    def messages(self, output: Output) -> dict[str, Any]:
        """A frame's message for each topic that is wanted."""
        header = Header(stamp=output.stamp, frame_id=output.frame_id)
        return {
            topic: to_message(TOPICS[topic], fields, header)
            for topic in self.wanted
            if (fields := output.fields(topic))
        }

    def publish(self, messages: dict[str, Any]) -> None:
        for topic, message in messages.items():
            self._publishers[topic].publish(message)
