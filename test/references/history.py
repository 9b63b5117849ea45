"""What the `fuse` stage means once the motion is known, in plain NumPy, for a pinhole camera."""

import numpy as np
from references.cleaning import at_cells, pooled
from scipy.ndimage import map_coordinates

from dsr_ros.pipeline import fuse
from dsr_ros.pipeline.blocks import SAMPLES


def fused(now, noise, gentle, past, camera, pose):
    """1/z, from the cleaned frame and from `past`: the last frame's 1/z, count and noise."""
    x, y = camera.rays()
    x, y, z = np.tensordot(pose, [x / now, y / now, 1 / now, np.ones_like(x)], 1)
    place = np.array(camera.project(x / z, y / z)[::-1])
    last = np.reshape(camera.shape, (2, 1, 1)) - 1
    seen = ((place >= -0.5) & (place <= last + 0.5)).all(0)
    place = np.where(seen, place.clip(0, last - 0.001), 0)
    count, usual = (plane[tuple(np.floor(place + 0.5).astype(int))] for plane in past[1:])
    usual = np.fmin(usual, fuse.QUIETER * noise)
    then = map_coordinates(past[0], place, order=1)
    difference = np.where(seen, now * (then * z - 1) / usual, np.nan)

    inlier = 1 / (1 + (difference / fuse.WIDE) ** 6)
    wide = at_cells(pooled(inlier * difference, 1) / (pooled(inlier, 1) + SAMPLES), now.shape)
    detail = difference - wide
    size = np.where(detail < 0, -detail / fuse.NEARER, detail)
    agreement, weight = np.interp(size, [fuse.OPEN, fuse.CLOSED], [1, 0]), count / (count + 1)
    wide = wide.clip(-fuse.LAG, fuse.LAG)
    refused = np.where(detail < 0, wide.clip(0), wide)
    change = weight * usual * (agreement * (wide + detail) + (1 - agreement) * refused)
    relief = (gentle - now).clip(-fuse.RELIEF * usual, fuse.RELIEF * usual)
    change += fuse.RETURNED * agreement * weight * (1 - weight) * relief
    change += np.where(detail < 0, (1 - agreement) * relief.clip(0), 0)
    return now + np.nan_to_num(change)
