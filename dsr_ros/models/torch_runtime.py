"""PyTorch, on CuPy's buffers and stream, for a GPU without TensorRT."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakSet

import torch

from dsr_ros.compute.cuda import CudaBackend, garbage_kept
from dsr_ros.compute.memory import Step
from dsr_ros.errors import DsrError
from dsr_ros.models.model import Model, Name
from dsr_ros.models.modules import load
from dsr_ros.models.runtime import Buffers, Runtime


class TorchRuntime(Runtime):
    backend: CudaBackend

    def __init__(self, model: Model, backend: CudaBackend) -> None:
        if not torch.cuda.is_available():
            raise DsrError(f"PyTorch {torch.__version__} sees no GPU")
        self.name = f"cuda (PyTorch {torch.__version__}, {backend.name})"
        self.model, self.backend = model, backend
        self._stream = torch.cuda.ExternalStream(backend.stream.ptr, backend.device.id)
        self._networks: WeakSet[Step] = WeakSet()

    def bind(self, name: Name, buffers: Buffers) -> Step:
        inputs, output = buffers.inputs, buffers.output
        dtype = torch.float16 if self.model.graph(name).half_precision else torch.float32
        layout: dict[str, Any] = {"dtype": dtype, "memory_format": torch.channels_last}
        with torch.cuda.stream(self._stream):
            tensors = map(torch.from_dlpack, [*inputs, output])
            *sources, target = (tensor[None].permute(0, 3, 1, 2) for tensor in tensors)
            network = load(self.model, name)
            network.widen([source.shape[1] for source in sources])
            network.to(target.device, **layout)

        def step() -> None:
            exact = torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=False)
            with torch.no_grad(), torch.cuda.stream(self._stream), exact:
                target.copy_(network(*(source.to(**layout) for source in sources)))

        self._networks.add(step)
        return step

    def capture(self, steps: Sequence[Step]) -> Step:
        """PyTorch must do the capture, for its allocator to keep the graph's memory."""
        # cuDNN searches for its algorithms once in each thread, and cannot during a capture.
        # Only the networks run beforehand: other steps would change a stream's history.
        for network in self._networks:
            network()
        graph, record = torch.cuda.CUDAGraph(), super().capture(steps)
        capturing = torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local")
        with garbage_kept(), capturing:
            record()

        def replay(_keep_alive: Step = record) -> None:
            with torch.cuda.stream(self._stream):
                graph.replay()

        return replay
