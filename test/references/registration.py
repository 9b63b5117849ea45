"""What the `register` stage means, in plain NumPy."""

import numpy as np
from references.neighbours import AROUND, shifted

from dsr_ros.geometry.readings import SAME_SURFACE
from dsr_ros.geometry.sensor import AGREEMENT, MOST_MISSING
from dsr_ros.geometry.splatting import LEAST_OVERLAP, LEVEL, MOST_OVERLAP, OVERLAP


def readings(values, rig):
    """z, with NaN for no reading; and where something is out of range, z if too near, or else 0."""
    unit, z = rig.metres_per_unit(values.dtype), values.astype(float)
    z[~(z > 0) | (z == (65535 if values.dtype == np.uint16 else np.inf))] = np.nan
    if rig.radial:
        z /= np.hypot(1, np.hypot(*rig.depth.rays()))
    too_far = (z * unit > rig.max_range) | np.isinf(values)
    beyond = np.where(z * unit < rig.min_range, z, np.where(too_far, 0, np.nan))
    return np.where((z * unit >= rig.min_range) & (z * unit <= rig.max_range), z, np.nan), beyond


def fill_dropouts(z, blocked):
    around = np.array([shifted(z, *step) for step in AROUND])
    lonely = np.isnan(around).sum(0) <= MOST_MISSING
    lonely &= ~np.any([shifted(blocked, *step, False) for step in AROUND], 0)
    small = np.all([shifted(lonely | ~np.isnan(z), *step, False) for step in AROUND], 0)
    small &= np.isnan(z) & (np.fmax.reduce(around) < AGREEMENT * np.fmin.reduce(around))
    pairs, filled = np.log(around * around[::-1]) / 2, z.copy()
    filled[small] = np.exp(np.nanmean(pairs[:, small], 0))
    return filled, small


def tilt(inverse, dy, dx):
    first, before, centre, after, last = (shifted(inverse, k * dy, k * dx) for k in range(-2, 3))
    back = np.where(np.isnan(before), last - after, centre - before)
    ahead = np.where(np.isnan(after), before - first, after - centre)
    gentler = np.where(abs(back) < abs(ahead), back, ahead)
    lasting = (abs(gentler) < SAME_SURFACE * centre) | (abs(back - ahead) < abs(gentler) / 2)
    return np.where(lasting & (back * ahead > 0), gentler, 0)


def draw(rig, target, pose, inverse, across, down, sides):
    """A z-buffer of patches, which reach (left, right, up, down) by `sides` source pixels."""

    def land(dy, dx, inverse):
        v, u = np.indices(rig.depth.shape)
        x, y = rig.depth.unproject(u + dx, v + dy)
        x, y, z = np.tensordot(pose, [x, y, np.ones_like(x), inverse], 1)
        return np.array([*target.project(x / z, y / z), inverse / z])

    centre = land(0, 0, inverse)
    a, b = land(0, 1, inverse + across) - centre, land(1, 0, inverse + down) - centre
    area, buffer = a[0] * b[1] - b[0] * a[1], np.full(target.shape, np.inf)
    for dy, dx in np.ndindex(7, 7):
        column, row = np.rint(centre[0]) + dx - 3, np.rint(centre[1]) + dy - 3
        du, dv = column - centre[0], row - centre[1]
        s, t = (du * b[1] - dv * b[0]) / area, (dv * a[0] - du * a[1]) / area
        drawn = (area > 0) & (-sides[0] <= s) & (s <= sides[1]) & (-sides[2] <= t) & (t <= sides[3])
        drawn &= (column >= 0) & (column < target.width) & (row >= 0) & (row < target.height)
        z = 1 / (centre[2] + s * a[2] + t * b[2])
        np.minimum.at(buffer, (row[drawn].astype(int), column[drawn].astype(int)), z[drawn])
    return buffer


def register(values, rig, scale):
    """The cells' depth, and which are blocked and filled, unless the view is only resized."""
    z, beyond = readings(values, rig)
    blocked, target = ~np.isnan(beyond), rig.coarse(scale)
    z, filled = fill_dropouts(z, blocked)
    if target == rig.depth:
        return z, blocked, filled
    pose, inverse = rig.depth_to_output / (1, 1, 1, rig.metres_per_unit(values.dtype)), 1 / z
    across, down = tilt(inverse, 0, 1), tilt(inverse, 1, 0)
    steps = [
        abs((shifted(inverse, dy, dx) - across * dx - down * dy) / inverse - 1)
        for dy, dx in ((0, -1), (0, 1), (-1, 0), (1, 0))
    ]
    worst = np.max([np.where(step < SAME_SURFACE, step, 0) for step in steps], 0)
    crack = worst * inverse * rig.depth.focal * np.linalg.norm(pose[:, 3])
    overlap = np.minimum(LEAST_OVERLAP + OVERLAP * crack, MOST_OVERLAP)
    edge = max(0.5, 0.51 * rig.depth.focal / target.focal)
    sides = [np.where(s < LEVEL, 0.5, edge) + np.where(s < SAME_SURFACE, overlap, 0) for s in steps]
    nearest = np.fmax.reduce([shifted(inverse, *step) for step in AROUND])

    def hides(gaps, level):
        flat = draw(rig, target, pose, np.where(gaps, level, np.nan), 0, 0, [edge] * 4)
        return flat < drawn * (1 + SAME_SURFACE)

    drawn = draw(rig, target, pose, inverse, across, down, sides)
    missing = hides(np.isnan(z) & ~blocked, nearest)
    own = 1 / np.where(beyond > 0, beyond, np.nan)
    blocked = hides(blocked, np.nan_to_num(nearest, nan=1e-30)) | hides(blocked, own)
    valid = np.isfinite(drawn) & ~missing & ~blocked
    z, cracks = fill_dropouts(np.where(valid, drawn, np.nan), blocked)
    return z, blocked, cracks | (valid & hides(filled, inverse))
