"""A frame's way onto the device, and the result's way off it."""

from typing import Any

import numpy as np

from dsr_ros.compute.backend import Backend
from dsr_ros.compute.lanes import Plane
from dsr_ros.compute.memory import ALIGNMENT, MARGIN, MARGIN_ROWS, round_up
from dsr_ros.geometry import Rig
from dsr_ros.geometry.alignment import copy_rgb


class Transfer:
    def __init__(self, backend: Backend, rig: Rig, dtype: np.dtype) -> None:
        self.backend = backend
        self.dtype = np.dtype(np.uint16 if dtype.kind == "u" else np.float32)
        self._shapes = rig.depth.shape, rig.color.shape
        height, width = rig.depth.shape  # it gets a margin of zeros, as a plane has
        self._pitch = round_up(width, ALIGNMENT) + 2 * MARGIN
        self._rgb_start = (height + 2 * MARGIN_ROWS) * self._pitch * self.dtype.itemsize
        size = self._rgb_start + rig.color.height * rig.color.width * 3
        self._inbox = backend.dense([size], 0, np.uint8)
        self.depth, self.rgb = self._parts(self._inbox)
        self.out = backend.dense(rig.output.shape, 0, self.dtype)
        self._host_inbox, self._host_out = backend.mirror(self._inbox), backend.mirror(self.out)

    def _parts(self, inbox: Any) -> tuple[Plane, Plane]:
        (height, width), (color_height, _) = self._shapes
        padded = inbox[: self._rgb_start].view(self.dtype).reshape(-1, self._pitch)
        depth = padded[MARGIN_ROWS : MARGIN_ROWS + height, MARGIN : MARGIN + width]
        return depth, inbox[self._rgb_start :].reshape(color_height, -1)

    def put(self, depth: Any, color: Any) -> None:
        backend, on_host = self.backend, isinstance(depth, np.ndarray)
        to_depth, to_rgb = self._parts(self._host_inbox if on_host else self._inbox)
        with np.errstate(over="ignore"):  # what float32 cannot hold is no reading
            to_depth[...] = depth
        if on_host:
            backend.send(self._host_inbox[: self._rgb_start], self._inbox[: self._rgb_start])
        if color is None:
            return
        source, target = color.reshape(*color.shape[:2], -1), to_rgb.reshape(*color.shape[:2], 3)
        if not on_host:
            target[...] = source
            return
        for rows in backend.strips(self.rgb):
            copy_rgb(source[rows], target[rows])
            backend.send(to_rgb[rows], self.rgb[rows])

    def take(self, out: Any) -> Any:
        if isinstance(out, np.ndarray):
            self.backend.fetch(self.out, self._host_out, out)
        else:
            out[...] = self.out
        return out
