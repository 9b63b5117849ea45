"""Streams for holding a GPU path to the CPU's result."""

from dataclasses import dataclass, field

import numpy as np
from worlds import Board, capture, clutter, kinect, rotation, share_differing, trace

_BOARDS = [Board(2.5, (0.2, 0.1)), Board(0.9, x=(-0.2, 0.1), y=(-0.1, 0.2), color=(200, 40, 40))]


def _registered(scale, millimetres=False, guided=True):
    depth, color, _ = clutter(scale, 21, 27)
    depth = np.nan_to_num(1000 * depth).astype(np.uint16) if millimetres else depth
    return {"depth": depth, "color": color} if guided else {"depth": depth, "scale": scale}


def _unregistered(**settings):
    rig = kinect(**settings)
    depth, color, _ = capture(_BOARDS, rig)
    depth *= np.random.default_rng(0).normal(1, 0.002, depth.shape).astype(np.float32)
    depth[40, 10:60] = 0
    return {"depth": depth, "color": color, "rig": rig}


def _moving(**settings):
    """The rig turns and moves on, before a corner whose three sides show its motion."""
    rig, rng = kinect(**settings), np.random.default_rng(0)
    boards = [Board(2.5, (0.9, 0.1)), Board(2.5, (-0.8, 0.1)), Board(2.6, (0, -1.2)), _BOARDS[1]]
    for index in range(4):
        turn, shift = rotation(0, 0.3 * index, 0), np.array([0.01, 0, 0.01]) * index
        pose = turn @ np.reshape(rig.rotation, (3, 3)), shift + turn @ rig.translation
        depth = trace(boards, rig.depth, *pose)[0] * rng.normal(1000, 4, rig.depth.shape)
        depth[40:48, 20 + 9 * index : 30 + 9 * index] = 0
        color = trace(boards, rig.color, turn, shift)[1]
        stamp = index / 30 + (index == 3)  # the last frame comes after a gap
        yield {
            "depth": np.nan_to_num(depth).astype("u2"),
            "color": color,
            "rig": rig,
            "stamp": stamp,
        }


@dataclass
class Case:
    frames: list
    model: str = "sensor"
    settings: dict = field(default_factory=dict)  # of the stream

    def planes(self, upsampler):
        stream = upsampler.stream()
        vars(stream).update(self.settings)
        results = [stream(**frame) for frame in self.frames]
        return [(result.depth, result.mask, result.sigma) for result in results]

    def differing(self, first, second):
        """The greatest share of pixels at which two Upsamplers' planes differ."""
        return max(
            share_differing(one, other, tolerance)
            for planes in zip(self.planes(first), self.planes(second), strict=True)
            for one, other, tolerance in zip(*planes, (2e-3, 0, 0.05), strict=True)
        )


CASES = {
    "x1": Case([_registered(1)]),
    "x2 in millimetres": Case([_registered(2, millimetres=True)], settings={"smoothing": 1.5}),
    "x4": Case([_registered(4)]),
    "x8 without colour": Case([_registered(8, guided=False)]),
    "distorted": Case([_unregistered()]),
    "rectified and radial": Case([_unregistered(rectify=True, radial=True, max_range=2.6)]),
    "moving, with filling": Case(list(_moving()), settings={"fill_holes": True}),
    "moving, in the depth view": Case(list(_moving(view="depth"))),
    "bicubic": Case([_registered(4)], "bicubic"),
    "paper": Case([_registered(3)], "paper"),
}
