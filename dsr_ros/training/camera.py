"""Learn one camera's noise from its recordings, and keep the result only if it is better."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dsr_ros.datasets import Scene, Scenes
from dsr_ros.datasets.multiview import Example, examples
from dsr_ros.datasets.recordings import open_recording
from dsr_ros.geometry import Rig, register
from dsr_ros.models import cleaner
from dsr_ros.models.model import Model
from dsr_ros.settings.parameters import Settings
from dsr_ros.training.export import copy_networks
from dsr_ros.training.recipe import Recipe, Schedule
from dsr_ros.training.trainer import claim, train
from dsr_ros.upsampler import Upsampler

STEPS, RATE = 5000, 0.001
_HELD_OUT = 0.3  # of each recording, from its end
_MOST_FRAMES = 90  # that are kept of all recordings together
_SIMULATED = 0.25  # the share of samples, so that it keeps what it knows of other scenes
_FAR_OFF = 0.03  # a pixel's error counts up to this share of its range
_OBSTACLE = 5  # noises that a planted obstacle stands out by
_OBSTACLE_SIZES = (24, 2), (2, 24), (10, 10)  # cells
_SPACING = 48  # cells between planted obstacles
_ENOUGH_KEPT, _SLACK = 0.9, 0.02  # new weights keep this much of one, or as much as the old nearly


class Score(NamedTuple):
    error: float  # the mean, as a share of the range
    millimetres: float  # the same pixels' mean
    kept: float  # the share of its height that a planted obstacle keeps

    def __str__(self) -> str:
        error = f"{1000 * self.error:.2f} per mille of the range ({self.millimetres:.1f} mm)"
        return f"error {error}; obstacles keep {100 * self.kept:.0f} % of their height"


@dataclass(frozen=True)
class Outcome:
    frames: int  # held out
    sensor: Score
    before: Score
    after: Score

    @property
    def objection(self) -> str | None:
        """Why the new weights are not to be used, if they are not."""
        if not self.after.error < self.before.error:
            return "the new ones are no better"
        if not self.after.kept >= min(_ENOUGH_KEPT, self.before.kept - _SLACK):
            return "the new ones lose obstacles"
        return None

    def __str__(self) -> str:
        gain = 100 * (1 - self.after.error / self.before.error)
        decision = f"Kept the new weights, which have {gain:.1f} % less error."
        return (
            f"On {self.frames} held-out frames, against references from their other views:\n"
            f"  the sensor  {self.sensor}\n"
            f"  before      {self.before}\n"
            f"  after       {self.after}\n"
        ) + (f"Kept the old weights: {self.objection}." if self.objection else decision)


def for_camera(recipe: Recipe, init: Model) -> Recipe:
    """The recipe's changes for a short run that starts from a trained cleaner."""
    layers = init.graph(cleaner.NAME).layers
    schedule = replace(
        recipe.cleaning or Schedule(1, crop=128), layers=layers, steps=STEPS, rate=RATE
    )
    own = {"guard": init.guard, "refinement": init.refinement}
    return replace(recipe, cleaning=schedule, generated=_SIMULATED, **own)  # type: ignore[arg-type]


def learn_camera(
    recipe: Recipe,
    recordings: Sequence[Path],
    settings: Settings,
    init: Model,
    folder: Path,
    device: str = "auto",
    workers: int = 0,
) -> Outcome:
    """Write a model into `folder`: `init`, with a cleaner for this camera if that is better."""
    claim(folder)
    learnt: list[Scene] = []
    held_out: list[Scene] = []
    for path in recordings:
        with open_recording(path, settings) as recording:
            length = recording.length
        cut, step = (
            round(length * (1 - _HELD_OUT)),
            math.ceil(length * len(recordings) / _MOST_FRAMES),
        )
        for part, frames in ((held_out, range(cut, length, step)), (learnt, range(0, cut, step))):
            part += [_scene(path, example, init) for example in examples(path, settings, frames)]

    scenes = Scenes({scene.name: (lambda scene=scene: scene) for scene in learnt})  # type: ignore[misc]
    candidate = folder / "training" / "candidate"
    train(recipe, [lambda _: scenes], candidate, [cleaner.NAME], init, device, workers)
    models = init, Model.load(candidate)
    scores = (_score(held_out, Upsampler(model.folder, "cpu", refine=False)) for model in models)
    outcome = Outcome(len(held_out), _score(held_out, None), *scores)
    chosen = models[outcome.objection is None]
    copy_networks(chosen, chosen.names, recipe, folder)
    return outcome


def _scene(path: Path, example: Example, model: Model) -> Scene:
    """A frame and its reference on the coarse grid, where the cleaner will see this camera."""
    rig = example.capture.rig
    pose = {"rotation": rig.rotation, "translation": rig.translation} if rig.view == "color" else {}
    to_cells = Rig(rig.depth, rig.coarse(rig.scale(model.scales)), **pose)  # type: ignore[arg-type]
    read, reference = (register(depth, to_cells) for depth in (example.depth, example.reference))
    no_color = np.broadcast_to(np.uint8(128), (*read.shape, 3))
    return Scene(f"{path} {example.number}", no_color, reference, sensed=read)


def _score(scenes: list[Scene], upsampler: Upsampler | None) -> Score:
    def clean(depth: np.ndarray) -> np.ndarray:
        return upsampler(depth, scale=1) if upsampler else depth

    rows, rng = [], np.random.default_rng(0)
    for scene in scenes:
        assert scene.sensed is not None
        result = np.where(np.isnan(scene.sensed), np.nan, clean(scene.sensed))
        error = np.minimum(np.abs(result / scene.depth - 1), _FAR_OFF)
        planted, kinds = _plant(scene.sensed, scene.depth, rng)
        with np.errstate(invalid="ignore", divide="ignore"):
            kept = (1 - clean(planted) / result) / (1 - planted / scene.sensed)
        worst = min(np.nanmedian(kept[kinds == kind]) for kind in np.unique(kinds[kinds > 0]))
        rows.append((np.nanmean(error), 1000 * np.nanmean(error * scene.depth), worst))
    return Score(*np.nanmean(rows, axis=0).tolist())


def _plant(
    read: np.ndarray, reference: np.ndarray, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The reading with bars and blocks that stand just clear of its noise, and each one's kind."""
    error = np.abs(read / reference - 1)
    planted, kinds = read.copy(), np.zeros(read.shape, int)
    for y, x in np.ndindex(*(-(-side // _SPACING) for side in read.shape)):
        around = error[y * _SPACING :, x * _SPACING :][:_SPACING, :_SPACING]
        if np.isfinite(around).any():
            kind = rng.integers(len(_OBSTACLE_SIZES))
            height, width = _OBSTACLE_SIZES[kind]
            place = np.s_[y * _SPACING : y * _SPACING + height, x * _SPACING : x * _SPACING + width]
            planted[place] *= 1 - _OBSTACLE * np.clip(1.5 * np.nanmedian(around), 0.001, _FAR_OFF)
            kinds[place] = 1 + kind
    return planted, kinds
