"""Stage: the CG-IRLS refinement of Song, Dai and Qin (2016)."""

from dsr_ros.compute.backend import kernel, tile_shape
from dsr_ros.compute.common import NAN, fill, log
from dsr_ros.compute.lanes import Plane, anywhere, columns, load, store, where
from dsr_ros.compute.memory import Step
from dsr_ros.pipeline.edges import Quadrics, at_edge, interpolate, mark
from dsr_ros.pipeline.frame import Frame
from dsr_ros.pipeline.operators import RADIUS, Choice
from dsr_ros.pipeline.solver import Solver, Tiles


@kernel
def mark_active(y: int, x: int, choice: Choice, tiles: Tiles) -> None:
    active = load(choice.plane_residual, y, x) >= choice.least
    if anywhere(active):
        row, column = y * choice.scale, columns(x) * choice.scale
        mark(tiles.active, row, column, active)
        for corner in range(4):
            down = choice.scale - 1 + RADIUS if corner // 2 else -RADIUS
            across = choice.scale - 1 + RADIUS if corner % 2 else -RADIUS
            mark(tiles.windows, row + down, column + across, active)


@kernel
def surround(y: int, x: int, quadrics: Quadrics, scale: int, depth: Plane) -> None:
    """Put the interpolated surfaces beside the network's edges, for the windows to see."""
    inverse = interpolate(quadrics, y, x, scale)
    surface = where(inverse > 0, -100 * log(inverse), NAN)
    store(depth, y, x, where(at_edge(quadrics, y, x, scale), load(depth, y, x), surface))


def refine(frame: Frame) -> list[Step]:
    if not (settings := frame.options.refinement):
        return []
    bind, scale, grid = frame.backend.bind, frame.scale, tile_shape(frame.pixels)
    solver = frame.keep(
        "solver", lambda: Solver(frame.backend, frame.depth, frame.detail, scale, frame.scratch)
    )
    guide = frame.color.fine.luma if frame.options.guided else frame.depth
    if not frame.edges:
        return solver.steps(guide, settings)
    tiles = Tiles(*(frame.plane(f"{name} tiles", grid, NAN) for name in Tiles._fields))
    choice, quadrics = solver.choice(settings), frame.edges.quadrics
    return [
        *(bind(fill, grid, plane, NAN) for plane in tiles),
        bind(mark_active, frame.cells, choice, tiles, tiles=frame.tiles, scale=scale),
        bind(surround, frame.pixels, quadrics, scale, frame.depth, tiles=tiles.windows),
        *solver.steps(guide, settings, tiles),
    ]
