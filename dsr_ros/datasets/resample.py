"""Bicubic resizing as the super-resolution literature does it."""

from functools import lru_cache

import numpy as np


def bicubic(image: np.ndarray, factor: float) -> np.ndarray:
    """Resize like MATLAB's `imresize`: Keys' kernel, widened to shrink, mirrored at borders."""
    result = image.astype(np.float64)
    for _ in range(2):
        taps, weights = _filter_bank(len(result), factor)
        result = np.einsum("ot,otx->xo", weights, result[taps])
    return result.astype(np.float32)


@lru_cache(32)
def _filter_bank(size: int, factor: float) -> tuple[np.ndarray, np.ndarray]:
    """For each output sample, the input samples that it reads and their weights."""
    width = max(1, 1 / factor)
    centres = ((np.arange(round(size * factor)) + 0.5) / factor - 0.5)[:, None]
    taps = np.ceil(centres - 2 * width) + np.arange(np.ceil(4 * width))
    t = np.minimum(np.abs(taps - centres) / width, 2)
    weights = np.where(t < 1, (t - 1) * (3 * t * t - 2 * t - 2), (1 - t) * (t - 2) ** 2)
    folded = taps.astype(int) % (2 * size)
    return np.minimum(folded, 2 * size - 1 - folded), weights / weights.sum(1, keepdims=True)
