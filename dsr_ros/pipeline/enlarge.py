"""Stage: from cells to output pixels, by the network."""

from dsr_ros.compute.backend import Step
from dsr_ros.compute.common import NAN
from dsr_ros.geometry.domain import Domain
from dsr_ros.geometry.readings import Surface
from dsr_ros.pipeline.color import Color
from dsr_ros.pipeline.frame import Frame
from dsr_ros.pipeline.patches import inference


def enlarge(frame: Frame) -> list[Step]:
    backend, scale = frame.backend, frame.scale
    frame.domain = frame.keep("domain", lambda: Domain(backend, frame.model.domain == "log"))
    depth, entering = frame.keep("working depth", lambda: frame.domain.enter(frame.coarse))
    frame.surface, describing = frame.keep("surface", lambda: Surface.of(backend, depth))
    frame.color = frame.keep("colour", lambda: Color.blank(backend, frame.pixels, scale))
    frame.depth = frame.enlarged = frame.plane("enlarged", frame.pixels, NAN)
    coloring = frame.read_color(frame.color)
    network = frame.keep(
        "network",
        lambda: inference(frame.runtime, frame.surface, frame.color, scale, frame.enlarged),
    )
    return [*entering, *describing, *coloring, *network]
