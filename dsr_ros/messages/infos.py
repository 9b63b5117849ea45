"""The camera_info that belongs to each image."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable
from typing import Any

from dsr_ros.messages.errors import CalibrationError
from dsr_ros.messages.pairing import Pair, nanoseconds
from dsr_ros.messages.topics import Source

_KEPT = 128  # messages; more than there can be images waiting for a partner
_SAME_FRAME = 2_000_000  # nanoseconds; some drivers read the clock anew for the camera_info
_MOST_HELD = 3  # pairs that may wait for their camera_info


class CameraInfos:
    """The recent camera_infos of a source, and the pairs that wait for theirs."""

    def __init__(self, source: Source) -> None:
        self._topics = source.depth_info, source.color_info
        self._histories: defaultdict[str, _History] = defaultdict(_History)
        self._held: deque[Pair] = deque()

    def add(self, topic: str, info: Any) -> None:
        self._histories[topic].add(info)

    def of(self, topic: str, image: Any) -> Any:
        """The image's own, or else the last one before it, or else the newest."""
        if (info := self._histories[topic].of(image)) is None:
            raise CalibrationError(f"no calibration has arrived on {topic}")
        return info

    def release(self, pairs: Iterable[Pair] = (), arrived_before: float = -math.inf) -> list[Pair]:
        """These pairs and earlier ones, in order, as far as their camera_infos have come.

        Most drivers send one after each image. None waits that arrived before the given time.
        """
        held, ready = self._held, []
        held.extend(pairs)
        while held:
            both = zip(self._topics, (held[0].depth, held[0].color), strict=True)
            images = [(self._histories[topic], image) for topic, image in both if image is not None]
            patient = len(held) <= _MOST_HELD and held[0].arrival >= arrived_before
            if patient and any(history.awaits(image) for history, image in images):
                break
            for history, image in images:
                history.passed(image)
            ready.append(held.popleft())
        return ready


class _History:
    """One topic's recent messages. One thread may add to it while another looks them up."""

    def __init__(self) -> None:
        self._infos: tuple[tuple[int, Any], ...] = ()
        self._images: deque[int] = deque(maxlen=2)  # the stamps of the last ones to pass

    def add(self, info: Any) -> None:
        stamp = nanoseconds(info)
        earlier = [entry for entry in self._infos[1 - _KEPT :] if entry[0] < stamp]
        self._infos = (*earlier, (stamp, info))

    def of(self, image: Any) -> Any:
        infos = self._infos
        if image is not None:
            latest = nanoseconds(image) + _SAME_FRAME
            infos = tuple(entry for entry in infos if entry[0] <= latest) or infos
        return infos[-1][1] if infos else None

    def awaits(self, image: Any) -> bool:
        """Whether the image's own is yet to come, as the images before it had theirs."""
        if not self._infos:
            return not self._images
        newest = self._infos[-1][0]
        return 0 < newest < nanoseconds(image) - _SAME_FRAME and all(map(self._has, self._images))

    def passed(self, image: Any) -> None:
        """Note that an image has stopped waiting."""
        if (stamp := nanoseconds(image)) not in self._images:
            self._images.append(stamp)

    def _has(self, stamp: int) -> bool:
        return any(abs(each - stamp) <= _SAME_FRAME for each, _ in reversed(self._infos))
