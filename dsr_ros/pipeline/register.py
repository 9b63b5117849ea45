"""Stage: move the sensor's readings onto the coarse grid."""

from dsr_ros.compute.memory import Step
from dsr_ros.geometry.registration import Registration
from dsr_ros.pipeline.frame import Frame


def register(frame: Frame) -> list[Step]:
    backend, scale, values = frame.backend, frame.scale, frame.transfer.depth
    registration = frame.follow(
        "registration",
        lambda rig: Registration(backend, rig, scale, values, frame.scratch),
        Registration.update,
    )
    frame.sensor = registration.sensor
    frame.coarse, frame.blocked, frame.filled = registration.cells
    return registration.steps
