"""Stage: move the sensor's readings onto the coarse grid."""

from dsr_ros.compute.backend import Step
from dsr_ros.geometry.registration import registration
from dsr_ros.pipeline.frame import Frame


def register(frame: Frame) -> list[Step]:
    backend, rig, raw = frame.backend, frame.rig, frame.transfer.depth
    frame.coarse, steps = frame.keep(
        "registration", lambda: registration(backend, rig, rig.coarse(frame.scale), raw)
    )
    return steps
