"""The models and filters under comparison, called and timed alike."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from dsr_ros.datasets.scene import known
from dsr_ros.evaluation.filters import FILTERS, with_holes
from dsr_ros.stream import Stream

Timed = tuple[np.ndarray, float]  # a result, and the milliseconds that it took
_Result = TypeVar("_Result")


def timed(call: Callable[[], _Result]) -> tuple[_Result, float]:
    start = time.perf_counter()
    return call(), 1000 * (time.perf_counter() - start)


class Methods:
    """The names of filters, and each model's stream by the name that its rows get."""

    def __init__(self, filter_names: Sequence[str], streams: Mapping[str, Stream]) -> None:
        self.filter_names, self.streams = filter_names, streams
        self._warm: tuple | None = None

    def filters(self, depth: np.ndarray, color: np.ndarray, keep_holes: bool) -> dict[str, Timed]:
        """Each enlarging filter's result. They fill every hole, unless `keep_holes`."""
        results = {}
        for name in (name for name in self.filter_names if name in FILTERS):
            result, ms = timed(partial(FILTERS[name], depth, color))
            results[name] = known(with_holes(result, depth) if keep_holes else result), ms
        return results

    def models(self, depth: np.ndarray, color: np.ndarray) -> dict[str, Timed]:
        """Each model's result, without history. Setting up for a new size is not timed."""
        calls = {name: partial(each.upsampler, depth, color) for name, each in self.streams.items()}
        if self._warm != (sizes := (depth.shape, color.shape)):
            self._warm = sizes
            for call in calls.values():
                call()
        results = {name: timed(call) for name, call in calls.items()}
        return {name: (known(result), ms) for name, (result, ms) in results.items()}
