"""What the planes of colour mean, in plain NumPy."""

import numpy as np

from dsr_ros.geometry.alignment import UNSEEN
from dsr_ros.pipeline.color import FADE


def on_output(rgb, rig, metres):
    """The mean colour over each output pixel's footprint, fading to grey past the image."""
    x, y = rig.output.rays()
    x, y, z = np.tensordot(rig.output_to_color, [x, y, np.ones_like(x), 1 / metres], 1)
    side = max(rig.color.focal / rig.output.focal, 1)
    shares, outside = [], 0
    for place, size in zip(rig.color.project(x / z, y / z), rig.color.shape[::-1], strict=True):
        inside, pixels = place.clip(0, size - 1), np.arange(-8, size + 8)
        outside = np.maximum(outside, abs(place - inside))
        shares.append(((side + 1) / 2 - abs(pixels - inside[..., None])).clip(0, 1) / side)
    padded = np.pad(rgb, ((8, 8), (8, 8), (0, 0)), "edge").astype(float)
    mean = np.einsum("yxu,yxv,vuc->yxc", *shares, padded, optimize=True)
    return mean + np.minimum(outside / (FADE * side), 1)[..., None] * (UNSEEN - mean)


def channels(rgb):
    luma = rgb @ (0.299, 0.587, 0.114)
    return np.array([luma, rgb[..., 2] - luma, rgb[..., 0] - luma])


def cell_means(planes, scale):
    count, height, width = planes.shape
    overhang = (0, 0), (0, -height % scale), (0, -width % scale)
    padded = np.pad(planes, overhang, constant_values=np.nan)
    return np.nanmean(padded.reshape(count, -1, scale, padded.shape[2] // scale, scale), (2, 4))
