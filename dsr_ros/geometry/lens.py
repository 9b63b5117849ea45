"""Lens distortion, between rays (x, y, 1) and the image plane at a focal length of 1."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

Points = tuple[np.ndarray, np.ndarray]

TANGENTIAL_ROUNDS = 4
_WIDEST = math.radians(85)  # from the axis
_RADII = 8192
_FIT_ROUNDS = 4


class Lens(NamedTuple):
    """A model that leads from rays to the image plane, or with `inverse` the other way.

    One direction evaluates the model and the other solves it. Both give NaN beyond the radius
    at which the model folds back.
    """

    terms: tuple[float, ...]  # eight, in OpenCV's order
    fisheye: bool
    inverse: bool

    @property
    def perfect(self) -> bool:
        return not (self.fisheye or any(self.terms))

    @property
    def tangential(self) -> tuple[float, ...]:
        """p1 and p2."""
        return (0.0, 0.0) if self.fisheye else self.terms[2:4]

    @property
    def widest(self) -> float:
        """The greatest radius at which the model holds."""
        return _radii(self)[0][-1]

    def distort(self, x: np.ndarray, y: np.ndarray) -> Points:
        return self._solve(x, y) if self.inverse else self._evaluate(x, y)

    def undistort(self, x: np.ndarray, y: np.ndarray) -> Points:
        return self._evaluate(x, y) if self.inverse else self._solve(x, y)

    def gain(self, radius: np.ndarray) -> np.ndarray:
        """What the model's radial part multiplies a point by."""
        return np.where(radius <= self.widest, self._unbounded_gain(radius), np.nan)

    def solved_gain(self, radius: np.ndarray) -> np.ndarray:
        """What undoes `gain`, for a point that it has led to this radius."""
        before, after = _radii(self)
        return 1 / self._unbounded_gain(np.interp(radius, after, before, right=np.nan))

    def fit_forward(self, x: np.ndarray, y: np.ndarray) -> Lens:
        """The forward lens that is most like this one, over some points of the image plane."""
        points = np.array([x, y, *self.undistort(x, y)])
        x, y, ray_x, ray_y = points[:, np.isfinite(points).all(0)]
        if self.fisheye:
            angle = np.arctan(np.hypot(ray_x, ray_y))
            powers = angle[:, None] ** [3, 5, 7, 9]
            terms = np.linalg.lstsq(powers, np.hypot(x, y) - angle, rcond=None)[0]
            return Lens((*terms.tolist(), 0.0, 0.0, 0.0, 0.0), fisheye=True, inverse=False)
        fits = [_fit_rational(np.r_[x, y], ray_x, ray_y, order) for order in range(4)]
        misses = [np.max(np.hypot(*np.subtract(f.distort(ray_x, ray_y), (x, y)))) for f in fits]
        return fits[int(np.argmin(np.nan_to_num(misses, nan=np.inf)))]

    def _evaluate(self, x: np.ndarray, y: np.ndarray) -> Points:
        if self.perfect:
            return x, y
        gain, (dx, dy) = self.gain(np.hypot(x, y)), _decentring(x, y, *self.tangential)
        return gain * x + dx, gain * y + dy

    def _solve(self, goal_x: np.ndarray, goal_y: np.ndarray) -> Points:
        if self.perfect:
            return goal_x, goal_y
        x, y = goal_x, goal_y
        for _ in range(TANGENTIAL_ROUNDS if any(self.tangential) else 1):
            dx, dy = _decentring(x, y, *self.tangential)
            gain = self.solved_gain(np.hypot(goal_x - dx, goal_y - dy))
            x, y = (goal_x - dx) * gain, (goal_y - dy) * gain
        return x, y

    def _unbounded_gain(self, radius: np.ndarray) -> np.ndarray:
        if not self.fisheye:
            k1, k2, _, _, k3, k4, k5, k6 = self.terms
            square = radius * radius
            return np.polyval([k3, k2, k1, 1], square) / np.polyval([k6, k5, k4, 1], square)
        radius = radius + 1e-12
        angle = radius if self.inverse else np.arctan(radius)
        angle = angle * np.polyval([*self.terms[3::-1], 1], angle * angle)
        return (np.tan(np.minimum(angle, _WIDEST)) if self.inverse else angle) / radius


def _decentring(x: np.ndarray, y: np.ndarray, p1: float, p2: float) -> Points:
    square, cross = x * x + y * y, 2 * x * y
    return p1 * cross + p2 * (square + 2 * x * x), p2 * cross + p1 * (square + 2 * y * y)


@lru_cache(16)
def _radii(lens: Lens) -> Points:
    """Radii before and after the model, out to where the one stops growing with the other."""
    before = np.tan(np.linspace(0, _WIDEST, _RADII))
    after = before * lens._unbounded_gain(before)
    folds = np.flatnonzero(np.diff(after) <= 1e-12)
    end = folds[0] + 1 if folds.size else len(before)
    return before[:end], after[:end]


def _fit_rational(seen: np.ndarray, x: np.ndarray, y: np.ndarray, order: int) -> Lens:
    """Least squares for a lens that leads rays (x, y) to `seen`: every x, and then every y.

    The denominator has `order` terms. Multiplied by the last round's, the problem is linear.
    """
    rays, powers = np.r_[x, y], np.tile(x * x + y * y, 2)[:, None] ** [1, 2, 3]
    shifts = np.column_stack([np.concatenate(_decentring(x, y, *p)) for p in np.eye(2)])
    tangential, weight = np.zeros(2), np.ones((len(rays), 1))
    for _ in range(_FIT_ROUNDS):
        radial = seen - shifts @ tangential
        columns = rays[:, None] * powers, shifts / weight, -radial[:, None] * powers[:, :order]
        system, goal = np.hstack(columns) * weight, (radial - rays) * weight[:, 0]
        solution = np.linalg.lstsq(system, goal, rcond=None)[0]
        numerator, denominator = solution[:3], solution[5:]
        tangential = tangential + solution[3:5]
        weight = 1 / (1 + powers[:, :order] @ denominator)[:, None]
    terms = *numerator[:2], *tangential, numerator[2], *denominator, *[0] * (3 - order)
    return Lens(tuple(map(float, terms)), fisheye=False, inverse=False)
