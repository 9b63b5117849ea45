"""Stage: write depth in the input's unit and type."""

from dsr_ros.compute.backend import Step
from dsr_ros.pipeline.frame import Frame


def output(frame: Frame) -> list[Step]:
    return [frame.domain.leave(frame.depth, frame.enlarged, frame.transfer.out)]
