"""Depth as pictures for people."""

from collections.abc import Mapping

import cv2
import numpy as np


def depth_range(depth: np.ndarray) -> tuple[float, float]:
    """Near and far limits that leave out stray readings."""
    sample = depth.ravel()[:: 1 + depth.size // 20_000]
    sample = sample[np.isfinite(sample) & (sample > 0)]
    near, far = np.percentile(sample, [1, 99]) if sample.size else (0, 1)
    return float(near), float(far)


def colorize(depth: np.ndarray, near: float | None = None, far: float | None = None) -> np.ndarray:
    """RGB, from red (near) to blue (far), and black where there is no depth."""
    if near is None or far is None:
        low, high = depth_range(depth)
        near, far = low if near is None else near, high if far is None else far
    valid = np.isfinite(depth) & (depth > 0)
    share = (far - np.where(valid, depth, 0).astype(np.float32)) / ((far - near) or 1)
    levels = (20 + 225 * share.clip(0, 1)).astype(np.uint8)
    picture = cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_TURBO), cv2.COLOR_BGR2RGB)
    picture[~valid] = 0
    return picture


def normals(depth: np.ndarray, focal: float, reach: int = 2) -> np.ndarray:
    """(H, W, 3) unit normals that point away from the camera; NaN beside holes and the border.

    Slopes are taken between the pixels `reach` to each side. `focal` is in pixels.
    """
    valid = np.isfinite(depth) & (depth > 0)
    inverse = 1 / np.where(valid, depth, np.nan).astype(np.float32)  # linear on a plane
    padded, span = np.pad(inverse, reach, constant_values=np.nan), 2 * reach
    across = (padded[reach:-reach, span:] - padded[reach:-reach, :-span]) / span
    down = (padded[span:, reach:-reach] - padded[:-span, reach:-reach]) / span
    v, u = (np.arange(side, dtype=np.float32) - (side - 1) / 2 for side in depth.shape)
    x, y, z = focal * across, focal * down, inverse - u * across - v[:, None] * down
    return np.dstack([x, y, z]) / np.sqrt(x * x + y * y + z * z)[..., None]


def normal_map(depth: np.ndarray, focal: float | None = None) -> np.ndarray:
    """RGB for the way that surfaces face, in which noise shows; black where that is unknown.

    `focal` is in pixels, and defaults to the image's width.
    """
    directions = normals(depth, focal or depth.shape[1]) * np.array([-1, 1, 1], np.float32)
    return np.nan_to_num(127.5 * (directions + 1)).astype(np.uint8)


def side_by_side(panels: Mapping[str, np.ndarray]) -> np.ndarray:
    """Labelled RGB and depth images in a row, at one height and on one colour scale."""
    depths = [image for image in panels.values() if image.ndim == 2]
    limits = depth_range(depths[-1]) if depths else (0, 1)
    height = max(len(image) for image in panels.values())
    row = []
    for label, image in panels.items():
        picture = colorize(image, *limits) if image.ndim == 2 else image
        size = round(image.shape[1] * height / len(image)), height
        picture = cv2.resize(picture, size, interpolation=cv2.INTER_NEAREST_EXACT)
        caption = np.full((26, size[0], 3), 255, np.uint8)
        cv2.putText(caption, label, (4, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (0, 0, 0), 1, 16)
        row.append(np.pad(np.vstack([caption, picture]), [(2,), (2,), (0,)], constant_values=255))
    return np.hstack(row)
