"""Stage: the CG-IRLS refinement of Song, Dai and Qin (2016)."""

from dsr_ros.compute.backend import Step
from dsr_ros.pipeline.frame import Frame
from dsr_ros.pipeline.solver import Solver


def refine(frame: Frame) -> list[Step]:
    if not (settings := frame.options.refinement):
        return []
    luma, *chroma = frame.color.fine  # only the network needs chroma, so its planes are spare
    solver = frame.keep(
        "solver",
        lambda: Solver(
            frame.backend, frame.enlarged, frame.surface.bend, frame.scale, spare=chroma
        ),
    )
    frame.depth = solver.result
    return solver.steps(luma if frame.options.guided else frame.enlarged, settings)
