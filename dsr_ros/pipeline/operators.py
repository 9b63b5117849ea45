"""The kernels of the solver, whose system is `H D = D0` with `H = I + 2 l1 A'A + l2 P'WP`.

A's weights are worked out afresh in each pass, which is faster than reading 48 of them from
memory. Only active pixels (those whose `depth_gain` is known) change and have rows in A. P links
them to all four neighbours, so that a slope pulls on both sides. The direction is zero
elsewhere. All the rest may hold anything there, which must never reach an active pixel.
"""

from typing import NamedTuple

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.common import LOG2E, NAN, otherwise, own_cell
from dsr_ros.compute.lanes import (
    Plane,
    Vec,
    anywhere,
    known,
    load,
    load_one,
    maximum,
    splat,
    sqrt,
    store,
    weight,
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

    own: Plane  # which `backward` then overwrites with the preconditioned residual
    shared: Plane
    anchor: Plane  # the iterate that W is taken from; NaN in holes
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
    """What multiplies a difference, so that its weight is 2 to the power of minus its square."""
    variance = maximum((squares - total * total / count) / count, least * least)
    return sqrt((0.5 * LOG2E) / (variance * factor * factor))


@kernel
def begin(
    y: int, x: int, window: Window, choice: Choice, iterate: Plane, direction: Plane, shared: Plane
) -> None:
    """Choose the active pixels and measure their windows' spreads."""
    d = load(window.start, y, x)
    g = load(window.guide, y, x)
    active = known(d) & (own_cell(choice.plane_residual, y, x, choice.scale) >= choice.least)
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
    store(shared, y, x, 0)


@kernel
def affinity(depth_steps: Vec, guide_steps: Vec) -> Vec:
    """Of two pixels whose differences have been multiplied by their gains."""
    return weight(-(depth_steps * depth_steps) - guide_steps * guide_steps)


@kernel
def difference(vector: Plane, y: int, x: int, dy: int, dx: int) -> Vec:
    return load(vector, y + dy, x + dx) - load(vector, y, x)


@kernel
def link(system: System, y: int, x: int, side: int) -> tuple[Vec, int, int]:
    """l2 W towards one of the four neighbours (above, left, below, right), and where that is."""
    dy = (side - 1) * (1 - side % 2)
    dx = (side - 2) * (side % 2)
    step = maximum(system.huber, abs(difference(system.anchor, y, x, dy, dx)))
    return otherwise(system.variation / step, 0), dy, dx


@kernel
def forward(y: int, x: int, window: Window, system: System, vector: Plane) -> Vec:
    """The first half of (H - I) v, in `own` and `shared`; returns v'H v."""
    a = load(window.depth_gain, y, x)
    if not anywhere(known(a)):
        return splat(0)
    b = load(window.guide_gain, y, x)
    own_depth = a * load(window.start, y, x)
    own_guide = b * load(window.guide, y, x)
    row = row_sum = pull = splat(0)
    for dy in range(-RADIUS, RADIUS + 1):
        part = part_sum = splat(0)
        for dx in range(-RADIUS, RADIUS + 1):
            if dx or dy:
                depth_steps = a * load(window.start, y + dy, x + dx) - own_depth
                w = affinity(depth_steps, b * load(window.guide, y + dy, x + dx) - own_guide)
                part_sum += w
                part += w * difference(vector, y, x, dy, dx)
        row -= part
        row_sum += part_sum
    for side in range(4):
        w, down, across = link(system, y, x, side)
        pull -= w * difference(vector, y, x, down, across)
    norm = 1 / (row_sum + LONELY)
    row *= norm
    shared = where(known(a), 2 * system.affinity * row * norm, 0)
    store(system.own, y, x, shared * row_sum + pull)
    store(system.shared, y, x, shared)
    v = load(vector, y, x)
    return where(known(a), v * (v + pull) + 2 * system.affinity * row * row, 0)


@kernel
def column(window: Window, shared: Plane, y: int, x: int, dy: int, dx: int) -> Vec:
    """What a neighbour's row of A hands back to this pixel."""
    a = load(window.depth_gain, y + dy, x + dx) * difference(window.start, y, x, dy, dx)
    b = load(window.guide_gain, y + dy, x + dx) * difference(window.guide, y, x, dy, dx)
    return affinity(a, b) * load(shared, y + dy, x + dx)


@kernel
def diagonal(system: System, y: int, x: int) -> Vec:
    """The preconditioner: H's diagonal, less the squares in A's columns."""
    total = splat(1 + 2 * system.affinity)
    for side in range(4):
        total += link(system, y, x, side)[0]
    return total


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
    last: Plane,
    length: Fraction,
    restart: int,
) -> Vec:
    """Finish H v and take it from the residual, or with `restart` from D0; returns r'z.

    A residual is kept as z, which is r over the preconditioner: from `last` to `system.own`.
    """
    active = known(load(window.depth_gain, y, x))
    if not anywhere(active):
        return splat(0)
    product = load(system.own, y, x)
    for dy in range(-RADIUS, RADIUS + 1):
        part = splat(0)
        for dx in range(-RADIUS, RADIUS + 1):
            if dx or dy:
                part += column(window, system.shared, y, x, dy, dx)
        product -= part
    v = load(vector, y, x)
    r = load(window.start, y, x) - v - product
    if not restart:
        r = load(last, y, x) * diagonal(system, y, x) - ratio(length) * (v + product)
    r = where(active, r, 0)
    z = r / diagonal(system, y, x)
    store(system.own, y, x, z)
    return r * z


@kernel
def update_direction(
    y: int, x: int, window: Window, system: System, direction: Plane, conjugacy: Fraction
) -> None:
    """The next direction to search in."""
    if anywhere(known(load(window.depth_gain, y, x))):
        store(direction, y, x, load(system.own, y, x) + ratio(conjugacy) * load(direction, y, x))


@kernel
def advance(
    y: int, x: int, window: Window, iterate: Plane, direction: Plane, length: Fraction, out: Plane
) -> None:
    active = known(load(window.depth_gain, y, x))
    if anywhere(active):
        moved = load(iterate, y, x) + ratio(length) * load(direction, y, x)
        store(out, y, x, where(active, moved, load(out, y, x)))


@kernel
def reweight(y: int, x: int, start: Plane, iterate: Plane, anchor: Plane) -> None:
    store(anchor, y, x, where(known(load(start, y, x)), load(iterate, y, x), NAN))
