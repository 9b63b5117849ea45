"""A bag with upsampled depth added."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

from tqdm import tqdm

from dsr_ros.bags.playback import Playback
from dsr_ros.bags.reader import Record
from dsr_ros.bags.writer import Copy
from dsr_ros.errors import DsrError
from dsr_ros.messages import TOPICS, DecodedPair, Output

if TYPE_CHECKING:
    from dsr_ros import Stream

NAMESPACE = "/depth_upsampled"
_AHEAD = 3  # frames that are decoded and waiting, so that compute never does


def upsample_bag(
    playback: Playback,
    copy: Copy,
    stream: Stream,
    namespace: str = NAMESPACE,
    with_color: bool = False,
) -> int:
    """Copy every record, add each output at its later image's time, and count the outputs.

    This thread reads, decodes and writes while another computes.
    """
    bag, depth_topic = playback.bag, playback.source.depth
    names = ["image", "camera_info", *["color"] * with_color]
    if taken := {c.topic for c in bag.connections} & {f"{namespace}/{name}" for name in TOPICS}:
        raise DsrError(f"{bag.path} has {min(taken)} already; choose another --output-namespace")
    waiting: deque[tuple[int, Future[Output]]] = deque()

    def copied() -> Iterator[Record]:
        for record in bag.records():
            copy.keep(record)
            yield record

    def compute(frame: DecodedPair) -> Output:
        return Output(frame, stream, playback.source.settings)

    def write_oldest() -> None:
        time, computing = waiting.popleft()
        output = computing.result()
        header = output.stamp, output.frame_id
        for name in names:
            if fields := output.fields(name):
                copy.add(f"{namespace}/{name}", time, TOPICS[name], *header, fields)

    count, total = 0, bag.count([depth_topic])
    frames = tqdm(playback.frames(copied()), total=total, unit="frame", leave=False, disable=None)
    with ThreadPoolExecutor(1) as workers, frames:
        for pair, frame in frames:
            time = max(message.recorded for message in (pair.depth, pair.color) if message)
            waiting.append((time, workers.submit(compute, frame)))
            count += 1
            if len(waiting) > _AHEAD:
                write_oldest()
        while waiting:
            write_oldest()
    if not count:
        raise DsrError(f"no frame of {depth_topic} is usable: {playback.tally.problems()[0]}")
    return count
