"""Every shipped graph through the real TensorRT-RTX compiler, and the cache of engines."""

import numpy as np
import onnx
import pytest
import tensorrt_rtx
from onnx.reference import ReferenceEvaluator

from dsr_ros import DsrError
from dsr_ros.compute.backend import TILE
from dsr_ros.models import cleaner
from dsr_ros.models.engines import Engines
from dsr_ros.models.model import SHIPPED, Model
from dsr_ros.models.specialise import specialise

GRAPHS = [
    (folder.name, name) for folder in sorted(SHIPPED.iterdir()) for name in Model.load(folder).names
]


def tensors(model, name, height=64, width=64):
    """The inputs and the output, as a GPU has them."""
    if model.architecture == "song":
        return [np.ones((height, width, 1), "f4")], np.ones((height, width, 1), "f4")
    output = np.ones((height // 2, width // 2, 16), "f2")
    if name == cleaner.NAME:
        return [np.ones((height, width, 16), "f2")], output
    mask = [np.ones((height // TILE, width // TILE, 1), "f4")] * model.graph(name).edges_only
    return [*(np.ones((height // n, width // n, 8), "f2") for n in (name, 1)), *mask], output


def graph(folder="sensor", name=2, **size):
    model = Model.load(folder)
    half = model.graph(name).half_precision
    return specialise(model.read(name, "onnx"), *tensors(model, name, **size), half)


@pytest.fixture
def engines(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return Engines(tensorrt_rtx, "some card", "75")


@pytest.mark.parametrize(("folder", "name"), GRAPHS)
def test_shipped_graph_builds(engines, folder, name):
    fixed = graph(folder, name)
    onnx.checker.check_model(fixed, full_check=True)
    assert len(engines.build(fixed)) > 10_000


def test_half_precision_with_eight_channels_last_stays_close_to_the_exported_graph():
    model, rng = Model.load("sensor"), np.random.default_rng(0)
    inputs, output = tensors(model, 4, 16, 16)
    for tensor in inputs[:2]:
        tensor[...] = rng.uniform(-1, 1, tensor.shape)
    cells, pixels, mask = (tensor.transpose(2, 0, 1)[None].astype("f4") for tensor in inputs)
    exported = model.read(4, "onnx")

    def run(graph, inputs):
        evaluator = ReferenceEvaluator(graph)
        return evaluator.run(None, dict(zip(evaluator.input_names, inputs, strict=True)))[0]

    expected = run(exported, [cells, pixels[:, :7], mask]).transpose(0, 2, 3, 1)
    for half, tolerance in ((False, 0.001), (True, 0.01)):
        found = run(specialise(exported, inputs, output, half), [tensor[None] for tensor in inputs])
        assert (found.dtype, found.shape) == (np.float16, expected.shape)
        assert np.abs(found - expected).max() < tolerance * np.abs(expected).max()


def test_cache(engines, monkeypatch):
    builds, build = [], Engines.build
    monkeypatch.setattr(Engines, "build", lambda *args: builds.append(1) or build(*args))
    plan = engines.get(graph(), bytes)
    [path] = engines.folder.iterdir()
    assert (engines.get(graph(), bytes), len(builds)) == (plan, 1)

    path.write_bytes(path.read_bytes()[:-9])  # damaged
    assert (len(engines.get(graph(), bytes)), len(builds)) == (len(plan), 2)
    answers = iter([None, "engine"])  # refused by the runtime
    assert (engines.get(graph(), lambda _: next(answers)), len(builds)) == ("engine", 3)

    engines.get(graph(width=96), bytes)
    Engines(tensorrt_rtx, "another card", "75").get(graph(), bytes)
    assert len(list(engines.folder.iterdir())) == 3


def test_a_cache_that_cannot_be_written_is_no_obstacle(engines):
    engines.folder.parent.write_text("a file in the way")
    assert engines.get(graph(), bytes)


def test_failures_are_named(engines):
    with pytest.raises(DsrError, match="cannot read"):
        engines.build(b"no graph")
    with pytest.raises(DsrError, match="cannot load"):
        engines.get(graph(), lambda _: None)


def test_rtx_builds_for_the_card_at_hand(engines, monkeypatch):
    asked, build = [], tensorrt_rtx.Builder.build_serialized_network

    def watched(builder, network, config):
        asked.append([*map(config.get_compute_capability, range(config.num_compute_capabilities))])
        return build(builder, network, config)

    monkeypatch.setattr(tensorrt_rtx.Builder, "build_serialized_network", watched)
    engines.build(graph())
    Engines(tensorrt_rtx, "a card that it has no name for", "90").build(graph())
    assert asked == [[tensorrt_rtx.ComputeCapability.SM75], []]
