"""ONNX Runtime, which runs any graph on the CPU."""

import ctypes
import os
from collections.abc import Sequence
from typing import Any
from weakref import WeakSet

import numpy as np

from dsr_ros.compute.backend import Step
from dsr_ros.models.model import Name
from dsr_ros.models.runtime import CpuRuntime

_sessions: WeakSet = WeakSet()


def _keep_sessions() -> None:
    """In a fork's child, closing a session would wait for ever for the parent's threads."""
    for session in _sessions:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))


os.register_at_fork(after_in_child=_keep_sessions)


class OnnxRuntime(CpuRuntime):
    library = "ONNX Runtime"

    def bind(self, name: Name, inputs: Sequence[Any], output: Any) -> Step:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.backend.threads
        options.log_severity_level = 3
        options.enable_mem_pattern = False  # it would take a second arena on frame two
        options.add_session_config_entry("session.force_spinning_stop", "1")  # kernels run next
        for index, array in enumerate(inputs):  # known shapes let additions fuse
            options.add_free_dimension_override_by_name(f"height{index}", array.shape[2])
            options.add_free_dimension_override_by_name(f"width{index}", array.shape[3])
        graph = self.model.read(name, "onnx")
        session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        _sessions.add(session)
        binding = session.io_binding()
        for bind, ports, arrays in (
            (binding.bind_input, session.get_inputs(), inputs),
            (binding.bind_output, session.get_outputs(), [output]),
        ):
            for port, array in zip(ports, arrays, strict=True):
                bind(port.name, "cpu", 0, np.float32, array.shape, array.ctypes.data)

        def step(_keep_alive: Any = (inputs, output)) -> None:
            session.run_with_iobinding(binding)

        return step
