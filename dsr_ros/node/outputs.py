"""The node's publishers."""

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

    def publish(self, output: Output) -> None:
        header = Header(stamp=output.stamp, frame_id=output.frame_id)
        for topic in self.wanted:
            if fields := output.fields(topic):
                self._publishers[topic].publish(to_message(TOPICS[topic], fields, header))
