"""The sensor's depth beside the node's, in figures and in a picture."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from dsr_ros.datasets.scene import known
from dsr_ros.demo.footage import Exposure, Footage
from dsr_ros.evaluation.filters import resized
from dsr_ros.evaluation.metrics import Truth
from dsr_ros.geometry.rig import default_unit
from dsr_ros.messages import decode_depth
from dsr_ros.pictures import normal_map, normals, side_by_side


class Comparison:
    """One frame's depth before and after, in metres and at the reference's size."""

    def __init__(self, footage: Footage, exposure: Exposure, output: Any) -> None:
        self._footage, self._exposure = footage, exposure
        self.before, self.after = map(self._like_reference, (exposure.depth, decode_depth(output)))

    def errors(self, depth: np.ndarray) -> tuple[float, float, float]:
        """Mean error in mm, the median error of normals in degrees, and % of flying pixels."""
        reference, focal = self._exposure.reference, self._footage.camera.fx
        scores = Truth(reference, unit=1000).score(depth)
        cosines = np.sum(normals(depth, focal) * normals(reference, focal), -1)
        angle = np.degrees(np.arccos(min(np.nanmedian(cosines), 1)))
        return scores["mae"], angle, scores["flying"]

    def picture(self) -> np.ndarray:
        """Depth in one row, and in the next the way that surfaces face, where noise shows."""
        footage, exposure = self._footage, self._exposure
        depths = {"before": self.before, "after": self.after, footage.reference: exposure.reference}
        faces = {f"{k}: normals": normal_map(v, footage.camera.fx) for k, v in depths.items()}
        blank = np.full_like(exposure.color, 255)
        rows = {"colour": exposure.color, **depths}, {"": blank, **faces}
        return np.vstack([side_by_side(row) for row in rows])

    def _like_reference(self, depth: np.ndarray) -> np.ndarray:
        metres = known(depth, default_unit(depth.dtype))
        return resized(metres, self._exposure.reference.shape, cv2.INTER_NEAREST_EXACT)


def describe(errors: Sequence[tuple[float, float, float]]) -> str:
    error, angle, flying = np.mean(errors, 0)
    return f"mean error {error:.1f} mm, normals {angle:.1f} degrees, flying pixels {flying:.2f} %"
