"""Looking sideways in an image."""

import numpy as np

AROUND = [(dy, dx) for dy in (-1, 0, 1) for dx in (-1, 0, 1)]


def shifted(image, dy, dx, outside=np.nan):
    """Each pixel's neighbour at (dy, dx)."""
    (height, width), reach = image.shape, max(abs(dy), abs(dx))
    padded = np.pad(image, reach, constant_values=outside)
    return padded[reach + dy : reach + dy + height, reach + dx : reach + dx + width]


def spread(cells, scale):
    """Each output pixel's cell's value."""
    return cells.repeat(scale, 0).repeat(scale, 1)


def places(shape, scale):
    """Each output pixel's place in its cell, down and across, from -0.5 to 0.5."""
    return (np.indices(np.multiply(shape, scale)) + 0.5) / scale % 1 - 0.5
