"""What can be measured of depth without any truth. All depth is in metres, NaN where unknown."""

import cv2
import numpy as np

from dsr_ros.datasets.holes import JUMP

_TILE = 24  # pixels
_FLAT = 0.01  # a tile is flat if its readings stray from a plane by less than this share
_FEWEST = 8  # readings that a plane is fitted to


def floating(depth: np.ndarray, reach: int) -> float:
    """The % of pixels that lie well between the nearest and the farthest depth within `reach`."""
    window = np.ones((2 * reach + 1,) * 2, np.uint8)
    valid = ~np.isnan(depth)
    near = cv2.erode(np.where(valid, depth, np.float32(1e30)), window)
    far = cv2.dilate(np.where(valid, depth, np.float32(0)), window)
    between = (depth > near * (1 + JUMP)) & (depth < far * (1 - JUMP))
    return 100 * float(between[valid].mean()) if valid.any() else np.nan


class Flats:
    """The tiles in which plainly registered depth shows one plane."""

    def __init__(self, registered: np.ndarray) -> None:
        cut = tiles(registered, _TILE)
        counts = np.isfinite(cut).sum(1)
        self._chosen = np.flatnonzero(counts >= max(_FEWEST, 0.75 * counts.max(initial=0)))
        centre, roughness = _fit_planes(cut[self._chosen])
        flat = roughness < _FLAT * centre
        self._chosen, self._centre = self._chosen[flat], centre[flat]

    def score(self, depth: np.ndarray) -> dict[str, float]:
        """Medians over the tiles, in mm: the RMS distance from a plane, and that plane's shift."""
        cut = tiles(depth, _TILE)[self._chosen]
        enough = np.isfinite(cut).sum(1) >= _FEWEST
        if not enough.any():
            return {"roughness": np.nan, "shift": np.nan}
        centre, roughness = _fit_planes(cut[enough])
        return {
            "roughness": 1000 * float(np.median(roughness)),
            "shift": 1000 * float(np.median(centre - self._centre[enough])),
        }


def jitter(before: np.ndarray, now: np.ndarray, after: np.ndarray) -> float:
    """The noise in mm from frame to frame, of pixels that stay on one surface.

    A second difference in time cancels steady motion, and has six times the noise's variance.
    """
    if not before.shape == now.shape == after.shape:
        return np.nan
    bend = np.abs(before - 2 * now + after)
    bend = bend[bend < JUMP * now]
    return 1000 * float(np.sqrt(np.mean(bend**2) / 6)) if bend.size else np.nan


def tiles(depth: np.ndarray, side: int) -> np.ndarray:
    """The pixels of each whole square, as one row."""
    rows, columns = (length // side for length in depth.shape)
    grid = depth[: rows * side, : columns * side].reshape(rows, side, columns, side)
    return grid.swapaxes(1, 2).reshape(-1, side * side)


def _fit_planes(cut: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each tile's depth at its centre, and its RMS residual. On a plane, 1 / z is linear."""
    y, x = np.indices((_TILE, _TILE)).reshape(2, -1) / (_TILE - 1) - 0.5
    basis = np.stack([np.ones_like(x), x, y], 1)
    products = (basis[:, :, None] * basis[:, None]).reshape(-1, 9)
    normal = (np.isfinite(cut) @ products).reshape(-1, 3, 3) + 1e-9 * np.eye(3)
    inverse = 1 / cut.astype(np.float64)
    planes = np.linalg.solve(normal, (np.nan_to_num(inverse) @ basis)[..., None])[..., 0]
    residual = (inverse - planes @ basis.T) * cut**2  # to first order, in depth
    return 1 / planes[:, 0], np.sqrt(np.nanmean(residual**2, 1))
