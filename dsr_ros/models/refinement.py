"""The energy's weights, and how hard to work at lowering it."""

from dataclasses import dataclass, fields
from numbers import Integral, Real

from dsr_ros.errors import DsrError

_MOST = 1000
_RANGES = {
    **dict.fromkeys(["rounds", "steps"], (1, _MOST)),
    **dict.fromkeys(["depth_spread", "color_spread", "smoothing"], (0.001, _MOST)),
    "growth": (0, 2),
}


@dataclass(frozen=True)
class Refinement:
    """Settings for `1/2 |D - D0|^2 + affinity |A D|^2 + variation |P D|_1`.

    Depths are in the model's working domain. The defaults are the paper's energy.
    """

    affinity: float = 0.7
    variation: float = 0.7
    rounds: int = 2  # of IRLS
    steps: int = 4  # of CG in each round
    depth_spread: float = 1.0  # multiplies the window's spread of depth in the affinity
    color_spread: float = 1.0  # the same for intensity
    smoothing: float = 0.5  # the floor under |P D| in IRLS weights: Huber's threshold
    edge: float = 0.0  # refine only where the readings leave their plane by this much
    growth: float = 0.0  # affinity, variation and edge are multiplied by the scale to this power

    def __post_init__(self) -> None:
        for field in fields(self):
            value, whole = getattr(self, field.name), field.type is int
            least, most = _RANGES.get(field.name, (0, _MOST))
            if not (isinstance(value, Integral if whole else Real) and least <= value <= most):  # type: ignore[operator]
                kind = "whole number" if whole else "number"
                raise DsrError(f"{field.name} must be a {kind} from {least} to {most}: {value!r}")
            object.__setattr__(
                self, field.name, (int if whole else float)(getattr(self, field.name))
            )
