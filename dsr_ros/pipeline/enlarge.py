"""Stage: from cells to output pixels, by the network at depth edges."""

from dsr_ros.compute.common import NAN
from dsr_ros.compute.memory import Step
from dsr_ros.geometry.domain import Domain
from dsr_ros.geometry.readings import Surface
from dsr_ros.pipeline.color import Color
from dsr_ros.pipeline.edges import Edges
from dsr_ros.pipeline.frame import Frame
from dsr_ros.pipeline.patches import inference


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
    frame.depth = frame.plane("depth", frame.pixels, NAN)
    network = frame.keep("network", lambda: inference(frame))
    finding = frame.edges.steps if frame.edges else []
    coloring: list[Step] = []
    if not frame.options.fill_holes:  # or else `fill` has read it all
        coloring = frame.read_color(frame.color, frame.edges.tiles.color if frame.edges else None)
    return [*finding, *entering, *describing, *coloring, *network]
