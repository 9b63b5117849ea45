"""As much of `torch.cuda` as the GPU path uses, on CPU tensors and `host_cupy`'s stream.

A graph replays the operators that were captured, on the same memory. Like cuDNN, a convolution
searches for its algorithm once in each thread, which it cannot do during a capture.
"""

import threading
from contextlib import contextmanager

import host_cupy
import torch
from torch.utils._python_dispatch import TorchDispatchMode

_plans = threading.local()


class OnStream(TorchDispatchMode):
    def __init__(self, stream):
        super().__init__()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        def run():
            return operator(*args, **kwargs or {})

        if operator is torch.ops.aten.convolution.default:
            plan = repr([getattr(arg, "shape", arg) for arg in args])
            if host_cupy.capturing() and plan not in vars(_plans):
                raise RuntimeError("operation not permitted when stream is capturing")
            vars(_plans)[plan] = True
        result = run()
        if host_cupy.capturing() and not operator.is_view:
            host_cupy.enqueue(torch.no_grad()(lambda: result.copy_(run())))
        return result


class Graph:
    def replay(self):
        self.captured.launch(None)


@contextmanager
def graph(target, stream, capture_error_mode):
    host_cupy.Stream().begin_capture(capture_error_mode)
    try:
        yield
    finally:
        target.captured = host_cupy.Stream().end_capture()


def install(patch):
    patch.setattr(torch.cuda, "is_available", lambda: True)
    patch.setattr(torch.cuda, "ExternalStream", lambda pointer, device: None)
    patch.setattr(torch.cuda, "stream", OnStream)
    patch.setattr(torch.cuda, "CUDAGraph", Graph)
    patch.setattr(torch.cuda, "graph", graph)
    patch.setattr(torch, "from_dlpack", lambda array: torch.from_numpy(array.host))
