"""The models and filters under comparison, called and timed alike."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING

import cv2
import numpy as np

from dsr_ros.datasets.holes import has_depth
from dsr_ros.datasets.scene import known
from dsr_ros.evaluation.filters import Filter, resized
from dsr_ros.geometry import Rig

if TYPE_CHECKING:
    from dsr_ros import Upsampler

Timed = tuple[np.ndarray, float]  # a result, and the milliseconds that it took
_GAP = np.ones((3, 3), np.uint8)  # holes narrower than this stay filled


def _timed(call: Callable[[], np.ndarray]) -> Timed:
    start = time.perf_counter()
    return call(), 1000 * (time.perf_counter() - start)


class Methods:
    """Filters and models, by the names that their rows get."""

    def __init__(self, filters: Mapping[str, Filter], models: Mapping[str, Upsampler]) -> None:
        self._filters, self._models = filters, models
        self._warm: tuple | None = None

    def filters(self, depth: np.ndarray, color: np.ndarray, keep_holes: bool) -> dict[str, Timed]:
        """Each filter's result. They fill every hole, which `keep_holes` undoes for wide ones."""
        results = {name: _timed(partial(run, depth, color)) for name, run in self._filters.items()}
        if keep_holes:
            seen = cv2.morphologyEx(has_depth(depth).view(np.uint8), cv2.MORPH_CLOSE, _GAP)
            holes = resized(seen, color.shape, cv2.INTER_NEAREST_EXACT) == 0
            for result, _ in results.values():
                result[holes] = np.nan
        return {name: (known(result), ms) for name, (result, ms) in results.items()}

    def models(
        self, depth: np.ndarray, color: np.ndarray, rig: Rig | None = None, unit: float = 1.0
    ) -> dict[str, Timed]:
        """Each model's result times `unit`. Setting up for a new size is not timed."""
        calls = {name: partial(up, depth, color, rig=rig) for name, up in self._models.items()}
        if self._warm != (setting := (depth.shape, color.shape, rig)):
            self._warm = setting
            for call in calls.values():
                call()
        results = {name: _timed(call) for name, call in calls.items()}
        return {name: (known(result, unit), ms) for name, (result, ms) in results.items()}
