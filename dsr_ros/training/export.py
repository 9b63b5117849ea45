"""Write a trained network into a model's folder."""

import copy
import fcntl
import hashlib
import io
import warnings
from pathlib import Path
from typing import Any

import onnx
import safetensors.torch
import torch
from torch.utils.flop_counter import FlopCounterMode

from dsr_ros.files import replacing
from dsr_ros.models.model import DESCRIPTION, Graph, Model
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
    network: Network, example: list[torch.Tensor], recipe: Recipe, scale: int, folder: Path
) -> None:
    network = copy.deepcopy(network).to("cpu").eval()
    network = network.half() if network.half_precision else network  # every device gets the same
    weights = {name: value.contiguous() for name, value in network.state_dict().items()}
    files = {"safetensors": safetensors.torch.save(weights)}
    files["onnx"] = to_onnx(network.float(), example)
    checksums = {suffix: hashlib.sha256(content).hexdigest() for suffix, content in files.items()}
    layers = recipe.scales[scale].layers
    with FlopCounterMode(display=False) as counter:
        network(*(tensor[:1] for tensor in example))
    work = counter.get_total_flops() // (2 * recipe.scales[scale].crop ** 2)
    graph = Graph(layers, network.multiple, network.halo, network.half_precision, checksums, work)
    install(recipe, folder, scale, graph, files)


def install(
    recipe: Recipe, folder: Path, scale: int, graph: Graph, files: dict[str, bytes]
) -> None:
    """Add one scale to a model, while other processes may be adding others."""
    with (folder / "training" / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        graphs = Model.load(folder).graphs if (folder / DESCRIPTION).exists() else {}
        kind = recipe.architecture, recipe.domain, recipe.guard, recipe.refinement
        description = Model(folder, *kind, graphs | {scale: graph}).describe()
        contents = {f"x{scale}.{suffix}": content for suffix, content in files.items()}
        for name, content in (contents | {DESCRIPTION: description.encode()}).items():
            with replacing(folder / name) as draft:
                draft.write_bytes(content)
