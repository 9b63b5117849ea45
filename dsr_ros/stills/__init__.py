"""Upsampling image files, one pair or folders of them."""

from dsr_ros.stills.folders import FrameFiles, frames_in
from dsr_ros.stills.job import Job, Targets

__all__ = ["FrameFiles", "Job", "Targets", "frames_in"]
