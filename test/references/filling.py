"""What the `fill` stage makes of one registered frame with no blocked cells, in plain NumPy."""

import numpy as np
from references.neighbours import AROUND, shifted

from dsr_ros.geometry.readings import SAME_SURFACE
from dsr_ros.pipeline import surroundings as rules

LINES = [way for way in AROUND if way != (0, 0)]


def same(p, q):
    return abs(p - q) < SAME_SURFACE * abs(p)


def length(inverse, share):
    return max(int(share * max(inverse.shape)), 2)


def first_reading(inverse, color, cell, way):
    """Along a line from a hole: 1/z, steps, slope towards the hole, drift, and colour distance."""

    def at(steps):
        y, x = np.add(cell, np.multiply(way, steps))
        return inverse[y, x] if 0 <= y < len(inverse) and 0 <= x < inverse.shape[1] else np.nan

    steps = next((n for n in range(1, length(inverse, rules.REACH) + 1) if at(n) > 0), 0)
    span = length(inverse, rules.SPAN)
    value, behind, further = (at(steps + n * span) for n in range(3))
    rise, curve = value - behind, value - 2 * behind + further
    if abs(curve) < max(abs(rise) / 4, rules.STRAIGHT * value):
        rise -= curve / 2
    elif not abs(rise) < SAME_SURFACE * value:
        rise = np.nan
    drift = np.fmin(abs(curve) / 2, np.nan_to_num(abs(rise), nan=SAME_SURFACE * value))
    y, x = np.add(cell, np.multiply(way, steps))
    unlike = np.sum((color[:, y, x] - color[:, cell[0], cell[1]]) ** 2)
    return value, steps, rise / span, drift * steps / span, unlike


def proposals(inverse, color, cell):
    """Each line's 1/z for a hole, its nearness, and its vote."""
    hits = {way: first_reading(inverse, color, cell, way) for way in LINES}
    for (dy, dx), (value, steps, slope, drift, unlike) in hits.items():
        other, other_steps, other_slope, *_ = hits[-dy, -dx]
        gap, plane, stride = (
            steps + other_steps,
            value + np.nan_to_num(slope) * steps,
            np.hypot(dy, dx),
        )
        reach = length(inverse, rules.OPEN_REACH if unlike < rules.OTHER_COLOR else rules.SPAN)
        ends = (value, other), (other, value + slope * gap), (value, other + other_slope * gap)
        if value > 0 and other > 0 and any(same(*pair) for pair in ends):
            guess, distance, lead = value + (other - value) * steps / gap, steps, rules.ONE_SURFACE
        elif value > 0 and other > 0:
            guess, distance, lead = plane, gap / 2, rules.FAR_SIDE if value < other else 1
        elif np.isfinite(slope) and stride * steps <= reach and drift < SAME_SURFACE * plane:
            guess, distance, lead = plane, steps, 1
        else:
            continue
        nearness = (stride * distance) ** -1.5
        yield guess, nearness, nearness * lead / (unlike + rules.COLOR_NOISE)


def filled(inverse, color):
    guessed = inverse.copy()
    for cell in np.argwhere(np.isnan(inverse)):
        if rows := [row for row in proposals(inverse, color, cell) if row[0] > 0]:
            guesses, nearness, votes = np.transpose(rows)
            agree = same(guesses[:, None], guesses)
            winners = agree[np.argmax(agree @ votes)]
            guessed[tuple(cell)] = np.average(guesses[winners], weights=nearness[winners])
    around = np.array([shifted(guessed, dy - 2, dx - 2) for dy, dx in np.ndindex(5, 5)])
    alike = same(guessed, around) & same(guessed, around[::-1])
    return np.where(np.isnan(inverse), np.mean(around, 0, where=alike), inverse)
