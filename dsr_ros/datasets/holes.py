"""Holes and differences in depth images, for the code that measures and trains."""

import cv2
import numpy as np

from dsr_ros.geometry.readings import SAME_SURFACE

JUMP = SAME_SURFACE  # depths that differ by a larger share lie on different surfaces


def has_depth(depth: np.ndarray) -> np.ndarray:
    """Which pixels hold a reading."""
    return np.isfinite(depth) & (depth > 0)


def fill_holes(depth: np.ndarray) -> np.ndarray:
    """float32 depth in which each hole has the nearest reading; all zero if there is none."""
    valid = has_depth(depth)
    if valid.all() or not valid.any():
        return np.where(valid, depth, 0).astype(np.float32)
    nearest = cv2.distanceTransformWithLabels(
        np.uint8(1) - valid, cv2.DIST_L2, cv2.DIST_MASK_5, labelType=cv2.DIST_LABEL_PIXEL
    )[1]
    return depth[valid].astype(np.float32).take(nearest - 1)  # labels count readings from 1


def relative_error(depth: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The errors of the pixels that both know, as shares of the range and at most `JUMP`."""
    errors = np.abs(depth / reference - 1)
    return np.minimum(errors[np.isfinite(errors)], JUMP)
