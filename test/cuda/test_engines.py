"""Every shipped graph through the real TensorRT-RTX compiler, and the cache of engines."""

import numpy as np
import onnx
import pytest
import tensorrt_rtx
from onnx.reference import ReferenceEvaluator

from dsr_ros import DsrError
from dsr_ros.compute.backend import TILE
from dsr_ros.models import cleaner
from dsr_ros.models.engines import Engines, specialise
from dsr_ros.models.model import SHIPPED, Model

GRAPHS = [
    (folder.name, name) for folder in sorted(SHIPPED.iterdir()) for name in Model.load(folder).names
]


def shapes(model, name, height=64, width=64):
    if name == cleaner.NAME:
        return [(1, cleaner.INPUT_CHANNELS, height, width)]
    if model.architecture == "song":
        return [(1, 1, height, width)]
    mask = [(1, 1, height // TILE, width // TILE)] * model.graph(name).edges_only
    return [(1, 8, height // name, width // name), (1, 7, height, width), *mask]


def graph(folder="sensor", name=2, **size):
    model = Model.load(folder)
    half = model.graph(name).half_precision
    return specialise(model.read(name, "onnx"), shapes(model, name, **size), half)


@pytest.fixture
def engines(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return Engines(tensorrt_rtx, "some card", "75")


@pytest.mark.parametrize(("folder", "name"), GRAPHS)
def test_shipped_graph_builds(engines, folder, name):
    fixed = graph(folder, name)
    onnx.checker.check_model(fixed, full_check=True)
    assert len(engines.build(fixed)) > 10_000


def test_half_precision_stays_close_and_keeps_float_ends():
    model, rng = Model.load("sensor"), np.random.default_rng(0)
    sizes = shapes(model, 4, 16, 16)
    inputs = [rng.uniform(-1, 1, shape).astype(np.float32) for shape in sizes]
    inputs[-1].fill(1)
    results = []
    for half in (False, True):
        evaluator = ReferenceEvaluator(specialise(model.read(4, "onnx"), sizes, half))
        results += evaluator.run(None, dict(zip(evaluator.input_names, inputs, strict=True)))
    assert results[1].dtype == np.float32
    assert 0 < np.abs(results[1] - results[0]).max() < 0.01 * np.abs(results[0]).max()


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
