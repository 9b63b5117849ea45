"""A better depth image for one frame of a recording, fused from its other frames."""

from dsr_ros.datasets.multiview.clips import Clip, Example, clips, examples
from dsr_ros.datasets.multiview.reference import Reference, Shortfall

__all__ = ["Clip", "Example", "Reference", "Shortfall", "clips", "examples"]
