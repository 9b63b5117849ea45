"""Stage: from cells to output pixels, by the network at depth edges."""

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.common import NAN, log
from dsr_ros.compute.lanes import Plane, load, store, where
from dsr_ros.compute.memory import Step
from dsr_ros.geometry.domain import Domain
from dsr_ros.geometry.readings import Surface
from dsr_ros.pipeline.color import Color
from dsr_ros.pipeline.edges import Edges, Quadrics, at_edge, interpolate
from dsr_ros.pipeline.frame import Frame
from dsr_ros.pipeline.patches import inference


@kernel
def surround(y: int, x: int, quadrics: Quadrics, scale: int, enlarged: Plane) -> None:
    """Put the interpolated surfaces beside the network's edges, for the refinement to see."""
    inverse = interpolate(quadrics, y, x, scale)
    surface = where(inverse > 0, -100 * log(inverse), NAN)
    store(enlarged, y, x, where(at_edge(quadrics, y, x, scale), load(enlarged, y, x), surface))


def enlarge(frame: Frame) -> list[Step]:
    backend, scale, inverse = frame.backend, frame.scale, frame.estimate.inverse
    frame.domain = frame.keep("domain", lambda: Domain(backend, frame.model.domain == "log"))
    if frame.model.graphs[scale].edges_only:
        frame.edges = frame.keep("edges", lambda: Edges(backend, inverse, scale, frame.pixels))
    depth, entering = frame.keep("working depth", lambda: frame.domain.enter(inverse))
    frame.surface, describing = frame.keep(
        "surface", lambda: Surface.of(backend, depth, frame.tiles, scale)
    )
    frame.color = frame.keep("colour", lambda: Color.blank(backend, frame.pixels, scale))
    frame.depth = frame.enlarged = frame.plane("enlarged", frame.pixels, NAN)
    network = frame.keep(
        "network",
        lambda: inference(frame),
    )
    steps = [*entering, *describing]
    if not (edges := frame.edges):
        return [*steps, *frame.read_color(frame.color), *network]
    surrounding = backend.bind(
        surround,
        frame.pixels,
        edges.quadrics,
        scale,
        frame.enlarged,
        tiles=edges.tiles.around_edges,
    )
    coloring = frame.read_color(frame.color, edges.tiles.color)
    return [*edges.steps, *steps, *coloring, *network, surrounding]
