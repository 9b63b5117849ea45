"""A bag with upsampled depth added."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from tqdm import tqdm

from dsr_ros.bags.playback import Playback
from dsr_ros.bags.reader import Record
from dsr_ros.bags.writer import Copy
from dsr_ros.errors import DsrError
from dsr_ros.messages import TOPICS, DecodedPair, Output, Pair
from dsr_ros.overlap import overlap

if TYPE_CHECKING:
    from dsr_ros import Stream

NAMESPACE = "depth_upsampled"


def upsample_bag(
    playback: Playback,
    copy: Copy,
    stream: Stream,
    namespace: str = f"/{NAMESPACE}",
    extras: Collection[str] = (),
) -> int:
    """Copy every record, add each output at its later image's time, and count the outputs.

    `extras` are those of TOPICS that are wanted besides the image and its camera_info.
    """
    bag, depth_topic = playback.bag, playback.source.depth
    if taken := {c.topic for c in bag.connections} & {f"{namespace}/{name}" for name in TOPICS}:
        raise DsrError(f"{bag.path} has {min(taken)} already; choose another --output-namespace")

    def copied() -> Iterator[Record]:
        for record in bag.records():
            copy.keep(record)
            yield record

    def compute(frame: tuple[Pair, DecodedPair]) -> Output:
        return Output(frame[1], stream, playback.source.settings)

    def write(frame: tuple[Pair, DecodedPair], output: Output) -> None:
        time = max(image.record.time for image in (frame[0].depth, frame[0].color) if image)
        header = output.stamp, output.frame_id
        for name in ("image", "camera_info", *extras):
            if fields := output.fields(name):
                copy.add(f"{namespace}/{name}", time, TOPICS[name], *header, fields)

    frames, total = playback.frames(copied()), bag.count([depth_topic])
    with tqdm(frames, total=total, unit="frame", leave=False, disable=None) as shown:
        count = overlap(shown, compute, write)
    if not count:
        raise DsrError(f"no frame of {depth_topic} is usable: {playback.tally.problems()[0]}")
    return count
