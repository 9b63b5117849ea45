"""How far a result is from the true depth."""

import cv2
import numpy as np
from skimage.metrics import structural_similarity

from dsr_ros.datasets.holes import JUMP, fill_holes, has_depth

_REACH = 3  # pixels, for both flying pixels and SSIM's window


class Truth:
    """True depth, NaN where unknown, to score results against.

    Errors are multiplied by `unit`. A pixel that a result leaves empty counts against its
    coverage, and takes the result's nearest value for the other scores: leaving out the hard
    pixels gains nothing.
    """

    def __init__(self, depth: np.ndarray, unit: float = 1.0, span: float | None = None) -> None:
        self.known = has_depth(depth)
        self.dense = fill_holes(depth)
        self._unit = unit
        self._span = span or float(np.ptp(self.dense) or self.dense.max())
        window = np.ones((2 * _REACH + 1,) * 2, np.uint8)
        self._whole = cv2.erode(self.known.view(np.uint8), window, borderValue=0).view(bool)

    def score(self, result: np.ndarray) -> dict[str, float]:
        """RMSE and MAE, SSIM over windows without holes, and flying pixels and coverage in %."""
        dense = fill_holes(result)
        error = (dense - self.dense)[self.known].astype(np.float64) * self._unit
        scores = {
            "rmse": np.sqrt(np.mean(error**2)),
            "mae": np.mean(np.abs(error)),
            "ssim": self._ssim(dense),
            "flying": 100 * self._count_flying(dense) / error.size,
            "coverage": 100 * np.mean(has_depth(result)[self.known]),
        }
        return {name: float(value) for name, value in scores.items()}

    def _ssim(self, dense: np.ndarray) -> float:
        if not self._whole.any():
            return np.nan
        pair = self.dense.astype(np.float64), dense.astype(np.float64)
        _, local = structural_similarity(*pair, data_range=self._span, full=True)
        return local[self._whole].mean()

    def _count_flying(self, dense: np.ndarray) -> int:
        """The pixels that lie on none of the true surfaces nearby."""
        rows, columns = np.nonzero(self.known & (np.abs(dense - self.dense) > JUMP * self.dense))
        padded = np.pad(self.dense, _REACH, mode="edge")
        for down, across in np.ndindex(2 * _REACH + 1, 2 * _REACH + 1):
            surface = padded[rows + down, columns + across]
            off = np.abs(dense[rows, columns] - surface) > JUMP * surface
            rows, columns = rows[off], columns[off]
        return len(rows)
