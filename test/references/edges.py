"""What happens between the cells and the output pixels, in plain NumPy, away from holes.

`Progressive.depth` is the network's part, and `test_refine.py` has the refinement's.
"""

import numpy as np
from references.neighbours import AROUND, places, shifted, spread

from dsr_ros.pipeline import edges, guard, snap, things

AXES = (0, 1), (1, 0)


def at_edge(inverse):
    across, down = ((shifted(inverse, dy, dx) - shifted(inverse, -dy, -dx)) / 2 for dy, dx in AXES)
    off = [abs(shifted(inverse, dy, dx) - inverse - across * dx - down * dy) for dy, dx in AROUND]
    return np.max(off, 0) > edges.EDGE * inverse


def interpolated(inverse, scale):
    """A parabola through three cells along each axis."""
    result = centre = spread(inverse, scale)
    for (dy, dx), t in zip(AXES, places(inverse.shape, scale)[::-1], strict=True):
        before, after = (spread(shifted(inverse, k * dy, k * dx), scale) - centre for k in (-1, 1))
        result = result + before * t * (t - 1) / 2 + after * t * (t + 1) / 2
    return result


def snapped(value, surface, thickness, lost, scale):
    """Each pixel near its cell's plane if that is flat, then on the closest reading's surface."""
    depth, (v, u) = surface.depth, places(surface.depth.shape, scale)
    across, down = (
        spread(shifted(depth, dy, dx) - shifted(depth, -dy, -dx), scale) / 2 for dy, dx in AXES
    )
    centre, freedom = (
        spread(depth, scale),
        spread(surface.plane_residual, scale) ** 3 / snap.PLANAR**2,
    )
    plane = centre + across * u + down * v
    value = value.clip(plane - freedom, plane + freedom)
    readings, reaches = (
        np.array([spread(shifted(p, *at), scale) for at in AROUND]) for p in (depth, thickness)
    )
    gaps = np.nan_to_num(abs(value - readings) - reaches, nan=np.inf)
    closest, reach, gap = (
        np.take_along_axis(a, gaps.argmin(0)[None], 0)[0] for a in (readings, reaches, gaps)
    )
    value = np.where(gap > snap.JUMP, closest, value.clip(closest - reach, closest + reach))
    return np.where(_middle(v, u, scale) & (spread(lost, scale) > 0), centre, value)


def guarded(value, surface, thickness, kinds, color, scale):
    v, u = places(kinds.shape, scale)
    depth, across, down, kind = (spread(plane, scale) for plane in (*surface[:3], kinds))
    reach = spread(np.nan_to_num(thickness), scale)
    own = depth + (across * u + down * v).clip(-reach, reach)
    readings = np.array([spread(shifted(surface.depth, *at), scale) for at in AROUND])
    own = np.maximum(own, readings.min(0))
    value = value.clip(readings.min(0) - guard.OVERSHOOT, readings.max(0) + guard.OVERSHOOT)
    span = np.ptp(readings, axis=0)
    low = (span < 2 * guard.LOW) & (depth - readings.min(0) < guard.TOP * span)
    low = (low | (kind >= things.THIN)) & (value < own + guard.LOW)
    recess = np.where(kind >= things.THIN, 0, guard.RECESS * (scale - 1))
    value = np.where(low, np.minimum(value, own + recess), value)
    pairs = list(zip(color.fine, color.cells, strict=True))
    distances = np.array(
        [sum((spread(shifted(c, *at), scale) - f) ** 2 for f, c in pairs) for at in AROUND]
    )
    to_far, to_near = (
        np.where(chosen, distances, np.inf).min(0)
        for chosen in (readings > (own + value) / 2, readings < own - snap.JUMP)
    )
    alike = 2 * distances[4] + guard.COLOR_MARGIN
    unseen = np.maximum(to_far, distances[4]) < guard.COLOR_MARGIN
    between = (kind == things.BETWEEN) & (to_far > alike)
    stays = between | ((kind >= things.THIN) & ((to_far > alike) | unseen))
    solid = np.array([spread(shifted(kinds, *at), scale) != things.SPECKLE for at in AROUND])
    stays |= (kind == things.LOST) & _middle(v, u, scale)
    stays |= ~(solid & (readings > value - snap.JUMP)).any(0)
    if scale <= 2:
        to_rest = np.mean(distances, 0, where=readings < own + snap.JUMP)
        stays |= to_far + guard.COLOR_MARGIN > to_rest
    behind = value > own + np.where(kind == things.LOST, 0, snap.JUMP)
    safe = np.where((kind == things.BETWEEN) & (to_near < alike), readings.min(0), own)
    return np.where(behind & stays, safe, value)


def _middle(v, u, scale):
    return np.maximum(abs(u), abs(v)) * scale < 0.75
