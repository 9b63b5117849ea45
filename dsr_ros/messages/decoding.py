"""A pair of messages as arrays, with their calibration."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from dsr_ros.geometry import Rig
from dsr_ros.messages.calibration import Calibration
from dsr_ros.messages.images import decode_color, decode_depth
from dsr_ros.messages.pairing import Pair, nanoseconds
from dsr_ros.messages.units import check_metres


@dataclass(frozen=True)
class DecodedPair:
    """What a stream takes of a pair, and the header that its output gets."""

    depth: np.ndarray
    color: np.ndarray | None
    rig: Rig
    seconds: float  # when the depth was taken, as far as is known
    stamp: Any  # one of the messages' own
    frame_id: str
    shift: tuple[float, float]
    summary: str  # of the settings in force

    @classmethod
    def decode(cls, pair: Pair, calibration: Calibration) -> DecodedPair:
        """Raises ImageError or CalibrationError for a pair that has to be skipped."""
        depth = decode_depth(pair.depth)
        check_metres(depth, calibration.unit)
        color = None if pair.color is None else decode_color(pair.color)
        rig, frame_id, shift, guided, summary = calibration.of(pair, depth, color)
        color = color if guided else None
        seconds = pair.arrival if pair.by_arrival else nanoseconds(pair.depth) / 1e9
        return cls(depth, color, rig, seconds, pair.stamp, frame_id, shift, summary)
