"""What the two cameras' own calibrations say of the 4x4 transform from depth to colour."""

import numpy as np

from dsr_ros.messages.errors import CalibrationError
from dsr_ros.messages.lenses import Optics
from dsr_ros.settings.preset import Preset

_TOGETHER = 0.001  # metres; no two cameras are closer


def rectifying_turn(depth: Optics, color: Optics) -> np.ndarray:
    """The transform within one frame id, which a stereo camera's raw and rectified images share."""
    extrinsics = np.eye(4)
    if depth.rectified != color.rectified:
        extrinsics[:3, :3] = color.turn if color.rectified else depth.turn.T
    return extrinsics


def with_stereo_shifts(extrinsics: np.ndarray, depth: Optics, color: Optics) -> np.ndarray:
    """The transform between two frame ids, carried on to the cameras that P places beside them."""
    shifted = extrinsics.copy()
    shifted[:3, 3] += (*color.shift, 0) - extrinsics[:3, :2] @ depth.shift
    return shifted


def check_baseline(extrinsics: np.ndarray, depth: Optics, color: Optics, preset: Preset) -> None:
    """Refuse a transform between two frames that the rest of the evidence contradicts."""
    apart = np.linalg.norm(extrinsics[:3, 3]) > _TOGETHER
    if preset.baseline and not apart:
        raise CalibrationError(
            f"TF puts depth and colour in one place, but a {preset.name}'s cameras are "
            f"{abs(preset.baseline) * 1000:g} mm apart, so its driver has no calibration of their "
            f"pose; calibrate it, or set extrinsics to [{preset.baseline}, 0, 0, 0, 0, 0, 1]"
        )
    if apart and depth.camera.distortion and depth.camera == color.camera:
        raise CalibrationError(
            "depth has the colour camera's very lens, as if aligned to it, but TF puts it in "
            "another place; set extrinsics, to [0, 0, 0, 0, 0, 0, 1] if it is aligned"
        )
