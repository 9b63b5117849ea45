"""Stage: take the sensor's noise out of the cells, and say how large it was."""

from numbers import Real
from typing import Any, NamedTuple

from dsr_ros.compute.backend import TILE, kernel, tile_shape
from dsr_ros.compute.channels import load_halved
from dsr_ros.compute.common import NAN, clamp, exp, fill
from dsr_ros.compute.lanes import (
    Plane,
    anywhere,
    known,
    load,
    load_one,
    maximum,
    minimum,
    scatter_min,
    splat,
    store,
)
from dsr_ros.compute.memory import Step, flat
from dsr_ros.errors import DsrError
from dsr_ros.models import cleaner
from dsr_ros.models.cleaner import ERROR, FINEST_GATE, GATES, NOISE, RESIDUAL
from dsr_ros.models.runtime import Buffers
from dsr_ros.pipeline.bands import LEAST, Bands, Levels, band, roughness_at
from dsr_ros.pipeline.frame import Estimate, Frame
from dsr_ros.pipeline.guard import limit_correction
from dsr_ros.pipeline.head import own_value

MOST_SMOOTHING = 2.0
# In a small image, clutter looks like high waves. So believable noise grows with its side.
BELIEVABLE, BELIEVABLE_PER_CELL = 0.006, 1.5e-4


def checked_smoothing(value: Any) -> float:
    if not (isinstance(value, Real) and 0 <= float(value) <= MOST_SMOOTHING):
        raise DsrError(f"smoothing must be a number from 0 to {MOST_SMOOTHING:g}, not {value!r}")
    return float(value)


class Strength(NamedTuple):
    smoothing: float
    believable: float  # noise, as a share of the range, at which only half of it is removed


@kernel
def take_readings(y: int, x: int, depth: Plane, inverse: Plane, occupied: Plane) -> None:
    """Also marks the tiles of cells that hold any."""
    z = load(depth, y, x)
    store(inverse, y, x, 1 / z)
    unmarked = known(z) & ~known(load_one(occupied, y // TILE, x // TILE))
    if anywhere(unmarked):
        scatter_min(occupied, splat(y // TILE), splat(x // TILE), splat(1), unmarked)


@kernel
def correct(
    y: int,
    x: int,
    answer: Plane,
    levels: Levels,
    units: Plane,
    strength: Strength,
    cells: Estimate,
) -> None:
    """`Cleaner.depth` is the reference. Smoothing above 1 leads on to the smoothest level."""
    read = load(levels.read, y, x)
    unit = roughness_at(units, y, x, read)
    rough = maximum(unit - LEAST * read, 0)  # so that a perfect surface stays perfect
    change = rough * own_value(answer, y, x, RESIDUAL)
    finest = own_value(answer, y, x, FINEST_GATE)
    change -= finest * band(levels.read, levels.after_1, y, x)
    change -= load_halved(answer, y, x, GATES) * band(levels.after_1, levels.after_2, y, x)
    change -= load_halved(answer, y, x, GATES + 1) * band(levels.after_2, levels.after_4, y, x)
    change -= load_halved(answer, y, x, GATES + 2) * band(levels.after_4, levels.after_8, y, x)
    change -= load_halved(answer, y, x, GATES + 3) * band(levels.after_8, levels.after_16, y, x)
    change -= load_halved(answer, y, x, GATES + 4) * band(levels.after_16, levels.after_32, y, x)
    noise = unit * exp(clamp(load_halved(answer, y, x, NOISE), -5, 3))
    doubt = noise / (strength.believable * read)
    smoothing = strength.smoothing / (1 + doubt * doubt * doubt * doubt)
    applied = minimum(smoothing, 1)
    change = applied * change - (smoothing - applied) * (
        band(levels.read, levels.after_32, y, x) + change
    )
    error = unit * exp(clamp(load_halved(answer, y, x, ERROR), -5, 3))
    store(cells.inverse, y, x, read + limit_correction(change, noise, read))
    store(cells.noise, y, x, noise)
    store(cells.error, y, x, noise + applied * (error - noise))


@kernel
def measure(y: int, x: int, levels: Levels, units: Plane, cells: Estimate) -> None:
    """Without a cleaner, the roughness stands for the noise."""
    read = load(levels.read, y, x)
    noise = roughness_at(units, y, x, read)
    store(cells.inverse, y, x, read)
    store(cells.noise, y, x, noise)
    store(cells.error, y, x, noise)


def clean(frame: Frame) -> list[Step]:
    bind, shape = frame.backend.bind, frame.cells
    bands = frame.keep("bands", lambda: Bands(frame.backend, shape, frame.scratch))
    frame.estimate = Estimate(*(frame.plane(name, shape, NAN) for name in Estimate._fields))
    frame.gentle = bands.levels.after_2
    occupied = frame.plane("occupied", tile_shape(shape), NAN)
    steps = [
        bind(fill, occupied.shape, occupied, NAN),
        bind(take_readings, shape, frame.coarse, bands.levels.read, occupied),
        *bands.steps,
    ]
    if not frame.model.cleaner:
        return [*steps, bind(measure, shape, bands.levels, bands.unit, frame.estimate)]
    answer, network = frame.keep("cleaner", lambda: _network(frame, bands, occupied))
    strength = Strength(frame.options.smoothing, max(BELIEVABLE, BELIEVABLE_PER_CELL * min(shape)))
    correcting = bind(correct, shape, answer, bands.levels, bands.unit, strength, frame.estimate)
    return [*steps, *network, correcting]


def _network(frame: Frame, bands: Bands, occupied: Plane) -> tuple[Plane, list[Step]]:
    features, feeding = bands.tensor(frame.model.graph(cleaner.NAME).multiple)
    rows, columns, _ = features.shape
    output = frame.scratch.features((rows // 2, columns // 2), cleaner.OUTPUT_CHANNELS)
    convolving = frame.runtime.bind(
        cleaner.NAME, Buffers([features], output, frame.scratch, occupied)
    )
    return flat(output), [feeding, convolving]
