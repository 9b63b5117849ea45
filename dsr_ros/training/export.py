"""Write a trained network into a model's folder."""

import copy
import fcntl
import hashlib
import io
import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import onnx
import safetensors.torch
import torch
from torch.utils.flop_counter import FlopCounterMode

from dsr_ros.files import replacing
from dsr_ros.models import cleaner
from dsr_ros.models.model import DESCRIPTION, Graph, Model, Name, stem
from dsr_ros.models.modules import Network
from dsr_ros.training.recipe import Recipe


def to_onnx(network: Network, example: list[torch.Tensor]) -> bytes:
    """The graph, for one image of any size."""
    names = [f"input{index}" for index in range(len(example))]
    sizes = {name: {2: f"height{i}", 3: f"width{i}"} for i, name in enumerate(names)}
    file: Any = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            tuple(tensor[:1].contiguous() for tensor in example),
            file,
            input_names=names,
            output_names=["output"],
            dynamic_axes=sizes | {"output": {2: "height", 3: "width"}},
            opset_version=17,
            dynamo=False,  # torch.export cannot follow MSPF's sizes, and takes far longer
        )
    return _with_half_weights(file.getvalue()) if network.half_precision else file.getvalue()


def _with_half_weights(graph: bytes) -> bytes:
    """The same FP32 graph in half the bytes: weights are stored as FP16, and cast on loading."""
    model = onnx.load_from_string(graph)
    for tensor in model.graph.initializer:
        name, values = tensor.name, onnx.numpy_helper.to_array(tensor).astype("float16")
        tensor.CopyFrom(onnx.numpy_helper.from_array(values, f"{name}_half"))
        cast = onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
        model.graph.node.insert(0, cast)
    return model.SerializeToString()


def export(
    network: Network, example: list[torch.Tensor], recipe: Recipe, name: Name, folder: Path
) -> None:
    network = copy.deepcopy(network).to("cpu").eval()
    network = network.half() if network.half_precision else network  # every device gets the same
    weights = {key: value.contiguous() for key, value in network.state_dict().items()}
    files = {"safetensors": safetensors.torch.save(weights)}
    files["onnx"] = to_onnx(network.float(), example)
    checksums = {suffix: hashlib.sha256(content).hexdigest() for suffix, content in files.items()}
    schedule = recipe.schedules[name]
    with FlopCounterMode(display=False) as counter:
        network(*(tensor[:1] for tensor in example))
    graph = Graph(
        layers=schedule.layers,
        multiple=network.multiple,
        halo=network.halo,
        half_precision=network.half_precision,
        sha256=checksums,
        multiplications=counter.get_total_flops() // (2 * schedule.crop**2),
        edges_only=recipe.edges_only and name != cleaner.NAME,
    )
    install(recipe, folder, name, graph, files)


def copy_networks(model: Model, names: Iterable[Name], recipe: Recipe, folder: Path) -> None:
    for name in names:
        files = {suffix: model.read(name, suffix) for suffix in model.graph(name).sha256}
        install(recipe, folder, name, model.graph(name), files)


def install(
    recipe: Recipe, folder: Path, name: Name, graph: Graph, files: dict[str, bytes]
) -> None:
    """Add one network to a model, while other processes may be adding others."""
    with (folder / "training" / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        kind = recipe.architecture, recipe.domain, recipe.guard, recipe.refinement
        model = Model(folder, *kind, graphs={})
        if (folder / DESCRIPTION).exists():
            present = Model.load(folder, unfinished=True)
            model = replace(model, graphs=present.graphs, cleaner=present.cleaner)
        if isinstance(name, int):
            model = replace(model, graphs=model.graphs | {name: graph})
        else:
            model = replace(model, cleaner=graph)
        contents = {f"{stem(name)}.{suffix}": content for suffix, content in files.items()}
        for file, content in (contents | {DESCRIPTION: model.describe().encode()}).items():
            with replacing(folder / file) as draft:
                draft.write_bytes(content)
