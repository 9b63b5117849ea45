"""RVL, the run-length and variable-length code for depth (Wilson 2017)."""

import numpy as np

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.cpu import CpuBackend
from dsr_ros.compute.lanes import Plane


def decode(stream: np.ndarray, pixels: np.ndarray) -> bool:
    """Write the readings into `pixels`, which are zero. False if they do not fill it exactly."""
    whole = np.zeros((1, 1), np.uint8)
    CpuBackend().bind_jobs(_decode, 1, stream[None], pixels[None], whole)()
    return bool(whole)


def warm_up() -> None:
    decode(np.zeros(0, np.uint8), np.zeros(0, np.uint16))


@kernel
def _number(stream: Plane, at: int) -> tuple[int, int]:
    """The number that starts at nibble `at`, or -1 if there is none, and the next nibble."""
    value = 0
    for shift in range(0, 33, 3):
        if at >= stream.shape[1] // 4 * 8:
            break
        nibble = np.int64(stream[0, (at >> 1) ^ 3]) >> (0 if at & 1 else 4)  # little-endian words
        value |= int(nibble & 7) << shift
        at += 1
        if not nibble & 8:
            return value, at
    return -1, at


@kernel
def _decode(_: int, __: int, stream: Plane, pixels: Plane, whole: Plane) -> None:
    at = done = previous = 0
    while done < pixels.shape[1]:
        zeros, at = _number(stream, at)
        readings, at = _number(stream, at)
        if zeros < 0 or readings < 0 or done + zeros + readings > pixels.shape[1]:
            return
        done += zeros
        for _ in range(readings):
            zigzag, at = _number(stream, at)
            if zigzag < 0:
                return
            previous = (previous + ((zigzag >> 1) ^ -(zigzag & 1))) & 0xFFFF
            pixels[0, done] = previous
            done += 1
    whole[0, 0] = 1
