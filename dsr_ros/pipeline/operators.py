"""The kernels of the solver, whose system is `H D = D0` with `H = I + 2 l1 A'A + l2 P'WP`.

A's weights are worked out afresh in each pass, which is faster than reading 48 of them from
memory. Only active pixels (those whose `depth_gain` is known) change and have rows in A. P links
them to all four neighbours, so that a slope pulls on both sides. Every vector but the iterate is
zero elsewhere.
"""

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


@kernel
def gain(total: Vec, squares: Vec, count: Vec, least: float, factor: float) -> Vec:
    """What multiplies a squared difference to give its weight's binary logarithm."""
    variance = maximum((squares - total * total / count) / count, least * least)
    return (-0.5 * LOG2E) / (variance * factor * factor)


@kernel
def begin(
    y: int,
    x: int,
    start: Plane,
    guide: Plane,
    depth_gain: Plane,
    guide_gain: Plane,
    iterate: Plane,
    direction: Plane,
    bend: Plane,
    scale: int,
    edge: float,
    depth_spread: float,
    guide_spread: float,
) -> None:
    """Choose the active pixels and measure their windows' spreads."""
    d = load(start, y, x)
    g = load(guide, y, x)
    cx, offset, _ = locate(x, scale)
    active = known(d) & (load_cells(bend, y // scale, cx, offset) >= edge)
    result = splat(NAN)
    if anywhere(active):
        count = sum_d = sum_g = square_d = square_g = splat(0)
        for dy in range(-RADIUS, RADIUS + 1):
            for dx in range(-RADIUS, RADIUS + 1):
                dd = load(start, y + dy, x + dx) - d
                dg = where(known(dd), load(guide, y + dy, x + dx) - g, 0)
                count += where(known(dd), 1, 0)
                dd = otherwise(dd, 0)
                sum_d += dd
                sum_g += dg
                square_d += dd * dd
                square_g += dg * dg
        result = where(active, gain(sum_d, square_d, count, LEAST_DEPTH_SPREAD, depth_spread), NAN)
        store(guide_gain, y, x, gain(sum_g, square_g, count, LEAST_GUIDE_SPREAD, guide_spread))
    store(depth_gain, y, x, result)
    store(iterate, y, x, otherwise(d, 0))
    store(direction, y, x, 0)


@kernel
def affinity(
    start: Plane, guide: Plane, y: int, x: int, dy: int, dx: int, depth_gain: Vec, guide_gain: Vec
) -> Vec:
    dd = load(start, y + dy, x + dx) - load(start, y, x)
    dg = load(guide, y + dy, x + dx) - load(guide, y, x)
    return weight(dd * dd * depth_gain + dg * dg * guide_gain)


@kernel
def difference(vector: Plane, y: int, x: int, dy: int, dx: int) -> Vec:
    return load(vector, y + dy, x + dx) - load(vector, y, x)


@kernel
def forward(
    y: int,
    x: int,
    start: Plane,
    guide: Plane,
    depth_gain: Plane,
    guide_gain: Plane,
    own: Plane,
    shared: Plane,
    across: Plane,
    down: Plane,
    vector: Plane,
    l1: float,
    l2: float,
    smoothing: float,
    reweight: int,
) -> Vec:
    """The first half of H v, in `own` and `shared`; returns v'H v.

    With `reweight`, v is the iterate, and `across` and `down` get l2 W from it.
    """
    a = load(depth_gain, y, x)
    row = row_sum = norm = wx = wy = curvature = splat(0)
    if anywhere(known(a)):
        b = load(guide_gain, y, x)
        for dy in range(RADIUS + 1):  # opposite neighbours together, which keeps the CPU busier
            for dx in range(-RADIUS if dy else 1, RADIUS + 1):
                w = affinity(start, guide, y, x, dy, dx, a, b)
                w_opposite = affinity(start, guide, y, x, -dy, -dx, a, b)
                row_sum += w + w_opposite
                part = w * difference(vector, y, x, dy, dx)
                row -= part + w_opposite * difference(vector, y, x, -dy, -dx)
        norm = 1 / (row_sum + LONELY)
        row *= norm
    linked_x = known(a) | known(load(depth_gain, y, x + 1))
    linked_y = known(a) | known(load(depth_gain, y + 1, x))
    if anywhere(linked_x | linked_y):
        px = difference(vector, y, x, 0, 1)
        py = difference(vector, y, x, 1, 0)
        wx = load(across, y, x)
        wy = load(down, y, x)
        if reweight:
            both_x = known(difference(start, y, x, 0, 1))
            both_y = known(difference(start, y, x, 1, 0))
            wx = where(linked_x & both_x, l2 / maximum(abs(px), smoothing), 0)
            wy = where(linked_y & both_y, l2 / maximum(abs(py), smoothing), 0)
        v = load(vector, y, x)
        curvature = v * v + 2 * l1 * row * row + wx * px * px + wy * py * py
    if reweight or anywhere(known(a)):
        store(own, y, x, 2 * l1 * row * norm * row_sum)
        store(shared, y, x, 2 * l1 * row * norm)
        store(across, y, x, wx)
        store(down, y, x, wy)
    return curvature


@kernel
def column(
    start: Plane,
    guide: Plane,
    depth_gain: Plane,
    guide_gain: Plane,
    shared: Plane,
    y: int,
    x: int,
    dy: int,
    dx: int,
) -> Vec:
    """What a neighbour's row of A hands back to this pixel."""
    a = load(depth_gain, y + dy, x + dx)
    b = load(guide_gain, y + dy, x + dx)
    return affinity(start, guide, y, x, dy, dx, a, b) * load(shared, y + dy, x + dx)


@kernel
def diagonal(across: Plane, down: Plane, y: int, x: int, l1: float) -> Vec:
    """The preconditioner: H's diagonal, less the squares in A's columns."""
    links = load(across, y, x) + load(across, y, x - 1) + load(down, y, x) + load(down, y - 1, x)
    return links + (1 + 2 * l1)


@kernel
def ratio(above: Plane, below: Plane) -> Vec:
    denominator = load_one(below, 0, 0)
    return where(denominator > 1e-30, load_one(above, 0, 0) / denominator, 0)


@kernel
def backward(
    y: int,
    x: int,
    start: Plane,
    guide: Plane,
    depth_gain: Plane,
    guide_gain: Plane,
    own: Plane,
    shared: Plane,
    across: Plane,
    down: Plane,
    vector: Plane,
    residual: Plane,
    l1: float,
    fit: Plane,
    curvature: Plane,
    restart: int,
) -> Vec:
    """Finish H v and take it from the residual, or with `restart` from D0; returns r'z."""
    active = known(load(depth_gain, y, x))
    result = splat(0)
    if anywhere(active):
        product = load(own, y, x)
        for dy in range(RADIUS + 1):
            for dx in range(-RADIUS if dy else 1, RADIUS + 1):
                part = column(start, guide, depth_gain, guide_gain, shared, y, x, dy, dx)
                product -= part + column(
                    start, guide, depth_gain, guide_gain, shared, y, x, -dy, -dx
                )
        product -= load(across, y, x) * difference(vector, y, x, 0, 1)
        product -= load(across, y, x - 1) * difference(vector, y, x, 0, -1)
        product -= load(down, y, x) * difference(vector, y, x, 1, 0)
        product -= load(down, y - 1, x) * difference(vector, y, x, -1, 0)
        v = load(vector, y, x)
        r = load(start, y, x) - v - product
        if not restart:
            r = load(residual, y, x) - ratio(fit, curvature) * (v + product)
        r = where(active, r, 0)
        store(residual, y, x, r)
        result = r * r / diagonal(across, down, y, x, l1)
    return result


@kernel
def turn(
    y: int,
    x: int,
    depth_gain: Plane,
    across: Plane,
    down: Plane,
    residual: Plane,
    direction: Plane,
    l1: float,
    fit: Plane,
    last_fit: Plane,
) -> None:
    """The next direction to search in."""
    if anywhere(known(load(depth_gain, y, x))):
        z = load(residual, y, x) / diagonal(across, down, y, x, l1)
        store(direction, y, x, z + ratio(fit, last_fit) * load(direction, y, x))


@kernel
def advance(y: int, x: int, iterate: Plane, direction: Plane, fit: Plane, curvature: Plane) -> None:
    step = load(direction, y, x)
    if anywhere(abs(step) > 0):
        store(iterate, y, x, load(iterate, y, x) + ratio(fit, curvature) * step)
