"""`dsr train`, and the agreement of what it trains with what inference runs."""

import json
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
import yaml
from dsr_ros.training.samples import Chunks
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from worlds import clutter

from dsr_ros import DsrError, Upsampler
from dsr_ros.cli.main import main
from dsr_ros.datasets import Scene, open_scenes
from dsr_ros.datasets.holes import fill_holes
from dsr_ros.datasets.motorcycle import motorcycle
from dsr_ros.datasets.resample import bicubic
from dsr_ros.files import write_image
from dsr_ros.geometry.readings import Surface
from dsr_ros.models import modules
from dsr_ros.models.model import SHIPPED, Model
from dsr_ros.simulation import sensors
from dsr_ros.training import crops, trainer
from dsr_ros.training.losses import loss
from dsr_ros.training.recipe import SHIPPED as RECIPES
from dsr_ros.training.recipe import Recipe

TINY = {
    "architecture": "progressive",
    "domain": "log",
    "inputs": "sensor",
    "loss": {"l1": 1, "gradient": 0.1},
    "scales": {2: {"layers": {"widths": [8], "blocks": [1]}, "steps": 420, "crop": 16, "batch": 2}},
}
GRAPHS = [
    (folder.name, s) for folder in sorted(SHIPPED.iterdir()) for s in Model.load(folder).scales
]


def write_recipe(folder, **changes):
    path = folder / "recipe.yaml"
    path.write_text(yaml.safe_dump(TINY | changes))
    return str(path)


@pytest.fixture
def pairs(tmp_path):
    for kind in ("color", "depth"):
        (tmp_path / "pairs" / kind).mkdir(parents=True)
    for index in range(3):
        _, color, truth = clutter(3 + index)
        write_image(tmp_path / f"pairs/color/{index}.png", color)
        write_image(tmp_path / f"pairs/depth/{index}.png", (truth * 1000).astype(np.uint16))
    return str(tmp_path / "pairs")


@pytest.mark.parametrize(("name", "scale"), GRAPHS)
def test_the_export_and_the_kernels_match_the_pytorch_network(name, scale, monkeypatch):
    up, seen = Upsampler(name, "cpu", refine=False), {}
    bind, describe = up.runtime.bind, Surface.of
    monkeypatch.setattr(up.runtime, "bind", lambda *a: seen.update(tensors=a[1:]) or bind(*a))
    monkeypatch.setattr(Surface, "of", lambda *a: seen.setdefault("surface", describe(*a)))
    up.runtime.model = replace(up.model, guard=False)
    depth, color, _ = clutter(scale, 16, 24)
    stream = up.stream()
    stream(depth, color)
    inputs, output = seen["tensors"]
    network = modules.load(up.model, scale).requires_grad_(False)
    expected = network(*map(torch.from_numpy, inputs))
    np.testing.assert_allclose(output, expected, atol=2e-4)
    result = stream.pipeline.program(stream.options()).frame.enlarged
    reference = network.depth(expected, torch.from_numpy(np.stack(seen["surface"][0]))[None])[0, 0]
    valid = np.isfinite(result)
    np.testing.assert_allclose(result[valid], reference.numpy()[valid], atol=0.02)


@pytest.mark.parametrize("name", sorted(path.name for path in SHIPPED.iterdir()))
def test_shipped_models_are_their_recipes(name):
    model, recipe = Model.load(name), Recipe.load(name)
    for field in ("architecture", "domain", "guard", "refinement"):
        assert getattr(model, field) == getattr(recipe, field)
    layers = [{s: one.layers for s, one in each.items()} for each in (model.graphs, recipe.scales)]
    assert layers[0] == layers[1]


@pytest.mark.parametrize("scale", [2, 3, 4, 8])
def test_each_stage_of_the_paper_model_lowers_the_error(scale):
    scene = crops.as_disparity(motorcycle())
    truth, color = fill_holes(scene.depth)[96:336, 240:528], scene.color[96:336, 240:528]
    coarse, up = bicubic(truth, 1 / scale), Upsampler("paper", "cpu", refine=False)
    first_unit = modules.load(up.model, scale).units[0].requires_grad_(False)
    enlarged = bicubic(coarse, scale)
    one = first_unit(torch.from_numpy(enlarged / coarse.max())[None, None]) * coarse.max()
    refined = Upsampler("paper", "cpu")(coarse, color)
    stages = enlarged, one[0, 0].numpy(), up(coarse, color), refined
    errors = [np.mean((stage - truth)[8:-8, 8:-8] ** 2) for stage in stages]
    assert (np.diff(errors) < 0).all()


def test_training_leaves_tf32_off_as_inference_does(tmp_path, pairs, monkeypatch):
    def stop(*_):
        raise SystemExit(f"TF32 is {torch.backends.cudnn.allow_tf32}")

    monkeypatch.setattr("dsr_ros.training.loop.loss", stop)
    with pytest.raises(SystemExit, match="TF32 is False"):
        main(["train", write_recipe(tmp_path), "--data", pairs, "-o", str(tmp_path / "model")])


def test_a_killed_run_resumes_to_the_same_weights(tmp_path, pairs):
    command = ["train", write_recipe(tmp_path), "--data", pairs, "-o"]
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    process = subprocess.Popen([sys.executable, "-m", "dsr_ros", *command, broken])
    while not (broken / "training/x2.checkpoint").exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    assert not (broken / "model.json").exists()
    assert main([*command, str(broken)]) == main([*command, str(whole)]) == 0
    assert Model.load(broken).graphs == Model.load(whole).graphs

    curves = EventAccumulator(str(broken / "training/x2")).Reload()
    assert [event.step for event in curves.Scalars("loss/training")] == [200, 400, 420]
    assert curves.Scalars("loss/validation")[-1].step == 420
    depth, color, truth = clutter(2)
    trained = Upsampler(whole, "cpu", refine=False)(depth, color)
    plain = depth.repeat(2, 0).repeat(2, 1)
    assert np.nanmean(np.abs(trained - truth)) < 0.8 * np.nanmean(np.abs(plain - truth))
    assert main([*command, str(whole), "--rate", "0.1"]) == 1  # another run's folder


def test_two_processes_train_together(tmp_path):
    script = tmp_path / "each.py"
    script.write_text(
        "import os, sys, torch\n"
        "from dsr_ros.cli.main import main\n"
        "from dsr_ros.training.loop import Run\n"
        "train = Run.train\n"
        "def reporting(run, *args):\n"
        "    result = train(run, *args)\n"
        "    total = sum(p.double().sum().item() for p in run.network.parameters())\n"
        "    open(f'{sys.argv[0]}.{run.team.rank}', 'w').write(str(total))\n"
        "    return result\n"
        "Run.train = reporting\n"
        "sys.exit(main())\n"
    )
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    local = [
        "--rdzv-backend",
        "c10d",
        "--rdzv-endpoint",
        "127.0.0.1:0",
        "--local-addr",
        "127.0.0.1",
    ]
    command = ["train", write_recipe(tmp_path), "--steps", "10", "-o", tmp_path / "model"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLOO_SOCKET_IFNAME", "lo")
        patch.setenv("PYTHONPATH", ":".join(sys.path))
        subprocess.run([*torchrun, *local, script, *command], check=True)
    assert (tmp_path / "each.py.0").read_text() == (tmp_path / "each.py.1").read_text()
    assert Model.load(tmp_path / "model").scales == (2,)


def test_fine_tuning_keeps_the_rest_of_the_model(tmp_path, pairs):
    out = tmp_path / "mine"
    options = ["--init", "sensor", "--scales", "2", "--steps", "3", "--rate", "1e-4"]
    assert main(["train", "sensor", "--data", pairs, "-o", str(out), *options]) == 0
    mine, shipped = Model.load(out), Model.load("sensor")
    assert [scale for scale in shipped.scales if mine.graphs[scale] != shipped.graphs[scale]] == [2]
    depth, color, _ = clutter(2)
    results = [Upsampler(model, "cpu")(depth, color) for model in (out, "sensor")]
    assert 0 < np.nanmean(np.abs(results[0] - results[1])) < 0.003


@pytest.mark.parametrize("in_turn", [True, False])
def test_units_train_in_turn_or_jointly(tmp_path, monkeypatch, in_turn):
    changed, step = [], trainer.Run._step

    def watched(run, *args):
        before = [unit.map.weight.clone() for unit in run.network.units]
        value = step(run, *args)
        after = [unit.map.weight for unit in run.network.units]
        changed.append([not a.equal(b) for a, b in zip(before, after, strict=True)])
        return value

    monkeypatch.setattr(trainer.Run, "_step", watched)
    monkeypatch.setattr(trainer, "export", lambda *args: None)
    recipe = Recipe.load("paper")
    courses = {2: replace(recipe.scales[2], steps=4, batch=1)}
    trainer.train(replace(recipe, scales=courses, in_turn=in_turn), [], tmp_path)
    assert changed == ([[True, False]] * 2 + [[False, True]] * 2 if in_turn else [[True, True]] * 4)


@pytest.mark.parametrize(
    ("name", "layers"), [("msg", {}), ("mspf", {"blocks": [1, 1, 1, 1], "growth": 4})]
)
def test_baselines_train_and_run(tmp_path, name, layers):
    recipe = Recipe.load(name)
    course = replace(recipe.scales[4], steps=2, crop=64, batch=2, layers=layers)
    trainer.train(replace(recipe, scales={4: course}), [], tmp_path)
    depth, color, truth = clutter(4)
    result = Upsampler(tmp_path, "cpu")(depth, color)
    assert np.isfinite(result).mean() > 0.9
    assert np.nanmedian(np.abs(result / truth - 1)) < 0.3


def test_real_input_stays_aligned_with_its_truth():
    truth = np.random.default_rng(0).uniform(1, 3, (20, 30)).astype(np.float32)
    fine = truth.repeat(4, 0).repeat(4, 1)
    scene = Scene("real", np.zeros((80, 120, 3), np.uint8), fine, sensed=truth)
    for seed in range(20):
        sensed, _, part = crops.draw(scene, 32, 4, "sensor", np.random.default_rng(seed))
        np.testing.assert_array_equal(sensed, part[::4, ::4])


def test_held_out_scenes_are_never_trained_on(pairs):
    kept, held, names = trainer._split([open_scenes(pairs)], ["1"])
    assert [[names[index] for _, index in part] for part in (kept, held)] == [["0", "2"], ["1"]]
    assert [index for _, index in trainer._split([open_scenes(pairs)], [])[1]] == [2]


def test_samples_depend_on_seed_stream_and_index_alone(tmp_path):
    recipe = Recipe.load(write_recipe(tmp_path))

    def truths(stream, index):
        return Chunks(recipe, 2, [], 3, stream)[index][-1].nan_to_num()

    assert truths(1, 5).equal(truths(1, 5))
    assert not truths(1, 5).equal(truths(2, 5))
    assert not truths(1, 5).equal(truths(1, 6))


@given(st.integers(0, 10**6), st.sampled_from([1, 2, 3, 4, 8]))
def test_simulated_sensors_read_the_scene(seed, scale):
    y, x = np.indices((48, 72), np.float32)
    depth = sensors.sense(2 + x / 500 + y / 900, scale, np.random.default_rng(seed))
    assert depth.shape == (48 // scale, 72 // scale)
    assert np.nanmean(depth) == pytest.approx(2.097, abs=0.06)


def test_losses_ignore_holes():
    truth = torch.tensor([[[[1.0, 2.0], [torch.nan, 4.0]]]])
    depth = torch.tensor([[[[2.0, 2.0], [99.0, 1.0]]]], requires_grad=True)
    losses = {"l1": 4 / 3, "l2": 10 / 3, "rms": (10 / 3 + 0.05) ** 0.5, "gradient": (1 + 3) / 3}
    for name, expected in losses.items():
        value = loss(depth, truth, {name: 1}, logarithmic=True)
        assert value.item() == pytest.approx(expected)
        assert torch.autograd.grad(value, depth)[0][0, 0, 1, 0] == 0
    scaled = loss(3 * truth.nan_to_num(1), truth, {"gradient": 1}, logarithmic=False)
    assert scaled.item() == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.yaml"], "absent.yaml"),
        (["sensor", "--data", "no/such/data"], "no/such/data"),
        (["sensor", "--scales", "3"], "not [3]"),
        (["sensor", "--scales", "8"], "train that one first"),
        (["sensor", "--steps", "0"], "above zero"),
        (["sensor", "--scales", "4", "--steps", "20", "--rate", "1e30"], "try a lower rate"),
        (["sensor", "--init", "paper"], "another architecture"),
    ],
)
def test_mistakes_are_named(tmp_path, capsys, arguments, cause):
    assert main(["train", "-o", str(tmp_path / "out"), *arguments]) == 1
    assert cause in capsys.readouterr().err


def test_a_folder_in_use_is_left_alone(tmp_path, capsys):
    (tmp_path / "model.json").write_text("precious")
    assert main(["train", "sensor", "-o", str(tmp_path)]) == 1
    assert "not empty" in capsys.readouterr().err
    assert (tmp_path / "model.json").read_text() == "precious"


@given(st.data(), st.none() | st.integers(-2, 9) | st.text(max_size=3) | st.just([]) | st.just({}))
def test_any_edit_of_a_recipe_loads_or_is_named(tmp_path_factory, data, value):
    part = fields = yaml.safe_load((RECIPES / "sensor.yaml").read_text())
    while isinstance(part[key := data.draw(st.sampled_from(list(part)))], dict):
        if data.draw(st.booleans()):
            break
        part = part[key]
    part[key] = value
    path = tmp_path_factory.mktemp("recipe") / "edited.yaml"
    path.write_text(json.dumps(fields))
    try:
        assert Recipe.load(path).scales
    except DsrError as error:
        assert "edited.yaml" in str(error)
