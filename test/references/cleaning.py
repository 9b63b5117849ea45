"""What the `clean` stage means, in plain NumPy. `Cleaner` is the network's part."""

import numpy as np
from references.neighbours import shifted
from scipy.ndimage import map_coordinates

from dsr_ros.models.cleaner import SPACINGS
from dsr_ros.pipeline import bands, guard
from dsr_ros.pipeline.blocks import BLOCK, SAMPLES


def pooled(values, reach, combine=np.sum):
    """At each corner, over the samples of the blocks within `reach` of it."""
    padded = np.pad(np.nan_to_num(values), [(0, -side % BLOCK) for side in values.shape])
    step = BLOCK // SAMPLES
    samples = [
        padded[i * step + 1 :: BLOCK, j * step + i :: BLOCK]
        for i, j in np.ndindex(SAMPLES, SAMPLES)
    ]
    blocks = np.pad(combine(samples, 0), reach)
    return combine(np.lib.stride_tricks.sliding_window_view(blocks, (2 * reach,) * 2), (2, 3))


def at_cells(corners, shape):
    return map_coordinates(corners, (np.indices(shape) + 0.5) / BLOCK, order=1)


def roughness(inverse, spacing, finer):
    y, x = np.indices(inverse.shape) % BLOCK // (BLOCK // SAMPLES)
    before, after = (
        np.where((y + x) % 2, shifted(inverse, step, 0), shifted(inverse, 0, step)) - inverse
        for step in (-spacing, spacing)
    )
    size = abs(before + after)
    counts = size < bands.LARGEST * inverse
    count, level = pooled(counts * 1.0, 2), pooled(inverse, 2, np.max)
    mean, root = (pooled(counts * size**power, 2) / (count + 1e-6) for power in (1, 0.5))
    flats = pooled(1.0 * (abs(before) + abs(after) < bands.FLAT * inverse), 2)
    risers = pooled(size * (size < bands.RISER * inverse), 2)
    terraces = (
        bands.TERRACE * flats / (count + 1e-6) * risers / (bands.RARE * count + count - flats + 1)
    )
    value = np.maximum(root * mean**0.5, terraces) + bands.LEAST * level
    if finer is None:
        return value
    limit = bands.GROWTH * finer + 10 * bands.LEAST * level
    return np.where(count > 4, np.minimum(value, limit), finer)


def levels(inverse):
    """1/z before and after each pass, and the network's unit."""
    results, corners = [inverse], [None]
    for spacing in SPACINGS:
        last = results[-1]
        corners.append(roughness(last, spacing, corners[-1]))
        cutoff = bands.CUTOFF * np.fmax(at_cells(corners[-1], last.shape), bands.LEAST * last)
        total, weights = 0, bands.CENTRE
        for dy, dx in spacing * np.array([(0, 1), (1, 0), (1, 1), (1, -1)]):
            second = shifted(last, dy, dx) + shifted(last, -dy, -dx) - 2 * last
            weight = np.nan_to_num(1 - (second / cutoff) ** 2).clip(0) ** 2
            weight *= 1 if dy and dx else bands.STRAIGHT
            total, weights = total + weight * np.nan_to_num(second), weights + 2 * weight
        results.append(last + total / weights)
    unit = at_cells(np.mean(corners[1 : 1 + bands.SUMMED], 0), inverse.shape)
    return np.array(results), np.fmax(unit, bands.LEAST * inverse)


def limited(change, noise, inverse):
    """The change to 1/z that the guard lets through."""
    knees = [-guard.CLEAR - 1, -guard.CLEAR, guard.MOST_NEARER]
    change = noise * np.interp(change / noise, knees, [0, *knees[1:]])
    return change.clip(-guard.MOST_CORRECTION * inverse, guard.MOST_CORRECTION * inverse)
