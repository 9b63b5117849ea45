"""How near a result is to a reference that may be noisy itself. Depth is NaN where unknown."""

import numpy as np

from dsr_ros.datasets.holes import JUMP, relative_error
from dsr_ros.evaluation.surfaces import tiles
from dsr_ros.pictures import normals

_TILE_ANGLE = 0.1  # radians: wider than a stereo camera's waves
_SMALLEST_TILE, _MOST_SAMPLES = 8, 32  # pixels, along a side
_WHOLE = 0.9  # the share of a flat tile that is known
_FLAT = 0.005  # the most that the reference strays from a smooth surface there, over the range


class Yardstick:
    """Scores the pixels that both the reference and the sensor's `untouched` depth know.

    One that a result leaves empty counts against its coverage and takes the sensor's value for
    the rest, so leaving out the hard pixels gains nothing. `ratio` is the size of a sensor's pixel.
    """

    def __init__(
        self, reference: np.ndarray, untouched: np.ndarray, focal: float, ratio: float = 1.0
    ) -> None:
        self._reference, self._untouched = reference, untouched
        self._scored = np.isfinite(reference + untouched)
        self._focal, self._reach = focal, round(2 * ratio)
        self._normals = normals(reference, focal, self._reach)
        side = max(_SMALLEST_TILE, round(_TILE_ANGLE * focal))
        self._stride = -(-side // _MOST_SAMPLES)
        self._side = side // self._stride
        self._flat = self._flattest_tiles()

    def score(self, result: np.ndarray) -> dict[str, float]:
        """Error and waviness in mm for each metre of range, normals in degrees, the rest in %."""
        given = np.isfinite(result)
        depth = np.where(self._scored, np.where(given, result, self._untouched), np.float32(np.nan))
        found = normals(depth, self._focal, self._reach)
        cosines = np.einsum("yxc,yxc->yx", found, self._normals)
        off = np.abs(result / self._reference - 1)  # filled holes too
        waviness = _waviness(self._tiles(depth)[self._flat], self._side)
        return {
            "error": 1000 * _mean(relative_error(depth, self._reference)),
            "normals": _mean(np.degrees(np.arccos(cosines[np.isfinite(cosines)].clip(-1, 1)))),
            "waviness": 1000 * float(np.median(waviness)) if waviness.size else np.nan,
            "far_off": 100 * _mean(off[np.isfinite(off)] > JUMP),
            "coverage": 100 * _mean(given[self._scored]),
        }

    def _tiles(self, depth: np.ndarray) -> np.ndarray:
        return tiles(depth[:: self._stride, :: self._stride], self._side)

    def _flattest_tiles(self) -> np.ndarray:
        """Of the tiles that the reference shows as flat, the flatter half."""
        reference = self._tiles(np.where(self._scored, self._reference, np.nan))
        whole = np.flatnonzero(np.isfinite(reference).mean(1) >= _WHOLE)
        waviness = _waviness(reference[whole], self._side)
        return whole[np.argsort(waviness)[: (np.sum(waviness < _FLAT) + 1) // 2]]


def _waviness(depths: np.ndarray, side: int) -> np.ndarray:
    """Each tile's RMS about a quadric in 1 / z, which takes up a lens's warp, over the range."""
    y, x = np.indices((side, side)).reshape(2, -1) / side - 0.5
    basis = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], 1)
    inverse = 1 / depths.astype(np.float64)
    normal = np.einsum("tp,pa,pb->tab", np.isfinite(inverse), basis, basis, optimize=True)
    terms = np.linalg.solve(normal, (np.nan_to_num(inverse) @ basis)[..., None])[..., 0]
    return np.sqrt(np.nanmean((inverse / (terms @ basis.T) - 1) ** 2, 1))


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if values.size else np.nan
