"""Finding the camera on the live graph."""

import time

from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.validate_full_topic_name import validate_full_topic_name

from dsr_ros.errors import DsrError
from dsr_ros.messages import Settings, Source, find_source
from dsr_ros.settings.preset import chosen_presets

_SETTLING = 0.5  # seconds; discovery brings a graph in piece by piece


class Finder:
    def __init__(self, node: Node, settings: Settings) -> None:
        self._node, self._settings = node, settings
        self._candidate: Source | None = None
        self._since = 0.0
        self.problem = "looking for a camera"
        chosen_presets(settings.camera)
        named = settings.depth_topic, settings.color_topic
        for topic in filter(None, (*named, settings.depth_info_topic, settings.color_info_topic)):
            try:
                validate_full_topic_name("/" + topic.removeprefix("/"))
            except InvalidTopicNameException:
                raise DsrError(f"{topic!r} is not a valid topic name") from None

    def look(self) -> Source | None:
        """The camera, once the answer has stood for a moment. Otherwise see `problem`."""
        node, settings = self._node, self._settings
        topics = {
            name: kinds[0]
            for name, kinds in node.get_topic_names_and_types()
            if "/depth_upsampled/" not in name and node.count_publishers(name)
        }
        try:
            source = find_source(topics, settings, node.get_namespace())
        except DsrError as error:
            self._candidate, self.problem = None, str(error)
            return None
        if source != self._candidate:
            self._candidate, self._since = source, time.monotonic()
        named = settings.depth_topic and (settings.color_topic or settings.scale)
        return source if named or time.monotonic() - self._since >= _SETTLING else None
