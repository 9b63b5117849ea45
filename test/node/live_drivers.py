"""The stand-ins for drivers, on DDS."""

from itertools import count

from drivers import TYPES
from rosidl_runtime_py.utilities import get_message
from stand_ins import LATCHED


class LiveDriver:
    """Each call sends `frame(number)`, and returns its images and camera_infos by topic."""

    def __init__(self, node, frame):
        self._frame, self._numbers = frame, count()
        self._publishers = {
            topic: node.create_publisher(
                get_message(message.__msgtype__), topic, LATCHED if "tf_static" in topic else 5
            )
            for topic, message in frame(0)
        }

    def __call__(self):
        rows = self._frame(next(self._numbers))
        for topic, message in rows:
            data = TYPES.serialize_cdr(message, message.__msgtype__)
            self._publishers[topic].publish(bytes(data))
        return {topic: message for topic, message in rows if hasattr(message, "header")}
