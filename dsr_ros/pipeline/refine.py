"""Stage: the CG-IRLS refinement of Song, Dai and Qin (2016)."""

from dsr_ros.compute.memory import Step
from dsr_ros.pipeline.frame import Frame
from dsr_ros.pipeline.solver import Solver


def refine(frame: Frame) -> list[Step]:
    if not (settings := frame.options.refinement):
        return []
    tiles = (frame.tiles, frame.edges.tiles.around_edges) if frame.edges else None
    solver = frame.keep(
        "solver",
        lambda: Solver(
            frame.backend, frame.enlarged, frame.detail, frame.scale, tiles, frame.scratch
        ),
    )
    frame.depth = solver.result
    return solver.steps(frame.color.fine.luma if frame.options.guided else frame.enlarged, settings)
