"""The kernels of the solver, whose system is `H D = D0` with `H = I + 2 l1 A'A + l2 P'WP`.

A's weights are worked out afresh in each pass, which is faster than reading 48 of them from
memory. Only active pixels (those whose `depth_gain` is known) change and have rows in A. P links
them to all four neighbours, so that a slope pulls on both sides. Every vector but the iterate is
zero elsewhere.
"""

from typing import NamedTuple

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.common import LOG2E, NAN, locate, otherwise, weight
from dsr_ros.compute.lanes import (
    Plane,
    Vec,
    anywhere,
    known,
    load,
    load_cells,
    load_one,
    maximum,
    splat,
    store,
    where,
)

RADIUS = 3
LEAST_DEPTH_SPREAD, LEAST_GUIDE_SPREAD = 0.1, 2.0
LONELY = 1e-6  # joins each row's sum of weights, so a pixel like none near it is left alone


class Window(NamedTuple):
    """What A's weights are worked out from."""

    start: Plane  # D0
    guide: Plane
    depth_gain: Plane
    guide_gain: Plane
    depth_spread: float
    guide_spread: float


class System(NamedTuple):
    """H's weights, and the half of H v that `forward` hands to `backward`."""

    own: Plane
    shared: Plane
    across: Plane  # l2 W
    down: Plane
    affinity: float  # l1
    variation: float  # l2
    huber: float


class Choice(NamedTuple):
    """A pixel is active if its cell's readings leave their plane by at least `least`."""

    plane_residual: Plane
    scale: int
    least: float


class Fraction(NamedTuple):
    """One of CG's scalars, as two sums on the device."""

    numerator: Plane
    denominator: Plane


@kernel
def gain(total: Vec, squares: Vec, count: Vec, least: float, factor: float) -> Vec:
    """What multiplies a squared difference to give its weight's binary logarithm."""
    variance = maximum((squares - total * total / count) / count, least * least)
    return (-0.5 * LOG2E) / (variance * factor * factor)


@kernel
def begin(y: int, x: int, window: Window, choice: Choice, iterate: Plane, direction: Plane) -> None:
    """Choose the active pixels and measure their windows' spreads."""
    d = load(window.start, y, x)
    g = load(window.guide, y, x)
    cx, offset, _ = locate(x, choice.scale)
    active = known(d) & (
        load_cells(choice.plane_residual, y // choice.scale, cx, offset) >= choice.least
    )
    result = splat(NAN)
    if anywhere(active):
        count = sum_d = sum_g = square_d = square_g = splat(0)
        for dy in range(-RADIUS, RADIUS + 1):
            for dx in range(-RADIUS, RADIUS + 1):
                dd = load(window.start, y + dy, x + dx) - d
                dg = where(known(dd), load(window.guide, y + dy, x + dx) - g, 0)
                count += where(known(dd), 1, 0)
                dd = otherwise(dd, 0)
                sum_d += dd
                sum_g += dg
                square_d += dd * dd
                square_g += dg * dg
        result = where(
            active, gain(sum_d, square_d, count, LEAST_DEPTH_SPREAD, window.depth_spread), NAN
        )
        store(
            window.guide_gain,
            y,
            x,
            gain(sum_g, square_g, count, LEAST_GUIDE_SPREAD, window.guide_spread),
        )
    store(window.depth_gain, y, x, result)
    store(iterate, y, x, otherwise(d, 0))
    store(direction, y, x, 0)


@kernel
def affinity(
    window: Window, y: int, x: int, dy: int, dx: int, depth_gain: Vec, guide_gain: Vec
) -> Vec:
    dd = load(window.start, y + dy, x + dx) - load(window.start, y, x)
    dg = load(window.guide, y + dy, x + dx) - load(window.guide, y, x)
    return weight(dd * dd * depth_gain + dg * dg * guide_gain)


@kernel
def difference(vector: Plane, y: int, x: int, dy: int, dx: int) -> Vec:
    return load(vector, y + dy, x + dx) - load(vector, y, x)


@kernel
def forward(y: int, x: int, window: Window, system: System, vector: Plane, reweight: int) -> Vec:
    """The first half of H v, in `own` and `shared`; returns v'H v.

    With `reweight`, v is the iterate, and `across` and `down` get l2 W from it.
    """
    a = load(window.depth_gain, y, x)
    row = row_sum = norm = wx = wy = curvature = splat(0)
    if anywhere(known(a)):
        b = load(window.guide_gain, y, x)
        for dy in range(RADIUS + 1):  # opposite neighbours together, which keeps the CPU busier
            for dx in range(-RADIUS if dy else 1, RADIUS + 1):
                w = affinity(window, y, x, dy, dx, a, b)
                w_opposite = affinity(window, y, x, -dy, -dx, a, b)
                row_sum += w + w_opposite
                part = w * difference(vector, y, x, dy, dx)
                row -= part + w_opposite * difference(vector, y, x, -dy, -dx)
        norm = 1 / (row_sum + LONELY)
        row *= norm
    linked_x = known(a) | known(load(window.depth_gain, y, x + 1))
    linked_y = known(a) | known(load(window.depth_gain, y + 1, x))
    if anywhere(linked_x | linked_y):
        px = difference(vector, y, x, 0, 1)
        py = difference(vector, y, x, 1, 0)
        wx = load(system.across, y, x)
        wy = load(system.down, y, x)
        if reweight:
            both_x = known(difference(window.start, y, x, 0, 1))
            both_y = known(difference(window.start, y, x, 1, 0))
            wx = where(linked_x & both_x, system.variation / maximum(abs(px), system.huber), 0)
            wy = where(linked_y & both_y, system.variation / maximum(abs(py), system.huber), 0)
        v = load(vector, y, x)
        curvature = v * v + 2 * system.affinity * row * row + wx * px * px + wy * py * py
    if reweight or anywhere(known(a)):
        store(system.own, y, x, 2 * system.affinity * row * norm * row_sum)
        store(system.shared, y, x, 2 * system.affinity * row * norm)
        store(system.across, y, x, wx)
        store(system.down, y, x, wy)
    return curvature


@kernel
def column(window: Window, shared: Plane, y: int, x: int, dy: int, dx: int) -> Vec:
    """What a neighbour's row of A hands back to this pixel."""
    a = load(window.depth_gain, y + dy, x + dx)
    b = load(window.guide_gain, y + dy, x + dx)
    return affinity(window, y, x, dy, dx, a, b) * load(shared, y + dy, x + dx)


@kernel
def diagonal(system: System, y: int, x: int) -> Vec:
    """The preconditioner: H's diagonal, less the squares in A's columns."""
    links = (
        load(system.across, y, x)
        + load(system.across, y, x - 1)
        + load(system.down, y, x)
        + load(system.down, y - 1, x)
    )
    return links + (1 + 2 * system.affinity)


@kernel
def ratio(fraction: Fraction) -> Vec:
    denominator = load_one(fraction.denominator, 0, 0)
    return where(denominator > 1e-30, load_one(fraction.numerator, 0, 0) / denominator, 0)


@kernel
def backward(
    y: int,
    x: int,
    window: Window,
    system: System,
    vector: Plane,
    residual: Plane,
    length: Fraction,
    restart: int,
) -> Vec:
    """Finish H v and take it from the residual, or with `restart` from D0; returns r'z."""
    active = known(load(window.depth_gain, y, x))
    result = splat(0)
    if anywhere(active):
        product = load(system.own, y, x)
        for dy in range(RADIUS + 1):
            for dx in range(-RADIUS if dy else 1, RADIUS + 1):
                part = column(window, system.shared, y, x, dy, dx)
                product -= part + column(window, system.shared, y, x, -dy, -dx)
        product -= load(system.across, y, x) * difference(vector, y, x, 0, 1)
        product -= load(system.across, y, x - 1) * difference(vector, y, x, 0, -1)
        product -= load(system.down, y, x) * difference(vector, y, x, 1, 0)
        product -= load(system.down, y - 1, x) * difference(vector, y, x, -1, 0)
        v = load(vector, y, x)
        r = load(window.start, y, x) - v - product
        if not restart:
            r = load(residual, y, x) - ratio(length) * (v + product)
        r = where(active, r, 0)
        store(residual, y, x, r)
        result = r * r / diagonal(system, y, x)
    return result


@kernel
def update_direction(
    y: int,
    x: int,
    window: Window,
    system: System,
    residual: Plane,
    direction: Plane,
    conjugacy: Fraction,
) -> None:
    """The next direction to search in."""
    if anywhere(known(load(window.depth_gain, y, x))):
        z = load(residual, y, x) / diagonal(system, y, x)
        store(direction, y, x, z + ratio(conjugacy) * load(direction, y, x))


@kernel
def advance(y: int, x: int, iterate: Plane, direction: Plane, length: Fraction) -> None:
    step = load(direction, y, x)
    if anywhere(abs(step) > 0):
        store(iterate, y, x, load(iterate, y, x) + ratio(length) * step)
