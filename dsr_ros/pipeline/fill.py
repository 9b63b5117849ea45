"""Stage: if the user asks for it, fill holes from history, and else from the surfaces around.

Blocked cells, what the depth camera cannot see, and what has no evidence stay invalid. So do
speckles that both history and colour contradict.
"""

from functools import partial

from dsr_ros.compute import common
from dsr_ros.compute.backend import kernel
from dsr_ros.compute.common import INF, NAN, otherwise
from dsr_ros.compute.lanes import (
    Mask,
    Plane,
    anywhere,
    columns,
    known,
    load,
    load_one,
    scatter_min,
    splat,
    store,
    where,
)
from dsr_ros.compute.memory import Step
from dsr_ros.pipeline.color import Channels, Color
from dsr_ros.pipeline.frame import Estimate, Frame
from dsr_ros.pipeline.recall import Past, Readings, Recall, contradicts, usable
from dsr_ros.pipeline.surroundings import BLOCKED, Surroundings, consult, same_surface
from dsr_ros.pipeline.visibility import Sight, could_be, in_view

COMPATIBLE = 0.08  # history and surroundings that differ by a smaller share are averaged,
SURROUNDINGS_SHARE = 0.3  # with this weight for the surroundings
LEAST_ERROR, DISPUTED_ERROR = 0.005, 0.05  # shares of the range, on top of the noise
ALIKE = 150.0  # squared levels, between a speckle's colour and its surroundings'
NEARER = 1.25  # times the nearest reading's 1/z: a hole that is in view only nearer is left open
RING = 16  # cells, two away from the middle


@kernel
def unlike(color: Channels, y: int, x: int, dy: int, dx: int) -> Mask:
    total = splat(0)
    for channel in range(3):
        difference = load(color[channel], y + dy, x + dx) - load(color[channel], y, x)
        total += difference * difference
    return total > ALIKE


@kernel
def speckled(inverse: Plane, color: Channels, past: Past, y: int, x: int) -> Mask:
    """Whether a reading is new, and alone within a ring of others of its colour."""
    centre = load(inverse, y, x)
    alone = known(centre)
    witnesses = splat(0)
    for place in range(25):
        dy = place // 5 - 2
        dx = place % 5 - 2
        if max(abs(dy), abs(dx)) == 2:
            other = load(inverse, y + dy, x + dx)
            alone = alone & ~same_surface(centre, other)
            if not anywhere(alone):
                return alone
            witnesses += where(known(other) & ~unlike(color, y, x, dy, dx), 1, 0)
    return alone & (witnesses > RING / 2) & contradicts(past, y, x, centre)


@kernel
def mark_blocked(y: int, x: int, inverse: Plane, blocked: Plane, around: Surroundings) -> None:
    value = load(inverse, y, x)
    store(around.inverse, y, x, where(load(blocked, y, x) > 0, BLOCKED, value))
    nearer = 1 / value < load_one(around.nearest, 0, 0)
    if anywhere(nearer):
        scatter_min(around.nearest, splat(0), splat(0), 1 / value, nearer)


@kernel
def drop_speckles(y: int, x: int, inverse: Plane, past: Past, around: Surroundings) -> None:
    if usable(past):
        speckles = speckled(inverse, around.color, past, y, x)
        if anywhere(speckles):
            store(around.inverse, y, x, where(speckles, NAN, load(around.inverse, y, x)))


@kernel
def guess(
    y: int, x: int, around: Surroundings, recalled: Plane, cells: Estimate, out: Estimate, rest: int
) -> None:
    """Depth for the holes that history has a reading for, and with `rest` for all others."""
    value = load(around.inverse, y, x)
    earlier = load(recalled, y, x)
    holes = ~known(value) & ~known(load(cells.inverse, y, x))
    holes = holes & (columns(x) < around.sight.cells.width if rest else known(earlier))
    if anywhere(holes):  # which spares the long searches beside the depth camera's view
        nearest = NEARER / load_one(around.nearest, 0, 0)
        far_off = in_view(around.sight, y, x, splat(0))
        holes = holes & (far_off | in_view(around.sight, y, x, nearest))
    if anywhere(holes):
        verdict = consult(around, y, x, holes)
        # History that lies behind all the surroundings has been covered since.
        covered = (verdict.farthest < INF) & (earlier < (1 - COMPATIBLE) * verdict.farthest)
        earlier = where(
            covered | (verdict.inverse < 0) | ~could_be(around.sight, y, x, earlier), NAN, earlier
        )
        apart = verdict.inverse - earlier
        earlier += where(abs(apart) < COMPATIBLE * earlier, SURROUNDINGS_SHARE * apart, 0)
        inverse = otherwise(earlier, verdict.inverse)
        value = where(holes, inverse, value)
        store(out.noise, y, x, verdict.error)
        store(out.error, y, x, (LEAST_ERROR + DISPUTED_ERROR * verdict.doubt) * inverse)
    store(out.inverse, y, x, where(value > 0, value, NAN))


@kernel
def settle(y: int, x: int, guessed: Estimate, cells: Estimate, filled: Plane) -> None:
    """Smooth the guesses by pairs of opposite neighbours, which leaves planes as they are."""
    value = load(guessed.inverse, y, x)
    new = known(value) & ~known(load(cells.inverse, y, x))
    if anywhere(new):
        total = count = splat(0)
        for dy in range(-2, 3):
            for dx in range(-2, 3):
                one = load(guessed.inverse, y + dy, x + dx)
                other = load(guessed.inverse, y - dy, x - dx)
                alike = same_surface(value, one) & same_surface(value, other)
                total += where(alike, one, 0)
                count += where(alike, 1, 0)
        value = where(new, total / count, value)
        error = load(guessed.noise, y, x) + load(guessed.error, y, x)
        store(cells.noise, y, x, where(new, error, load(cells.noise, y, x)))
        store(cells.error, y, x, where(new, error, load(cells.error, y, x)))
        store(filled, y, x, where(new, 1, load(filled, y, x)))
    store(cells.inverse, y, x, value)


def fill(frame: Frame) -> list[Step]:
    bind, shape, cells, options = frame.backend.bind, frame.cells, frame.estimate, frame.options
    kept = frame.plane("readings are kept", (1, 1))
    if not options.fill_holes:
        return [bind(common.fill, (1, 1), kept, 0.0)] if options.temporal else []
    color = frame.keep("colour", lambda: Color.blank(frame.backend, frame.pixels, frame.scale))
    marked, nearest = frame.plane("marked", shape, NAN), frame.plane("nearest", (1, 1))
    sight = frame.follow(
        "sight",
        partial(Sight.of, frame.backend, frame.camera, frame.sensor),
        lambda sight, rig: sight.update(frame.backend, rig),
    )
    aligned = frame.rig.view == "color" and not any(frame.rig.translation)
    around = Surroundings(
        marked,
        nearest,
        cells.noise,
        color.cells,
        int(options.guided),
        aligned=int(aligned),
        sight=sight,
    )
    guessed = Estimate(*(frame.plane(f"guessed {name}", shape, NAN) for name in Estimate._fields))
    marking = bind(mark_blocked, shape, cells.inverse, frame.blocked, around)
    settling = bind(settle, shape, guessed, cells, frame.filled)
    steps = [*frame.read_color(color), bind(common.fill, (1, 1), nearest, INF), marking]
    if options.temporal:  # what history fills then counts among the other holes' surroundings
        recall = frame.keep("recall", lambda: _recall(frame, kept))
        recalling = bind(guess, shape, around, recall.now.inverse, cells, guessed, 0)
        steps += [*recall.steps, recalling, settling, marking]
        if options.guided:
            steps.append(bind(drop_speckles, shape, cells.inverse, recall.past, around))
        steps += recall.keeping
    return [*steps, bind(guess, shape, around, cells.inverse, cells, guessed, 1), settling]


def _recall(frame: Frame, kept: Plane) -> Recall:
    readings = Readings.blank(frame.backend, frame.cells)
    past = Past(readings, frame.camera, frame.motion, frame.motion_found, kept)
    return Recall(frame.backend, frame.estimate.inverse, past)
