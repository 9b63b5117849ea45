"""From a recipe and data to a model's folder."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import safetensors.torch
import torch

from dsr_ros.datasets import Scenes
from dsr_ros.errors import DsrError
from dsr_ros.models.model import DESCRIPTION, Model, Name, stem
from dsr_ros.models.modules import Network, build
from dsr_ros.models.refinement import Refinement
from dsr_ros.training.checkpoint import Checkpoint
from dsr_ros.training.chunks import Origin
from dsr_ros.training.cleaning import CleaningChunks
from dsr_ros.training.enlarging import EnlargingChunks
from dsr_ros.training.export import copy_networks, export
from dsr_ros.training.loop import Run
from dsr_ros.training.process_group import ProcessGroup
from dsr_ros.training.recipe import Recipe


def train(
    recipe: Recipe,
    data: Sequence[Callable[[int], Scenes]],
    folder: Path,
    names: Sequence[Name] = (),
    init: Model | None = None,
    device: str = "auto",
    workers: int = 0,
) -> None:
    """Train or resume the named networks (default: all). The others are copied from `init`.

    Each of `data` opens a data set for a scale.
    """
    if unknown := [name for name in names if name not in recipe.schedules]:
        raise DsrError(f"the recipe has scales {list(recipe.schedules)}, not {unknown}")
    progress = claim(folder)
    present = Model.load(folder, unfinished=True) if (folder / DESCRIPTION).exists() else None
    for model in (init, present):
        if model and (model.architecture, model.domain) != (recipe.architecture, recipe.domain):
            raise DsrError(f"{model.folder} is of another architecture or domain than the recipe")
    group = ProcessGroup(device)
    torch.set_flush_denormal(True)
    for name in (name for name in recipe.schedules if name in names or not names):
        scale, kind = (name, EnlargingChunks) if isinstance(name, int) else (1, CleaningChunks)
        kept, held_out, scenes = _split([opener(scale) for opener in data], recipe.hold_out)
        network = _network(recipe, name)
        origin = _start(network, recipe, name, init, folder) if group.leads else None
        general = replace(recipe, refinement=Refinement())
        course = {**vars(general), "scales": recipe.schedules[name], "cleaning": None}
        settings = hashlib.sha256(repr((course, scenes, origin, group.size)).encode()).hexdigest()
        progress.mkdir(parents=True, exist_ok=True)
        checkpoint = Checkpoint(progress / f"{stem(name)}.checkpoint", settings)
        training, validation = (
            partial(kind, recipe, name, origins) for origins in (kept, held_out)
        )
        run = Run(network, recipe, name, group, checkpoint)
        example = run.train(training, validation, progress / stem(name), workers)
        if group.leads:
            export(network, example, recipe, name, folder)
    if init and group.leads:
        copy_networks(
            init, set(init.names) - set(Model.load(folder, unfinished=True).names), recipe, folder
        )
    group.disband()
    torch.set_flush_denormal(False)


def claim(folder: Path) -> Path:
    """Where a run keeps its checkpoints and curves. Refuses a folder that holds other things."""
    progress = folder / "training"
    if folder.exists() and any(folder.iterdir()) and not progress.is_dir():
        raise DsrError(f"{folder} is not empty, and holds no run to resume")
    return progress


def _split(
    sets: Sequence[Scenes], hold_out: Sequence[str]
) -> tuple[list[Origin], list[Origin], list[str]]:
    """Scenes to train on, scenes to validate on, and the names of all."""
    names = [name for scenes in sets for name in scenes.names]
    sources: list[Origin] = [(scenes, index) for scenes in sets for index in range(len(scenes))]
    held = {index for index, name in enumerate(names) if name in hold_out}
    held = held or set(range(max(1, len(names) * 9 // 10), len(names)))
    kept = [source for index, source in enumerate(sources) if index not in held]
    if sources and not kept:
        raise DsrError(f"the recipe holds out every scene: {', '.join(names)}")
    return kept, [sources[index] for index in sorted(held)], names


def _network(recipe: Recipe, name: Name) -> Network:
    schedule = recipe.schedules[name]
    torch.manual_seed(recipe.seed)
    try:
        network = build(recipe.architecture, name, schedule.layers)
    except (TypeError, ValueError) as error:
        raise DsrError(f"the recipe's layers for {stem(name)} are wrong: {error}") from error
    if schedule.crop % network.multiple:
        raise DsrError(f"the crop for {stem(name)} must be a multiple of {network.multiple}")
    return network


def _start(
    network: Network, recipe: Recipe, name: Name, init: Model | None, folder: Path
) -> str | None:
    """Load the weights to start from, where their shapes fit; returns their checksum."""
    if init and name in init.names:
        model, source = init, name
    elif source := recipe.schedules[name].after:
        if not (folder / f"x{source}.safetensors").exists():
            raise DsrError(f"scale {name} starts from scale {source}: train that one first")
        model = Model.load(folder)
    else:
        return None
    own, given = network.state_dict(), safetensors.torch.load(model.read(source, "safetensors"))
    fitting = {key: value for key, value in given.items() if key in own}
    network.load_state_dict(own | {k: v for k, v in fitting.items() if v.shape == own[k].shape})
    return model.graph(source).sha256["safetensors"]
