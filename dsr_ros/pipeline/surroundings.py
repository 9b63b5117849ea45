"""What the readings around a hole say of its depth.

From each cell of a hole, eight lines lead to the nearest readings. Two opposite readings on one
surface propose the interpolation between them, and any other proposes its own plane. The proposals
vote, by nearness and by likeness of colour, and in a gap between two surfaces the far one leads.
"""

from typing import NamedTuple

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.common import INF, NAN, SQRT2, clamp, otherwise
from dsr_ros.compute.lanes import (
    Mask,
    Plane,
    Vec,
    anywhere,
    columns,
    gather,
    known,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    where,
)
from dsr_ros.compute.memory import MARGIN
from dsr_ros.geometry.readings import SAME_SURFACE
from dsr_ros.pipeline.color import Channels
from dsr_ros.pipeline.visibility import Sight, could_be

BLOCKED = -1.0  # in place of 1/z, where nothing may be filled in
# As shares of the image's longer side:
REACH = 1 / 8  # of a line
OPEN_REACH = 1 / 10  # that a surface goes on for in its own colour, into aligned depth's border
SPAN = 1 / 100  # over which a slope is measured, and that a surface goes on for in any colour
STRAIGHT = 0.01  # of the range: a surface that bends less over two spans is a plane
COLOR_NOISE, OTHER_COLOR = 60.0, 3000.0  # squared levels
ONE_SURFACE, FAR_SIDE = 8.0, 2.0  # what these proposals' votes are multiplied by


class Surroundings(NamedTuple):
    inverse: Plane  # the readings' 1/z, or `BLOCKED`
    nearest: Plane  # 1x1: the least z among them
    noise: Plane
    color: Channels
    guided: int
    aligned: int  # whether the driver registered the depth, which leaves a border without any
    sight: Sight


class Hit(NamedTuple):
    """The first reading along a line."""

    inverse: Vec
    steps: Vec
    slope: Vec  # per step back towards the hole; NaN if no smooth surface lies behind it
    drift: Vec  # how far its plane may be off, at the hole
    unlike: Vec  # the squared distance from the hole's colour
    noise: Vec


class Proposal(NamedTuple):
    inverse: Vec
    nearness: Vec  # 0 if there is no proposal
    vote: Vec
    error: Vec


class Verdict(NamedTuple):
    inverse: Vec  # NaN without evidence, and `BLOCKED` beside blocked cells
    farthest: Vec  # the least 1/z proposed; infinite if there is none
    doubt: Vec  # the share of the votes against
    error: Vec  # of the winning proposals


@kernel
def length(around: Surroundings, share: float) -> int:
    return max(int(share * max(around.sight.cells.height, around.sight.cells.width)), 2)


@kernel
def inverse_at(around: Surroundings, row: Vec, column: Vec) -> Vec:
    height, width = around.sight.cells.height, around.sight.cells.width
    value = gather(around.inverse, clamp(row, -1, height), clamp(column, -1, width))
    return where(value > 0, value, NAN)


@kernel
def search(around: Surroundings, y: int, x: int, dy: int, dx: int, holes: Mask) -> Hit:
    height, width = around.sight.cells.height, around.sight.cells.width
    inverse = where(holes, NAN, 0)
    steps = splat(0)
    most = length(around, REACH)
    if dy:
        most = min(most, height - 1 - y if dy > 0 else y)
    if dx:
        most = min(most, width - 1 - x if dx > 0 else x + MARGIN - 1)
    for step in range(1, most + 1):
        steps = where(known(inverse), steps, step)
        inverse = otherwise(inverse, load(around.inverse, y + step * dy, x + step * dx))
        if not anywhere(~known(inverse)):
            break
    steps = where(known(inverse), steps, 0)
    row = y + steps * dy
    column = columns(x) + steps * dx
    span = length(around, SPAN)
    behind = inverse_at(around, row + span * dy, column + span * dx)
    rise = inverse - behind
    bend = rise - behind + inverse_at(around, row + 2 * span * dy, column + 2 * span * dx)
    straight = abs(bend) < maximum(0.25 * abs(rise), STRAIGHT * inverse)
    rise = where(straight, rise - 0.5 * bend, where(abs(rise) < SAME_SURFACE * inverse, rise, NAN))
    drift = minimum(0.5 * abs(bend), otherwise(abs(rise), SAME_SURFACE * inverse)) * steps / span
    unlike = splat(0)
    for channel in range(3 * around.guided):
        difference = gather(around.color[channel], row, column) - load(around.color[channel], y, x)
        unlike += difference * difference
    return Hit(inverse, steps, rise / span, drift, unlike, gather(around.noise, row, column))


@kernel
def same_surface(p: Vec, q: Vec) -> Mask:
    return abs(p - q) < SAME_SURFACE * abs(p)


@kernel
def propose(
    around: Surroundings, y: int, x: int, hit: Hit, opposite: Hit, stride: float
) -> Proposal:
    """`stride` is the length of a step."""
    gap = hit.steps + opposite.steps
    enclosed = (hit.inverse > 0) & (opposite.inverse > 0)
    joined = same_surface(hit.inverse, opposite.inverse)
    joined = joined | same_surface(opposite.inverse, hit.inverse + hit.slope * gap)
    joined = joined | same_surface(hit.inverse, opposite.inverse + opposite.slope * gap)
    between = hit.inverse + (opposite.inverse - hit.inverse) * hit.steps / gap
    plane = hit.inverse + otherwise(hit.slope, 0) * hit.steps
    inverse = where(enclosed & joined, between, plane)

    distance = stride * where(enclosed & ~joined, 0.5 * gap, hit.steps)
    reach = length(around, OPEN_REACH if around.guided and around.aligned else SPAN)
    reach_here = where(hit.unlike < OTHER_COLOR, reach, length(around, SPAN))
    goes_on = known(hit.slope) & (distance <= reach_here) & (hit.drift < SAME_SURFACE * plane)
    blocked = hit.inverse < 0
    possible = (inverse > 0) & could_be(around.sight, y, x, inverse)
    counts = blocked | (possible & (enclosed | goes_on))
    nearness = where(counts, 1 / (distance * sqrt(distance)), 0)
    lead = where(enclosed & (hit.inverse < opposite.inverse), FAR_SIDE, 1)
    lead = where(blocked | (enclosed & joined), ONE_SURFACE, lead)
    vote = nearness * lead / (where(blocked, 0, hit.unlike) + COLOR_NOISE)
    error = hit.noise + where(enclosed & joined, 0, hit.drift)
    return Proposal(where(counts, inverse, 0), nearness, vote, where(inverse > 0, error, 0))


@kernel
def along(
    around: Surroundings, y: int, x: int, dy: int, dx: int, holes: Mask
) -> tuple[Proposal, Proposal]:
    ahead = search(around, y, x, dy, dx, holes)
    back = search(around, y, x, -dy, -dx, holes)
    stride = SQRT2 if dy * dx else 1.0
    return propose(around, y, x, ahead, back, stride), propose(around, y, x, back, ahead, stride)


@kernel
def consult(around: Surroundings, y: int, x: int, holes: Mask) -> Verdict:
    """Colour chooses the surface but not the depth on it, so that print leaves no relief."""
    east, west = along(around, y, x, 0, 1, holes)
    south, north = along(around, y, x, 1, 0, holes)
    southeast, northwest = along(around, y, x, 1, 1, holes)
    southwest, northeast = along(around, y, x, 1, -1, holes)
    proposals = east, west, south, north, southeast, northwest, southwest, northeast
    inverse = splat(NAN)
    farthest = splat(INF)
    most = cast = error = splat(0)
    for i in range(8):
        own = proposals[i]
        votes = total = errors = weight = splat(0)
        for j in range(8):
            other = proposals[j]
            agrees = same_surface(own.inverse, other.inverse)
            votes += where(agrees, other.vote, 0)
            total += where(agrees, other.nearness * other.inverse, 0)
            errors += where(agrees, other.nearness * other.error, 0)
            weight += where(agrees, other.nearness, 0)
        inverse = where(votes > most, total / weight, inverse)
        error = where(votes > most, errors / weight, error)
        most = maximum(votes, most)
        cast += own.vote
        farthest = minimum(where(own.inverse > 0, own.inverse, INF), farthest)
    return Verdict(inverse, farthest, otherwise(1 - most / cast, 0), error)
