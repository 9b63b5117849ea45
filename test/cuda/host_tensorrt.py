"""As much of TensorRT and TensorRT-RTX as the GPU path uses, on `host_cupy`.

An engine is its ONNX graph. As in the real libraries, most refusals return None or False.
"""

import ctypes
import json
from enum import IntEnum
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import host_cupy
import numpy as np
import onnxruntime

Strategy = IntEnum("Strategy", "STATIC ON_PROFILE_CHANGE USER_MANAGED", start=0)
Capability = IntEnum("Capability", {f"SM{n}": n for n in (75, 80, 86, 89, 120)})
_USER_ALLOCATION, _ALIGNMENT, _MEMORY = 1, 256, 4096
_TYPES = {"tensor(float)": "f4", "tensor(float16)": "f2"}


class Logger(int):
    ERROR = 1


class Config:
    num_compute_capabilities = 0

    def __init__(self, capabilities):
        self.flags, self.capabilities = [], capabilities
        self.set_flag = self.flags.append

    def set_memory_pool_limit(self, pool, size):
        pass

    def clear_flag(self, flag):
        pass

    def set_compute_capability(self, capability, index):
        if allowed := index < self.num_compute_capabilities:
            self.capabilities = [capability]
        return allowed


class Builder(int):
    def create_network(self, flags):
        return []

    def create_builder_config(self):
        return Config([int(host_cupy.Device.compute_capability)])

    def build_serialized_network(self, network, config):
        return json.dumps([config.flags, config.capabilities]).encode() + b"\n" + network[0]


class RtxBuilder(Builder):
    def create_builder_config(self):
        return Config([each for each in Capability if each != Capability.SM75])


class OnnxParser:
    def __init__(self, network, logger):
        self.network = network

    def parse(self, graph):
        self.network.append(graph)
        return True


class Runtime(int):
    def deserialize_cuda_engine(self, plan):
        header, graph = plan.split(b"\n", 1)
        flags, capabilities = json.loads(header)
        runs_here = int(host_cupy.Device.compute_capability) in capabilities
        return Engine(graph, flags) if runs_here else None


class Engine:
    device_memory_size_v2 = _MEMORY

    def __init__(self, graph, flags):
        self.graph, self.flags = graph, flags

    def create_execution_context(self, strategy=Strategy.STATIC):
        if _USER_ALLOCATION in self.flags and strategy != Strategy.USER_MANAGED:
            return None
        return Context(self.graph, has_memory=strategy != Strategy.USER_MANAGED)


class Context:
    def __init__(self, graph, has_memory):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session, self.has_memory = onnxruntime.InferenceSession(graph, options), has_memory
        [self.output] = self.session.get_outputs()
        ports = [*self.session.get_inputs(), self.output]
        self.shapes = {port.name: port.shape for port in ports}
        self.types = {port.name: np.dtype(_TYPES[port.type]) for port in ports}
        self.arrays, self.has_run = {}, False

    def set_device_memory(self, memory, size):
        self.has_memory = memory % _ALIGNMENT == 0 and size >= _MEMORY

    def set_tensor_address(self, name, address):
        if allowed := name in self.shapes and address % _ALIGNMENT == 0:
            size = np.prod(self.shapes[name]) * self.types[name].itemsize
            memory = (ctypes.c_byte * size).from_address(address)
            self.arrays[name] = np.frombuffer(memory, self.types[name]).reshape(self.shapes[name])
        return allowed

    def execute_async_v3(self, stream):
        ready = self.has_memory and len(self.arrays) == len(self.shapes)
        if not ready or (host_cupy.capturing() and not self.has_run):
            return False
        self.has_run = True
        host_cupy.enqueue(self.compute)
        return True

    def compute(self):
        inputs = dict(self.arrays)
        output = inputs.pop(self.output.name)
        [output[...]] = self.session.run(None, inputs)


def _module(name, **own):
    return SimpleNamespace(
        __name__=name,
        __version__="0",
        __spec__=ModuleSpec(name, None),
        Logger=Logger,
        OnnxParser=OnnxParser,
        Runtime=Runtime,
        ExecutionContextAllocationStrategy=Strategy,
        NetworkDefinitionCreationFlag=SimpleNamespace(STRONGLY_TYPED=1),
        MemoryPoolType=SimpleNamespace(WORKSPACE=0),
        **own,
    )


MODULES = {
    "tensorrt": _module("tensorrt", Builder=Builder, BuilderFlag=SimpleNamespace(TF32=0)),
    "tensorrt_rtx": _module(
        "tensorrt_rtx",
        Builder=RtxBuilder,
        BuilderFlag=SimpleNamespace(TF32=0, REQUIRE_USER_ALLOCATION=_USER_ALLOCATION),
        ComputeCapability=Capability,
    ),
}
