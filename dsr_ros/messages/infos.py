"""The camera_info that belongs to each image of a topic."""

from collections import deque
from typing import Any

from dsr_ros.messages.pairing import nanoseconds

_KEPT = 128  # messages; more than there can be images waiting for a partner
_SAME_FRAME = 2_000_000  # nanoseconds; some drivers read the clock anew for the camera_info


class InfoHistory:
    """One topic's recent messages. One thread may add to it while another looks them up."""

    def __init__(self) -> None:
        self._infos: tuple[tuple[int, Any], ...] = ()
        self._images: deque[int] = deque(maxlen=2)  # the stamps of the last ones to pass

    def add(self, info: Any) -> None:
        stamp = nanoseconds(info)
        earlier = [entry for entry in self._infos[1 - _KEPT :] if entry[0] < stamp]
        self._infos = (*earlier, (stamp, info))

    def of(self, image: Any = None) -> Any:
        """The image's own, or else the last one before it, or else the newest; None if empty."""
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
