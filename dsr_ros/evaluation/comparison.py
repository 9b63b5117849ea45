"""Every method's run through one clip, and the scores of its last frame."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from dsr_ros.datasets.capture import Capture
from dsr_ros.evaluation import deployment
from dsr_ros.evaluation.deployment import PLAIN, Run
from dsr_ros.evaluation.fidelity import Yardstick
from dsr_ros.evaluation.odometry import Tracker
from dsr_ros.evaluation.results import Scores, Trial
from dsr_ros.evaluation.surfaces import Flats, floating, jitter
from dsr_ros.stream import Stream

_JITTER_FRAMES = 3


class Comparison:
    """Runs the named filters and the streams through a clip. With `tracked`, odometry follows."""

    def __init__(
        self,
        captures: Sequence[Capture],
        filters: Sequence[str],
        streams: Mapping[str, Stream],
        tracked: bool = False,
    ) -> None:
        self.captures, self.last = captures, captures[-1]
        self.trackers: dict[str, Tracker] = {}
        self._results: dict[str, np.ndarray] = {}
        self._jitter: dict[str, float] = {}
        self._ms: dict[str, float] = {}
        self._guides = [deployment.guide(c) for c in (captures if tracked else [self.last])]
        ending = captures[-_JITTER_FRAMES:]
        for name, run in deployment.denoisers(filters).items():
            self._run(name, run, captures if tracked or "temporal" in name else ending, tracked)
        for name, run in deployment.enlargers(filters, self.last.rig).items():
            self._run(name, run, ending, tracked=False)
        for name, stream in streams.items():
            self._run(name, partial(deployment.streamed, stream), captures, tracked)

    def against(self, reference: np.ndarray, kind: str) -> Trial:
        """The scores against depth on the output's grid."""
        rig = self.last.rig
        yardstick = Yardstick(
            reference, self._results[PLAIN], rig.output.focal, deployment.ratio(rig)
        )
        scores = {name: yardstick.score(result) for name, result in self._results.items()}
        return self._trial(kind, reference, scores)

    def by_itself(self, kind: str) -> Trial:
        """The scores that need no reference."""
        flats, reach = Flats(self._results[PLAIN]), math.ceil(deployment.ratio(self.last.rig)) + 1
        scores = {
            name: flats.score(result)
            | {
                "flying": floating(result, reach),
                "coverage": 100 * float(np.isfinite(result).mean()),
                "jitter": self._jitter[name],
                "ms": self._ms[name],
            }
            for name, result in self._results.items()
        }
        return self._trial(kind, None, scores)

    def _run(self, name: str, run: Run, captures: Sequence[Capture], tracked: bool) -> None:
        recent: deque[np.ndarray] = deque(maxlen=_JITTER_FRAMES)
        rig, tracker, times = self.last.rig, Tracker(), []
        mount = np.vstack([rig.output_to_color, [0, 0, 0, 1]])
        for number, (result, ms) in enumerate(run(captures)):
            recent.append(result)
            times.append(ms)
            if tracked:
                tracker.add(result, self._guides[number], rig.output, mount)
        if tracked:
            self.trackers[name] = tracker
        self._results[name] = recent[-1]
        self._jitter[name] = jitter(*recent) if len(recent) == _JITTER_FRAMES else np.nan
        self._ms[name] = float(np.median(times[1:])) if times[1:] else np.nan  # after the set-up

    def _trial(self, kind: str, truth: np.ndarray | None, scores: dict[str, Scores]) -> Trial:
        return Trial(
            frame=self.last.name,
            input=kind,
            color=self._guides[-1],
            coarse=deployment.coarse(self.last),
            truth=truth,
            results=self._results,
            scores=scores,
            focal=self.last.rig.output.focal,
        )
