"""Fit an exported ONNX graph to the very tensors that a GPU's kernels write and read."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from dsr_ros.compute.memory import Tensor


def specialise(graph: bytes, inputs: Sequence[Tensor], output: Tensor, half: bool) -> bytes:
    """The graph with those tensors' shapes and types at its ends; with `half`, in FP16 between."""
    model = onnx.load_from_string(graph)
    body, inner = model.graph, onnx.TensorProto.FLOAT16 if half else onnx.TensorProto.FLOAT
    for port, tensor in zip(body.input, inputs, strict=True):
        _widen(body, port.name, tensor.shape[2])
    if half:
        _to_half(body)
    _rename(body, {port.name: f"{port.name}_inner" for port in (*body.input, *body.output)})
    for port, tensor in zip(body.input, inputs, strict=True):
        _describe(port, tensor)
        for node in reversed(_link(port.name, f"{port.name}_inner", (0, 3, 1, 2), inner)):
            body.node.insert(0, node)
    [port] = body.output
    body.node.extend(_link(f"{port.name}_inner", port.name, (0, 2, 3, 1), _describe(port, output)))
    return model.SerializeToString()


def ports(graph: bytes) -> list[str]:
    """The names of a graph's inputs, and then of its output."""
    body = onnx.load_from_string(graph).graph
    return [port.name for port in (*body.input, *body.output)]


def _describe(port: onnx.ValueInfoProto, tensor: Tensor) -> int:
    """Returns the type of its elements."""
    kind = helper.np_dtype_to_tensor_dtype(tensor.dtype)
    port.CopyFrom(helper.make_tensor_value_info(port.name, kind, (1, *tensor.shape)))
    return kind


def _link(source: str, target: str, axes: Sequence[int], kind: int) -> list[onnx.NodeProto]:
    between = f"{target}_transposed"
    return [
        helper.make_node("Transpose", [source], [between], perm=axes),
        helper.make_node("Cast", [between], [target], to=kind),
    ]


def _widen(body: onnx.GraphProto, name: str, channels: int) -> None:
    """Give the convolutions that read an input weights of zero for its further channels."""
    stored = {node.output[0]: node.input[0] for node in body.node if node.op_type == "Cast"}
    filters = [node.input[1] for node in body.node if node.op_type == "Conv" and name in node.input]
    for tensor in body.initializer:
        if tensor.name in (stored.get(each, each) for each in filters):
            weights = numpy_helper.to_array(tensor)
            lacking = (0, 0), (0, channels - weights.shape[1]), (0, 0), (0, 0)
            tensor.CopyFrom(numpy_helper.from_array(np.pad(weights, lacking), tensor.name))


def _to_half(body: onnx.GraphProto) -> None:
    weights = {tensor.name for tensor in body.initializer}  # FP16 already, behind casts
    casts = [node for node in body.node if weights.intersection(node.input)]
    names = {node.output[0]: node.input[0] for node in casts}
    for node in casts:
        body.node.remove(node)
    _rename(body, names)
    for node in body.node:
        if node.op_type == "Cast" and node.attribute[0].i == onnx.TensorProto.FLOAT:
            node.attribute[0].i = onnx.TensorProto.FLOAT16


def _rename(body: onnx.GraphProto, names: dict[str, str]) -> None:
    for each in (each for node in body.node for each in (node.input, node.output)):
        each[:] = [names.get(name, name) for name in each]
