"""A camera's frames from a bag, paired and calibrated as the live node does it."""

import statistics
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from dsr_ros.bags.reader import CAMERA_INFO, Bag, DamagedMessageError, Record
from dsr_ros.errors import DsrError
from dsr_ros.messages import (
    Calibration,
    CalibrationError,
    DecodedPair,
    ImageError,
    Pair,
    Pairer,
    Settings,
    find_source,
)

_TF, _TF_STATIC = "/tf", "/tf_static"
_MOST_CAUSES = 10


@dataclass
class Tally:
    """What became of a camera's images."""

    paired: int = 0
    lone_depth: int = 0  # passed on without colour
    lone_color: int = 0
    skipped: Counter[str] = field(default_factory=Counter)  # messages, by cause
    skews: deque[float] = field(default_factory=lambda: deque(maxlen=1000))  # of lone depth

    def skip(self, error: DsrError) -> None:
        room = str(error) in self.skipped or len(self.skipped) < _MOST_CAUSES
        self.skipped[str(error) if room else "other causes"] += 1

    def problems(self) -> list[str]:
        """A line for each kind of image that had no partner or could not be used."""
        lines = [f"{count} skipped: {cause}" for cause, count in self.skipped.most_common()]
        if self.lone_depth:
            lines.append(f"{self.lone_depth} depth frames had no colour partner")
            if self.skews:
                skew = statistics.median_low(self.skews)
                lines[-1] += (
                    f"; they are stamped about {abs(skew):.3f} s "
                    f"{'after' if skew > 0 else 'before'} the nearest colour "
                    "(see --stamp-offset and --max-skew)"
                )
        if self.lone_color:
            lines.append(f"{self.lone_color} colour frames had no depth partner")
        return lines


class Playback:
    """Finds the camera in a bag, and turns the bag's records into its frames.

    Calibration is looked up ahead, so the frames that precede it in the bag are not lost.
    """

    def __init__(self, bag: Bag, settings: Settings) -> None:
        self.bag, self.tally = bag, Tally()
        self.source = source = find_source(bag.topics, settings)
        for topic in (source.depth, source.color, source.depth_info, source.color_info):
            if topic and topic not in bag.topics:
                raise DsrError(f"{bag.path} has no messages on {topic}; {self._instead(topic)}")
        self.topics = {source.depth, source.color, *source.calibration}
        self._calibration = Calibration(source)
        self._look_ahead()

    def frames(self, records: Iterable[Record] | None = None) -> Iterator[tuple[Pair, DecodedPair]]:
        """Every usable depth image, in order. Messages bear their record's time as `recorded`."""
        partner = None
        for pair in self._pairs(self.bag.records(self.topics) if records is None else records):
            if pair.color is not None and pair.color is not partner:
                partner = pair.color
                self.tally.lone_color -= 1
            try:
                frame = DecodedPair.decode(pair, self._calibration)
            except (CalibrationError, ImageError) as error:
                self.tally.skip(error)
                continue
            if pair.color is not None:
                self.tally.paired += 1
            elif self.source.color:
                self.tally.lone_depth += 1
                self.tally.skews.extend([] if pair.skew is None else [pair.skew])
            yield pair, frame

    def _pairs(self, records: Iterable[Record]) -> Iterator[Pair]:
        pairer = Pairer(self.source.settings)
        for record in records:
            if (topic := record.connection.topic) not in self.topics:
                continue
            try:
                message = self.bag.decode(record)
            except DamagedMessageError as error:
                self.tally.skip(error)
                continue
            message.recorded = record.time
            if topic == self.source.depth:
                yield from pairer.add_depth(message)
            elif topic == self.source.color:
                self.tally.lone_color += 1
                yield from pairer.add_color(message)
            else:
                self._calibration.add(topic, message)
        yield from pairer.flush()

    def _look_ahead(self) -> None:
        calibration, source = self._calibration, self.source
        for topic in set(source.calibration) - {_TF, _TF_STATIC}:
            if (message := next(self._intact(topic), None)) is not None:
                calibration.add(topic, message)
        depth, color = (next(self._intact(topic), None) for topic in (source.depth, source.color))
        if depth is None:
            return
        try:
            DecodedPair.decode(Pair(depth, color), calibration)  # shows which frames TF has to join
        except (CalibrationError, ImageError) as error:
            wanted = calibration.wanted  # None if this frame has another fault
            for topic in (_TF_STATIC, _TF) if wanted else (_TF_STATIC,):
                for message in self._intact(topic):
                    calibration.add(topic, message)
                    if wanted and calibration.tree.lookup(*wanted) is not None:
                        return
            if wanted:
                raise DsrError(f"{self.bag.path}: {error}") from None

    def _intact(self, topic: str) -> Iterator[Any]:
        for record in self.bag.records([topic]):
            with suppress(DamagedMessageError):
                yield self.bag.decode(record)

    def _instead(self, topic: str) -> str:
        info = topic in (self.source.depth_info, self.source.color_info)
        ending = CAMERA_INFO if info else "Image"
        others = sorted(name for name, kind in self.bag.topics.items() if kind.endswith(ending))
        return f"its {'camera_info' if info else 'image'} topics are: {', '.join(others) or 'none'}"
