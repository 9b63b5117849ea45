"""Stage: write depth in the input's unit and type, and each cell's expected error."""

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.common import exp
from dsr_ros.compute.lanes import Plane, anywhere, known, load, maximum, splat, sqrt, store, where
from dsr_ros.compute.memory import Step
from dsr_ros.pipeline.edges import Quadrics, at_edge, interpolate
from dsr_ros.pipeline.frame import Estimate, Frame
from dsr_ros.pipeline.outlines import trim

BIAS = 0.0026  # of the range: what no filter sees of a camera's error, such as its calibration's
LASTING = 0.45  # the share of the noise that is the same in every frame
MISPLACEMENT = 0.2  # the share of the relief within two cells that a pixel may be off by
BESIDE_HOLE = 0.0012  # of the range, for each hole among the eight cells two away


@kernel
def write_surfaces(y: int, x: int, quadrics: Quadrics, scale: int, out: Plane) -> None:
    store(out, y, x, 1 / interpolate(quadrics, y, x, scale))


@kernel
def write_edges(y: int, x: int, quadrics: Quadrics, scale: int, depth: Plane, out: Plane) -> None:
    edge = at_edge(quadrics, y, x, scale)
    if anywhere(edge):
        store(out, y, x, where(edge, exp(0.01 * load(depth, y, x)), load(out, y, x)))


@kernel
def expect_error(y: int, x: int, cells: Estimate, filled: Plane, uncertainty: Plane) -> None:
    """As a share of the range; negative in filled cells."""
    centre = load(cells.inverse, y, x)
    relief = holes = splat(0)
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            near = load(cells.inverse, y + 2 * dy, x + 2 * dx)
            relief = maximum(abs(near - centre), relief)
            holes += where(known(near), 0, 1)
    error = load(cells.error, y, x)
    lasting = LASTING * load(cells.noise, y, x)
    misplaced = MISPLACEMENT * relief
    bias = BIAS + BESIDE_HOLE * holes
    variance = (error * error + lasting * lasting + misplaced * misplaced) / (centre * centre)
    share = sqrt(variance + bias * bias)
    store(uncertainty, y, x, where(load(filled, y, x) > 0, -2 * share, share))


def output(frame: Frame) -> list[Step]:
    bind, out, scale = frame.backend.bind, frame.transfer.out, frame.scale
    frame.uncertainty = frame.plane("uncertainty", frame.cells)
    steps = [bind(expect_error, frame.cells, frame.estimate, frame.filled, frame.uncertainty)]
    if not frame.edges:
        return [*steps, frame.domain.leave(frame.depth, out)]
    quadrics, tiles, color = frame.edges.quadrics, frame.edges.tiles, frame.color
    steps.append(bind(write_surfaces, frame.pixels, quadrics, scale, out))
    steps.append(
        bind(write_edges, frame.pixels, quadrics, scale, frame.depth, out, tiles=tiles.edges)
    )
    trimming = quadrics.inverse, color.fine, color.cells, scale, frame.cells, out
    return [*steps, bind(trim, frame.pixels, *trimming, tiles=tiles.outlines)]
