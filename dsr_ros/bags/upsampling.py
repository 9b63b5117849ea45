"""A bag with upsampled depth added."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

from tqdm import tqdm

from dsr_ros.bags.playback import Playback
from dsr_ros.bags.reader import Record
from dsr_ros.bags.writer import Copy
from dsr_ros.errors import DsrError
from dsr_ros.messages import TOPICS, Output

if TYPE_CHECKING:
    from dsr_ros import Stream

NAMESPACE = "depth_upsampled"
_AHEAD = 4  # frames between reading and writing


def upsample_bag(
    playback: Playback,
    copy: Copy,
    stream: Stream,
    namespace: str = f"/{NAMESPACE}",
    extras: Collection[str] = (),
) -> int:
    """Copy every record, add each output at its later image's time, and count the outputs.

    `extras` are those of TOPICS that are wanted besides the image and its camera_info.
    This thread reads and decodes, a second computes the frames in order, and a third writes.
    """
    bag, depth_topic = playback.bag, playback.source.depth
    if taken := {c.topic for c in bag.connections} & {f"{namespace}/{name}" for name in TOPICS}:
        raise DsrError(f"{bag.path} has {min(taken)} already; choose another --output-namespace")

    def copied() -> Iterator[Record]:
        for record in bag.records():
            copy.keep(record)
            yield record

    def write(time: int, computing: Future[Output]) -> None:
        output = computing.result()
        header = output.stamp, output.frame_id
        for name in ("image", "camera_info", *extras):
            if fields := output.fields(name):
                copy.add(f"{namespace}/{name}", time, TOPICS[name], *header, fields)

    count, total = 0, bag.count([depth_topic])
    frames = tqdm(playback.frames(copied()), total=total, unit="frame", leave=False, disable=None)
    under_way: deque[Future[None]] = deque()
    with ThreadPoolExecutor(1) as computer, ThreadPoolExecutor(1) as writer, frames:
        for pair, frame in frames:
            time = max(message.record.time for message in (pair.depth, pair.color) if message)
            computing = computer.submit(Output, frame, stream, playback.source.settings)
            under_way.append(writer.submit(write, time, computing))
            count += 1
            if len(under_way) >= _AHEAD:
                under_way.popleft().result()
        for writing in under_way:
            writing.result()
    if not count:
        raise DsrError(f"no frame of {depth_topic} is usable: {playback.tally.problems()[0]}")
    return count
