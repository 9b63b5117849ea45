"""Scoring on simulated cameras in rendered rooms, which needs no data and has exact truth."""

from collections.abc import Sequence
from itertools import product

from tqdm import tqdm

from dsr_ros.datasets.capture import Capture
from dsr_ros.evaluation.comparison import Comparison
from dsr_ros.evaluation.methods import Methods
from dsr_ros.evaluation.results import Study
from dsr_ros.simulation.sequences import registered_rig, sequence

ROOMS = 3  # by default
_CAMERAS = ("stereo", "structured light", "time of flight")
_WIDTH, _HEIGHT, _FRAMES = 640, 480, 12
_NOTE = (
    f"A hand-held camera sways through each room for {_FRAMES} frames, and the last is held "
    "against the true depth. Error and waviness are in millimetres for each metre of range. The "
    "rooms and the noise are of the families that the sensor model is trained on, which favours it."
)


def evaluate_simulated(methods: Methods, scales: Sequence[int], rooms: int = ROOMS) -> list[Study]:
    """Each kind of camera at each scale, in the same rooms on every run."""
    study = Study("simulated", "Simulated cameras", _NOTE, "error")
    cases = list(product(_CAMERAS, scales, range(rooms)))
    for camera, scale, room in tqdm(cases, unit="clip", leave=False, disable=None):
        rig = registered_rig(_WIDTH, _HEIGHT, scale)
        frames = list(sequence(rig, _FRAMES, camera, seed=room))
        captures = [Capture(f"room {room + 1}", f.stamp, f.depth, f.color, rig) for f in frames]
        comparison = Comparison(captures, methods.filter_names, methods.streams)
        study.add(comparison.against(frames[-1].truth, f"{camera} x{scale}"), room + 1)
    return [study]
