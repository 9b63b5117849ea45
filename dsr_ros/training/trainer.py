"""From a recipe and data to a model's folder."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import safetensors.torch
import torch

from dsr_ros.datasets import Scenes
from dsr_ros.errors import DsrError
from dsr_ros.models.model import DESCRIPTION, Model
from dsr_ros.models.modules import Network, build
from dsr_ros.models.refinement import Refinement
from dsr_ros.training.checkpoint import Checkpoint
from dsr_ros.training.export import export, install
from dsr_ros.training.loop import Run
from dsr_ros.training.process_group import ProcessGroup
from dsr_ros.training.recipe import Recipe
from dsr_ros.training.samples import Source


def train(
    recipe: Recipe,
    data: Sequence[Callable[[int], Scenes]],
    folder: Path,
    scales: Sequence[int] = (),
    init: Model | None = None,
    device: str = "auto",
    workers: int = 0,
) -> None:
    """Train or resume the given scales (default: all). The others are copied from `init`.

    Each of `data` opens a data set for a scale.
    """
    if unknown := set(scales) - set(recipe.scales):
        raise DsrError(f"the recipe has scales {sorted(recipe.scales)}, not {sorted(unknown)}")
    progress = folder / "training"
    if folder.exists() and any(folder.iterdir()) and not progress.is_dir():
        raise DsrError(f"{folder} is not empty, and holds no run to resume")
    present = Model.load(folder) if (folder / DESCRIPTION).exists() else None
    for model in (init, present):
        if model and (model.architecture, model.domain) != (recipe.architecture, recipe.domain):
            raise DsrError(f"{model.folder} is of another architecture or domain than the recipe")
    group = ProcessGroup(device)
    torch.set_flush_denormal(True)
    for scale in (scale for scale in recipe.scales if scale in scales or not scales):
        sources, held_out, names = _split([opener(scale) for opener in data], recipe.hold_out)
        network = _network(recipe, scale)
        origin = _start(network, recipe, scale, init, folder) if group.leads else None
        schedule = replace(recipe, scales={scale: recipe.scales[scale]}, refinement=Refinement())
        settings = hashlib.sha256(repr((schedule, names, origin, group.size)).encode()).hexdigest()
        progress.mkdir(parents=True, exist_ok=True)
        checkpoint = Checkpoint(progress / f"x{scale}.checkpoint", settings)
        run = Run(network, recipe, scale, group, checkpoint)
        example = run.train(sources, held_out, progress / f"x{scale}", workers)
        if group.leads:
            export(network, example, recipe, scale, folder)
    if init and group.leads:
        for scale in set(init.scales) - set(Model.load(folder).scales):
            files = {suffix: init.read(scale, suffix) for suffix in init.graphs[scale].sha256}
            install(recipe, folder, scale, init.graphs[scale], files)
    group.disband()
    torch.set_flush_denormal(False)


def _split(
    sets: Sequence[Scenes], hold_out: Sequence[str]
) -> tuple[list[Source], list[Source], list[str]]:
    """Scenes to train on, scenes to validate on, and the names of all."""
    names = [name for scenes in sets for name in scenes.names]
    sources: list[Source] = [(scenes, index) for scenes in sets for index in range(len(scenes))]
    held = {index for index, name in enumerate(names) if name in hold_out}
    held = held or set(range(max(1, len(names) * 9 // 10), len(names)))
    kept = [source for index, source in enumerate(sources) if index not in held]
    if sources and not kept:
        raise DsrError(f"the recipe holds out every scene: {', '.join(names)}")
    return kept, [sources[index] for index in sorted(held)], names


def _network(recipe: Recipe, scale: int) -> Network:
    schedule = recipe.scales[scale]
    torch.manual_seed(recipe.seed)
    try:
        network = build(recipe.architecture, scale, schedule.layers)
    except (TypeError, ValueError) as error:
        raise DsrError(f"the recipe's layers for scale {scale} are wrong: {error}") from error
    if schedule.crop % network.multiple:
        raise DsrError(f"the crop for scale {scale} must be a multiple of {network.multiple}")
    return network


def _start(
    network: Network, recipe: Recipe, scale: int, init: Model | None, folder: Path
) -> str | None:
    """Load the weights to start from, where their shapes fit; returns their checksum."""
    if init and scale in init.scales:
        model, source = init, scale
    elif source := recipe.scales[scale].after:
        if not (folder / f"x{source}.safetensors").exists():
            raise DsrError(f"scale {scale} starts from scale {source}: train that one first")
        model = Model.load(folder)
    else:
        return None
    own, given = network.state_dict(), safetensors.torch.load(model.read(source, "safetensors"))
    fitting = {key: value for key, value in given.items() if key in own}
    network.load_state_dict(own | {k: v for k, v in fitting.items() if v.shape == own[k].shape})
    return model.graphs[source].sha256["safetensors"]
