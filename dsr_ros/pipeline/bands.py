"""Split 1/z into bands of detail, from one cell wide to about forty, without crossing edges.

Each pass smooths the last one's result with neighbours twice as far away. It takes them in
opposite pairs, so a plane stays exactly as it is. A pair counts only while its second difference
is within a few times the roughness: the size that such differences usually have nearby.
"""

from typing import NamedTuple

from dsr_ros.compute.backend import Backend, kernel
from dsr_ros.compute.channels import store_channels
from dsr_ros.compute.common import NAN, log, otherwise, squash
from dsr_ros.compute.lanes import (
    Plane,
    Vec,
    gather,
    known,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
    where,
)
from dsr_ros.compute.memory import Allocator, Shape, Step, Tensor, flat, round_up
from dsr_ros.models.cleaner import INPUT_CHANNELS, SPACINGS
from dsr_ros.pipeline.blocks import SAMPLES, between_corners, grids, sample_place

REACH = max(SPACINGS)
LARGEST = 0.1  # share of 1/z: a second difference above this is an edge in any camera's depth
LEAST = 5e-5  # the roughness of a perfect surface, likewise
FLAT, RISER = 2e-4, 0.03  # likewise: the most on a terrace, and between two
TERRACE, RARE = 0.6, 0.06  # terraces' roughness in steps; it fades if steps are rarer than this
GROWTH = 2.6  # the most that noise grows from one spacing to the next; curved shapes grow by 4
CUTOFF = 7.5  # roughnesses, at which a pair's weight has fallen to 0
CENTRE, STRAIGHT = 2.8, 1.7  # weights of the cell itself, and of a neighbour that is not diagonal
SUMMED = 4  # passes whose roughnesses add up to the unit in which the network sees and answers
TYPICAL = 0.004  # of that unit, as a share of 1/z


class Sums(NamedTuple):
    """Over the second differences that a block's samples have."""

    sizes: Plane
    roots: Plane
    count: Plane
    level: Plane  # the greatest 1/z
    flats: Plane  # how many lie on the flat top of a terrace
    risers: Plane  # the sizes of those that could be the step between two terraces


@kernel
def sample_roughness(
    y: int, x: int, inverse: Plane, spacing: int, shape: Shape, sums: Sums
) -> None:
    sizes = roots = count = level = flats = risers = splat(0)
    for i in range(SAMPLES):
        for j in range(SAMPLES):
            row, column = sample_place(y, x, i, j, shape)
            centre = gather(inverse, row, column)
            down = spacing * ((i + j) % 2)
            across = spacing - down
            before = gather(inverse, row - down, column - across) - centre
            after = gather(inverse, row + down, column + across) - centre
            difference = abs(before + after)
            flats += where(abs(before) + abs(after) < FLAT * centre, 1, 0)
            risers += where(difference < RISER * centre, difference, 0)
            counts = difference < LARGEST * centre
            sizes += where(counts, difference, 0)
            roots += where(counts, sqrt(difference), 0)
            count += where(counts, 1, 0)
            level = maximum(centre, level)
    store(sums.sizes, y, x, sizes)
    store(sums.roots, y, x, roots)
    store(sums.count, y, x, count)
    store(sums.level, y, x, level)
    store(sums.flats, y, x, flats)
    store(sums.risers, y, x, risers)


@kernel
def pool_roughness(
    y: int, x: int, sums: Sums, finer: Plane, roughness: Plane, unit: Plane, index: int
) -> None:
    """At the blocks' corners, from the 4x4 blocks around.

    It is the geometric mean of the plain mean, which a few edges inflate, and that of the roots.
    On terraces most differences are 0, and it follows the height of the others.
    """
    sizes = roots = count = level = flats = risers = splat(0)
    for dy in range(-2, 2):
        for dx in range(-2, 2):
            sizes += load(sums.sizes, y + dy, x + dx)
            roots += load(sums.roots, y + dy, x + dx)
            count += load(sums.count, y + dy, x + dx)
            flats += load(sums.flats, y + dy, x + dx)
            risers += load(sums.risers, y + dy, x + dx)
            level = maximum(load(sums.level, y + dy, x + dx), level)
    share = 1 / (count + 1e-6)
    terraces = TERRACE * flats * share * risers / (RARE * count + count - flats + 1)
    value = maximum(roots * share * sqrt(sizes * share), terraces) + LEAST * level
    before = splat(0)
    if index > 0:
        last = load(finer, y, x)
        value = where(count > 4, minimum(value, GROWTH * last + 10 * LEAST * level), last)
        before = load(unit, y, x)
    store(roughness, y, x, value)
    if index < SUMMED:
        store(unit, y, x, before + value * (1.0 / SUMMED))


@kernel
def roughness_at(corners: Plane, y: int, x: int, inverse: Vec) -> Vec:
    return maximum(between_corners(corners, y, x), LEAST * inverse)


@kernel
def second_difference(plane: Plane, y: int, x: int, dy: int, dx: int) -> Vec:
    return load(plane, y - dy, x - dx) + load(plane, y + dy, x + dx) - 2 * load(plane, y, x)


@kernel
def smooth(y: int, x: int, inverse: Plane, roughness: Plane, spacing: int, result: Plane) -> None:
    centre = load(inverse, y, x)
    gain = 1 / (CUTOFF * roughness_at(roughness, y, x, centre))
    total = weights = splat(0)
    for pair in range(4):
        dy = 0 if pair == 0 else spacing
        dx = spacing if pair == 0 else (pair - 2) * spacing
        ratio = minimum(abs(second_difference(inverse, y, x, dy, dx)) * gain, 1)
        w = 1 - ratio * ratio
        w = w * w * (STRAIGHT if pair % 2 == 0 else 1.0)
        total += w * otherwise(second_difference(inverse, y, x, dy, dx), 0)
        weights += w
    store(result, y, x, centre + total / (CENTRE + 2 * weights))


class Levels(NamedTuple):
    """1/z as it was read, and after each pass. A band is the difference of two in a row."""

    read: Plane
    after_1: Plane
    after_2: Plane
    after_4: Plane
    after_8: Plane
    after_16: Plane
    after_32: Plane


@kernel
def band(finer: Plane, coarser: Plane, y: int, x: int) -> Vec:
    return load(finer, y, x) - load(coarser, y, x)


@kernel
def bend(inverse: Plane, y: int, x: int, dy: int, dx: int, gain: Vec) -> Vec:
    return otherwise(4 * squash(second_difference(inverse, y, x, dy, dx) * gain, 5.0), 0)


@kernel
def features(y: int, x: int, levels: Levels, unit: Plane, tensor: Plane) -> None:
    """What the cleaner sees. In a hole, all channels but the first are 0."""
    centre = load(levels.read, y, x)
    gain = 1 / roughness_at(unit, y, x, centre)
    channels = (
        where(known(centre), 0, 1),
        where(known(centre), -0.5 * log(TYPICAL * centre * gain), 0),
        bend(levels.read, y, x, 0, 1, gain),
        bend(levels.read, y, x, 1, 0, gain),
        otherwise(band(levels.read, levels.after_1, y, x) * (3 * gain), 0),
        otherwise(band(levels.after_1, levels.after_2, y, x) * (3 * gain), 0),
        otherwise(band(levels.after_2, levels.after_4, y, x) * (3 * gain), 0),
        otherwise(band(levels.after_4, levels.after_8, y, x) * (2 * gain), 0),
        otherwise(band(levels.after_8, levels.after_16, y, x) * gain, 0),
        otherwise(band(levels.after_16, levels.after_32, y, x) * gain, 0),
    )
    store_channels(tensor, y, x, channels)


class Bands:
    """Write 1/z to `levels.read`, and run `steps`. Of the levels, `after_2` outlasts `scratch`."""

    def __init__(self, backend: Backend, shape: Shape, scratch: Allocator | None = None) -> None:
        self.backend, self.shape, self.scratch = backend, shape, scratch or backend
        sources = (backend if name == "after_2" else self.scratch for name in Levels._fields)
        self.levels = Levels(*(source.plane(shape, NAN, reach=REACH) for source in sources))
        blocks, corners = grids(shape)
        self.unit, sums = (
            backend.plane(corners),
            Sums(*(backend.plane(blocks) for _ in Sums._fields)),
        )
        roughness = [backend.plane(corners) for _ in range(2)]
        self.steps: list[Step] = []
        for index, spacing in enumerate(SPACINGS):
            source, result = self.levels[index : index + 2]
            finer, own = roughness[index % 2], roughness[1 - index % 2]
            self.steps += [
                backend.bind(sample_roughness, blocks, source, spacing, shape, sums),
                backend.bind(pool_roughness, corners, sums, finer, own, self.unit, index),
                backend.bind(smooth, shape, source, own, spacing, result),
            ]

    def tensor(self, multiple: int) -> tuple[Tensor, Step]:
        """The cleaner's input, and the step that fills it. Its padding is written as a hole."""
        shape = round_up(self.shape[0], multiple), round_up(self.shape[1], multiple)
        tensor = self.scratch.features(shape, INPUT_CHANNELS)
        return tensor, self.backend.bind(features, shape, self.levels, self.unit, flat(tensor))
