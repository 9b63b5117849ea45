"""The start-up check: a GPU is trusted only once it has computed what the CPU computes."""

from dataclasses import replace
from itertools import product

import numpy as np

from dsr_ros.errors import DsrError
from dsr_ros.models.runtime import Runtime
from dsr_ros.pipeline import samples
from dsr_ros.pipeline.frame import Options
from dsr_ros.pipeline.program import Pipeline

_TOLERANCES = {"depth": 0.001, "sigma": 0.03}  # a GPU may differ by more than these shares,
_STRAYS = 0.01  # at this share of the pixels


def check(runtime: Runtime, reference: Runtime) -> None:
    """Raise unless two runtimes agree on every frame of every sample."""
    for sample in samples.everything(runtime.model.scales):
        frames = zip(_results(runtime, sample), _results(reference, sample), strict=True)
        for (found, expected), (name, tolerance) in product(frames, _TOLERANCES.items()):
            strays = np.mean(~np.isclose(found[name], expected[name], tolerance, 0, equal_nan=True))
            if strays > _STRAYS:
                raise DsrError(
                    f"its {name} for {sample.name} differs from the CPU's at {strays:.0%} of pixels"
                )


def _results(runtime: Runtime, sample: samples.Sample) -> list[dict[str, np.ndarray]]:
    """Each frame's planes."""
    strong = replace(runtime.model.refinement, variation=5, edge=0)  # so that its faults show
    options, results = Options(refinement=strong, temporal=True, fill_holes=sample.fill_holes), []
    with runtime.backend.active():
        pipeline = Pipeline(runtime, sample.rig, np.dtype(sample.dtype))
        for depth, color, _ in sample.frames():
            depth = pipeline.run(depth, color, options, np.empty(sample.rig.output.shape))
            sigma = pipeline.program(options).frame.uncertainty.copy()
            results.append({"depth": depth, "sigma": getattr(sigma, "get", sigma.copy)()})
    return results
