"""Build TensorRT engines, and keep them on disk. TensorRT 10.3 to 11 and TensorRT-RTX alike."""

import hashlib
import logging
import os
import platform
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dsr_ros.errors import DsrError
from dsr_ros.files import replacing

_WORKSPACE = 1 << 30
_DIGEST = hashlib.sha256().digest_size


class Engines:
    """`trt` is the module `tensorrt` or `tensorrt_rtx`; `gpu` tells the card from other kinds.

    `capability` is its compute capability, such as "75".
    """

    def __init__(self, trt: Any, gpu: str, capability: str) -> None:
        self.trt, self.logger, self.capability = trt, trt.Logger(trt.Logger.ERROR), capability
        self.setting = (trt.__name__, trt.__version__, gpu, capability, platform.machine())
        home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        self.folder = Path(home, "dsr_ros", "engines")

    def build(self, graph: bytes) -> bytes:
        trt = self.trt
        builder = trt.Builder(self.logger)
        network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
        parser = trt.OnnxParser(network, self.logger)
        if not parser.parse(graph):
            raise DsrError(f"TensorRT cannot read the network: {parser.get_error(0)}")
        config = builder.create_builder_config()
        config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, _WORKSPACE)
        config.clear_flag(trt.BuilderFlag.TF32)  # where a graph is FP32, it carries depth
        if hasattr(trt.BuilderFlag, "REQUIRE_USER_ALLOCATION"):  # RTX: so that graphs can hold it
            config.set_flag(trt.BuilderFlag.REQUIRE_USER_ALLOCATION)
        if target := getattr(getattr(trt, "ComputeCapability", None), f"SM{self.capability}", None):
            config.num_compute_capabilities = 1  # RTX: left alone, it builds for all but Turing
            config.set_compute_capability(target, 0)
        plan = builder.build_serialized_network(network, config)
        if plan is None:
            raise DsrError("TensorRT cannot build an engine for the network")
        return bytes(plan)

    def get(self, graph: bytes, load: Callable[[bytes], Any]) -> Any:
        """What `load` makes of the graph's engine, which is built anew if that gives None."""
        key = hashlib.sha256(repr((*self.setting, _WORKSPACE)).encode() + graph).hexdigest()
        path = self.folder / f"{key}.engine"
        stored = path.read_bytes() if path.is_file() else b""
        digest, plan = stored[:_DIGEST], stored[_DIGEST:]
        if hashlib.sha256(plan).digest() == digest and (engine := load(plan)) is not None:
            return engine
        plan = self.build(graph)
        if (engine := load(plan)) is None:
            raise DsrError("TensorRT cannot load the engine that it has just built")
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with replacing(path) as draft:
                draft.write_bytes(hashlib.sha256(plan).digest() + plan)
        except OSError as error:
            logging.getLogger(__name__).warning("the engine is not kept: %s", error)
        return engine
