"""A camera's frames from a bag, paired and calibrated as the live node does it."""

import math
import statistics
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from dsr_ros.bags.reader import CAMERA_INFO, Bag, DamagedMessageError, Record
from dsr_ros.bags.viewer import Viewer, is_viewer_recording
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
from dsr_ros.messages.units import range_problem

_MOST_CAUSES = 10


@dataclass
class Tally:
    """What became of a camera's images."""

    paired: int = 0
    lone_depth: int = 0  # passed on without colour
    lone_color: int = 0
    by_arrival: int = 0  # frames whose stamps stand still
    out_of_range: int = 0  # frames of which the range limits remove most
    range_problem: str = ""  # of the last of them
    skipped: Counter[str] = field(default_factory=Counter)  # messages, by cause
    skews: deque[float] = field(default_factory=lambda: deque(maxlen=1000))  # of lone depth

    def skip(self, error: DsrError) -> None:
        room = str(error) in self.skipped or len(self.skipped) < _MOST_CAUSES
        self.skipped[str(error) if room else "other causes"] += 1

    def problems(self) -> list[str]:
        """A line for each kind of image that had no partner or could not be used."""
        lines = [f"{count} skipped: {cause}" for cause, count in self.skipped.most_common()]
        if self.out_of_range:
            lines.append(f"in {self.out_of_range} frames, {self.range_problem}")
        if self.by_arrival:
            lines.append(
                f"the stamps of {self.by_arrival} frames stand still, so they were paired by the "
                "time of their recording"
            )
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

    def __init__(self, bag: Bag, settings: Settings, namespace: str = "/") -> None:
        self.bag, self.tally = bag, Tally()
        self.reader: Bag | Viewer = Viewer(bag) if is_viewer_recording(bag) else bag
        source = find_source(self.reader.topics, settings, namespace)
        if isinstance(self.reader, Viewer) and not settings.stamp_offset:
            offset = self.reader.stamp_offset(source.depth, source.color)
            source = replace(source, settings=replace(source.settings, stamp_offset=offset))
        if settings.view == "depth" and source.color_info not in self.reader.topics:
            source = source.without_color()
        self.source = source
        self.summary = ""  # the settings in force, once there has been a frame
        for topic in (source.depth, source.color, source.depth_info, source.color_info):
            if topic and topic not in self.reader.topics:
                raise DsrError(f"{bag.path} has no messages on {topic}; {self._instead(topic)}")
        self.topics = {source.depth, source.color, *source.calibration}
        self._calibration = Calibration(source)
        self.transforms: deque[Record] = deque(maxlen=100)  # the last that were looked up ahead
        self._look_ahead()

    def frames(self, records: Iterable[Record] | None = None) -> Iterator[tuple[Pair, DecodedPair]]:
        """Every usable depth image, in order. Messages bear their `record`."""
        partner = None
        for pair in self._pairs(self.reader.records(self.topics) if records is None else records):
            if pair.color is not None and pair.color is not partner:
                partner = pair.color
                self.tally.lone_color -= 1
            try:
                frame = self._decode(pair)
            except (CalibrationError, ImageError) as error:
                self.tally.skip(error)
                continue
            self.summary = frame.summary
            if problem := range_problem(frame.depth, frame.rig):
                self.tally.out_of_range += 1
                self.tally.range_problem = problem
            self.tally.by_arrival += pair.by_arrival
            if frame.color is not None:
                self.tally.paired += 1
            elif self.source.color:
                self.tally.lone_depth += 1
                self.tally.skews.extend([] if pair.skew is None else [pair.skew])
            yield pair, frame

    def _message(self, record: Record) -> Any:
        message = self.reader.decode(record)
        message.record = record
        return message

    def _decode(self, pair: Pair) -> DecodedPair:
        self._calibration.recorded_unit = getattr(pair.depth, "unit", None)
        return DecodedPair.decode(pair, self._calibration)

    def _pairs(self, records: Iterable[Record]) -> Iterator[Pair]:
        pairer, release = Pairer(self.source.settings), self._calibration.infos.release
        for record in records:
            if (topic := self.reader.topic_of(record)) not in self.topics:
                continue
            try:
                message = self._message(record)
            except DamagedMessageError as error:
                self.tally.skip(error)
                continue
            if topic == self.source.depth:
                yield from release(pairer.add_depth(message, record.time / 1e9))
            elif topic == self.source.color:
                self.tally.lone_color += 1
                yield from release(pairer.add_color(message, record.time / 1e9))
            else:
                self._calibration.add(topic, message)
                yield from release()
        yield from release(pairer.flush(), arrived_before=math.inf)

    def _look_ahead(self) -> None:
        calibration, source = self._calibration, self.source
        for topic in {source.depth_info, source.color_info}:
            if (message := next(self._intact(topic), None)) is not None:
                calibration.add(topic, message)
        depth, color = (next(self._intact(topic), None) for topic in (source.depth, source.color))
        if depth is None:
            return
        failure = None
        try:
            self._decode(Pair(depth, color))  # shows which frames TF has to join
        except (CalibrationError, ImageError) as error:
            failure = error
        wanted = calibration.wanted  # None if they need not be, or this frame has another fault
        if calibration.tree.joins(*wanted) if wanted else not failure:
            return
        for topic in (*source.tf_static[::-1], *(source.tf[::-1] if wanted else ())):
            for message in self._intact(topic):
                calibration.add(topic, message)
                self.transforms.append(message.record)
                if wanted and calibration.tree.joins(*wanted):
                    return
        if wanted and failure:
            raise DsrError(f"{self.bag.path}: {failure}")

    def _intact(self, topic: str) -> Iterator[Any]:
        for record in self.reader.records([topic]):
            with suppress(DamagedMessageError):
                yield self._message(record)

    def _instead(self, topic: str) -> str:
        info = topic in (self.source.depth_info, self.source.color_info)
        ending = CAMERA_INFO if info else "Image"
        others = sorted(name for name, kind in self.reader.topics.items() if kind.endswith(ending))
        return f"its {'camera_info' if info else 'image'} topics are: {', '.join(others) or 'none'}"
