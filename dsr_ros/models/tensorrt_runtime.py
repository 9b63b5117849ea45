"""TensorRT or TensorRT-RTX, on CuPy's buffers and stream."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from dsr_ros.compute.cuda import CudaBackend
from dsr_ros.compute.memory import Step
from dsr_ros.errors import DsrError
from dsr_ros.models.engines import Engines
from dsr_ros.models.model import Model, Name
from dsr_ros.models.runtime import Buffers, Runtime
from dsr_ros.models.specialise import ports, specialise


class TensorRtRuntime(Runtime):
    backend: CudaBackend

    def __init__(self, model: Model, backend: CudaBackend, module: str) -> None:
        trt = import_module(module)
        self.name = f"cuda ({module} {trt.__version__}, {backend.name})"
        self.model, self.backend = model, backend
        self._engines = Engines(trt, backend.name, backend.capability)
        self._loader = trt.Runtime(self._engines.logger)
        self._user_managed = trt.ExecutionContextAllocationStrategy.USER_MANAGED
        self._capturable = True

    def bind(self, name: Name, buffers: Buffers) -> Step:
        inputs, output = buffers.inputs, buffers.output
        half = self.model.graph(name).half_precision
        graph = specialise(self.model.read(name, "onnx"), inputs, output, half)
        engine = self._engines.get(graph, self._loader.deserialize_cuda_engine)
        context = engine.create_execution_context(self._user_managed)  # RTX allows no other
        if context is None:
            raise DsrError("TensorRT cannot set the engine up on this GPU")
        memory = self.backend.dense([engine.device_memory_size_v2 + 1], 0, np.uint8)
        context.set_device_memory(self.backend.address(memory), engine.device_memory_size_v2)
        for port, array in zip(ports(graph), [*inputs, output], strict=True):
            if not context.set_tensor_address(port, self.backend.address(array)):
                raise DsrError(f"TensorRT refuses the memory for the network's {port}")
        stream = self.backend.stream.ptr

        def step(_keep_alive: Any = (self._loader, engine, memory, inputs, output)) -> None:
            if not context.execute_async_v3(stream):
                raise RuntimeError("TensorRT failed to run the network")

        step()  # the first run does set-up work, which a graph must not record
        if hasattr(context, "is_stream_capturable"):  # RTX only
            self._capturable &= context.is_stream_capturable(stream)
        return step

    def capture(self, steps: Sequence[Step]) -> Step:
        return self.backend.capture(steps) if self._capturable else super().capture(steps)
