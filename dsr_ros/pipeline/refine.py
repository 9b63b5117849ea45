"""Stage: the CG-IRLS refinement of Song, Dai and Qin (2016)."""

from dsr_ros.compute.backend import Step
from dsr_ros.pipeline.frame import Frame
from dsr_ros.pipeline.solver import Solver


def refine(frame: Frame) -> list[Step]:
    if not (settings := frame.options.refinement):
        return []
    residual, tiles = frame.surface.plane_residual, None
    if edges := frame.edges:
        residual, tiles = edges.quadrics.edge, (edges.tiles.edges, edges.tiles.around_edges)
    solver = frame.keep(
        "solver",
        lambda: Solver(frame.backend, frame.enlarged, residual, frame.scale, tiles, frame.spare),
    )
    frame.depth = solver.result
    return solver.steps(frame.color.fine.luma if frame.options.guided else frame.enlarged, settings)
