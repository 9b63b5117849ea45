"""A frame's way onto the device, in one copy, and the result's way off it."""

from typing import Any

import numpy as np

from dsr_ros.compute.backend import Backend, round_up
from dsr_ros.compute.lanes import Plane
from dsr_ros.geometry import Rig


class Transfer:
    def __init__(self, backend: Backend, rig: Rig, dtype: np.dtype) -> None:
        self.backend, self.rig = backend, rig
        self.dtype = np.dtype(np.uint16 if dtype.kind == "u" else np.float32)
        self._depth_bytes = rig.depth.height * rig.depth.width * self.dtype.itemsize
        height, width = rig.color.shape
        self._rgb_start = round_up(self._depth_bytes + 64, 256)  # the last site overhangs
        size = self._rgb_start + (height + 1) * width * 3  # and interpolation reads a row further
        self._inbox = backend.dense([size], 0, np.uint8)
        self.depth, self.rgb = self._parts(self._inbox)
        self.out = backend.dense(rig.output.shape, 0, self.dtype)
        self._host_inbox, self._host_out = backend.mirror(self._inbox), backend.mirror(self.out)
        self.color_places: tuple[Plane, ...] = ()
        if rig.output != rig.color:
            ends = zip(rig.color_places(), (width - 1, height - 1), strict=True)
            self.color_places = tuple(backend.constant(at.clip(0, end, at)) for at, end in ends)

    def _parts(self, inbox: Any) -> tuple[Plane, Plane]:
        depth = inbox[: self._depth_bytes].view(self.dtype).reshape(self.rig.depth.shape)
        rgb = inbox[self._rgb_start :].reshape(-1, 3 * self.rig.color.width)
        return depth, rgb[:-1]

    def put(self, depth: Any, color: Any) -> None:
        on_host = isinstance(depth, np.ndarray)
        to_depth, to_rgb = self._parts(self._host_inbox if on_host else self._inbox)
        with np.errstate(over="ignore"):  # what float32 cannot hold is no reading
            to_depth[...] = depth
        if color is not None:
            to_rgb.reshape(*color.shape[:2], 3)[...] = color.reshape(*color.shape[:2], -1)
        if on_host:
            self.backend.send(self._host_inbox, self._inbox)

    def take(self, out: Any) -> Any:
        if isinstance(out, np.ndarray):
            self.backend.fetch(self.out, self._host_out)
            out[...] = self._host_out
        else:
            out[...] = self.out
        return out
