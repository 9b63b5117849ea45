"""ONNX Runtime, which runs any graph on the CPU."""

import ctypes
import os
from weakref import WeakSet

from dsr_ros.compute.memory import Step
from dsr_ros.models.model import Name
from dsr_ros.models.runtime import Buffers, CpuRuntime

_sessions: WeakSet = WeakSet()


def _keep_sessions() -> None:
    """In a fork's child, closing a session would wait for ever for the parent's threads."""
    for session in _sessions:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))


os.register_at_fork(after_in_child=_keep_sessions)


class OnnxRuntime(CpuRuntime):
    library = "ONNX Runtime"

    def bind(self, name: Name, buffers: Buffers) -> Step:
        import onnxruntime

        inputs, output = buffers.inputs, buffers.output
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.backend.threads
        options.log_severity_level = 3
        options.enable_mem_pattern = False  # it would take a second arena on frame two
        options.add_session_config_entry("session.force_spinning_stop", "1")  # kernels run next
        for index, array in enumerate(inputs):  # known shapes let additions fuse
            options.add_free_dimension_override_by_name(f"height{index}", array.shape[0])
            options.add_free_dimension_override_by_name(f"width{index}", array.shape[1])
        graph = self.model.read(name, "onnx")
        session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        _sessions.add(session)
        ports = session.get_inputs()

        def step() -> None:
            planar = (array.transpose(2, 0, 1)[None] for array in inputs)
            feed = {
                port.name: each[:, : port.shape[1]]
                for port, each in zip(ports, planar, strict=True)
            }
            [result] = session.run(None, feed)
            output[...] = result[0].transpose(1, 2, 0)

        return step
