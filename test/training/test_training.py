"""`dsr train`, and the agreement of what it trains with what inference runs."""

import json
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st
from references import cleaning
from references.neighbours import spread
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from worlds import clutter

from dsr_ros import DsrError, Upsampler
from dsr_ros.cli.main import main
from dsr_ros.datasets import Scene, open_scenes
from dsr_ros.datasets.holes import fill_holes
from dsr_ros.datasets.motorcycle import motorcycle
from dsr_ros.datasets.resample import bicubic
from dsr_ros.files import write_image
from dsr_ros.models import cleaner, modules
from dsr_ros.models.model import SHIPPED, Model
from dsr_ros.pipeline import clean
from dsr_ros.pipeline.frame import Workspace
from dsr_ros.simulation import sensors
from dsr_ros.simulation.sequences import registered_rig, sequence
from dsr_ros.training import camera, crops, trainer
from dsr_ros.training.enlarging import EnlargingChunks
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


def watch_networks(up, monkeypatch):
    """The inputs and the output of each network that gets bound."""
    tensors, bind = {}, up.runtime.bind
    monkeypatch.setattr(Workspace, "scratch", lambda *_: up.runtime.backend)  # so that they last

    def watch(name, buffers):
        inputs, output = buffers.inputs, buffers.output
        *inputs_seen, output_seen = (t.transpose(2, 0, 1)[None] for t in (*inputs, output))
        tensors[name] = (
            [t[:, :7] if index == 1 else t for index, t in enumerate(inputs_seen)],
            output_seen,
        )
        return bind(name, buffers)

    monkeypatch.setattr(up.runtime, "bind", watch)
    return tensors


@pytest.mark.parametrize(("name", "scale"), GRAPHS)
def test_the_export_and_the_kernels_match_the_pytorch_network(name, scale, monkeypatch):
    up = Upsampler(name, "cpu", refine=False)
    tensors = watch_networks(up, monkeypatch)
    up.runtime.model = replace(up.model, guard=False)
    depth, color, _ = clutter(scale, 16 * 3 // min(scale, 3), 32)
    stream = up.stream()
    stream(depth, color)
    frame, (inputs, output) = stream.pipeline.program(stream.options()).frame, tensors[scale]
    network = modules.load(up.model, scale).requires_grad_(False)
    expected = network(*map(torch.from_numpy, inputs))
    active = spread(frame.tiles, 8) > 0 if frame.edges else ...
    np.testing.assert_allclose(output[0][:, active], expected[0].numpy()[:, active], atol=3e-4)
    graph = onnxruntime.InferenceSession(up.model.read(scale, "onnx"))
    [exported] = graph.run(None, {f"input{i}": tensor for i, tensor in enumerate(inputs)})
    np.testing.assert_allclose(exported, expected, atol=3e-4)
    reference = network.depth(expected, torch.from_numpy(np.stack(frame.surface))[None])[0, 0]
    judged = spread(frame.edges.quadrics.edge, scale) if frame.edges else frame.depth
    valid = np.isfinite(judged)
    np.testing.assert_allclose(frame.depth[valid], reference.numpy()[valid], atol=0.02)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_clean_stage_is_the_pytorch_network_within_the_guards_limits(monkeypatch):
    up, [capture] = (
        Upsampler(device="cpu", refine=False),
        sequence(registered_rig(128, 96), 1, seed=5),
    )
    tensors, stream = watch_networks(up, monkeypatch), up.stream(temporal=False)
    stream(capture.depth, capture.color)
    cells = stream.pipeline.program(stream.options()).frame.estimate
    network = modules.load(up.model, cleaner.NAME).requires_grad_(False)
    output = network(torch.from_numpy(tensors[cleaner.NAME][0][0]))
    levels, unit = cleaning.levels(1 / capture.depth)
    bands = torch.from_numpy(-np.diff(levels, axis=0) / unit)[None]
    change = unit * network.depth(output, bands)[0, 0].numpy()
    noise = unit * spread(output[0, cleaner.NOISE].exp().numpy(), 2)
    np.testing.assert_allclose(cells.noise, noise, rtol=0.01)
    change /= 1 + (noise / levels[0] / (96 * clean.BELIEVABLE_PER_CELL)) ** 4
    expected = levels[0] + cleaning.limited(change, noise, levels[0])
    np.testing.assert_allclose(cells.inverse, expected, rtol=2e-4)


@pytest.mark.parametrize("name", sorted(path.name for path in SHIPPED.iterdir()))
def test_shipped_models_are_their_recipes(name):
    model, recipe = Model.load(name), Recipe.load(name)
    for field in ("architecture", "domain", "guard", "refinement"):
        assert getattr(model, field) == getattr(recipe, field)
    assert {name: model.graph(name).layers for name in model.names} == {
        name: schedule.layers for name, schedule in recipe.schedules.items()
    }
    assert {graph.edges_only for graph in model.graphs.values()} == {recipe.edges_only}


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
    time.sleep(1)  # TensorBoard orders its files by the second in their names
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
        "    open(f'{sys.argv[0]}.{run.group.rank}', 'w').write(str(total))\n"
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
    assert [name for name in shipped.names if mine.graph(name) != shipped.graph(name)] == [2]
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
    schedules = {2: replace(recipe.scales[2], steps=4, batch=1)}
    trainer.train(replace(recipe, scales=schedules, in_turn=in_turn), [], tmp_path)
    assert changed == ([[True, False]] * 2 + [[False, True]] * 2 if in_turn else [[True, True]] * 4)


@pytest.mark.parametrize(
    ("name", "layers"), [("msg", {}), ("mspf", {"blocks": [1, 1, 1, 1], "growth": 4})]
)
def test_baselines_train_and_run(tmp_path, name, layers):
    recipe = Recipe.load(name)
    schedule = replace(recipe.scales[4], steps=2, crop=64, batch=2, layers=layers)
    trainer.train(replace(recipe, scales={4: schedule}), [], tmp_path)
    depth, color, truth = clutter(4)
    result = Upsampler(tmp_path, "cpu")(depth, color)
    assert np.isfinite(result).mean() > 0.9
    assert np.nanmedian(np.abs(result / truth - 1)) < 0.3


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    folder, rig = tmp_path_factory.mktemp("recording"), registered_rig(176, 132)
    (folder / "camera.txt").write_text(
        f"{rig.color.fx} {rig.color.fy} {rig.color.cx} {rig.color.cy}"
    )
    lists = {"depth": "", "rgb": ""}
    for capture in sequence(rig, 64, "stereo", seed=4, speed=2):
        for kind, image in (("depth", (5000 * capture.depth).astype("u2")), ("rgb", capture.color)):
            write_image(folder / f"{kind}{capture.stamp:.3f}.png", image)
            lists[kind] += f"{capture.stamp:.3f} {kind}{capture.stamp:.3f}.png\n"
    for kind, text in lists.items():
        (folder / f"{kind}.txt").write_text(text)
    return str(folder)


def test_learning_a_camera_keeps_the_old_weights_if_the_new_are_worse(recording, tmp_path, capsys):
    options = ["--steps", "4", "--rate", "0.03", "-o", str(tmp_path / "mine")]
    assert main(["train", "--init", "sensor", "--data", recording, *options]) == 0
    said = capsys.readouterr().out
    assert said.count("per mille") == 3
    assert "Kept the old weights" in said
    assert Model.load(tmp_path / "mine").describe() == Model.load("sensor").describe()


@pytest.mark.parametrize(
    ("error", "kept", "objection"),
    [
        (0.9, 0.94, None),
        (1.0, 0.99, "no better"),
        (0.5, 0.8, "lose obstacles"),
        (0.5, np.nan, "lose"),
    ],
)
def test_new_weights_must_be_better_and_keep_obstacles(error, kept, objection):
    before = camera.Score(error=1.0, millimetres=1.0, kept=0.95)
    outcome = camera.Outcome(1, before, before, before._replace(error=error, kept=kept))
    assert (objection or "Kept the new weights") in str(outcome)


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
        return EnlargingChunks(recipe, 2, [], 3, stream)[index][-1].nan_to_num()

    assert truths(1, 5).equal(truths(1, 5))
    assert not truths(1, 5).equal(truths(2, 5))
    assert not truths(1, 5).equal(truths(1, 6))


@given(st.integers(0, 10**6), st.sampled_from([1, 2, 3, 4, 8]))
def test_simulated_sensors_read_the_scene(seed, scale):
    y, x = np.indices((48, 72), np.float32)
    rng, kind = np.random.default_rng(seed), list(sensors.KINDS.values())[seed % len(sensors.KINDS)]
    depth = sensors.observe(2 + x / 500 + y / 900, scale, kind, rng)
    assert depth.shape == (48 // scale, 72 // scale)
    assert np.nanmean(depth) == pytest.approx(2.097, abs=0.06)
    noise = kind.noise(rng)
    noisy = noise.add(depth, np.ones_like(depth), 2.1, rng)
    np.testing.assert_array_equal(np.isnan(noisy), np.isnan(depth))
    assert np.nanmedian(np.abs(noisy / depth - 1)) < 5 * noise.height + 0.002


def test_losses_ignore_holes():
    truth = torch.tensor([[[[1.0, 2.0], [torch.nan, 4.0]]]])
    depth = torch.tensor([[[[2.0, 2.0], [99.0, 1.0]]]], requires_grad=True)
    losses = {
        "l1": 4 / 3,
        "farther": 1 / 3,
        "l2": 10 / 3,
        "rms": (10 / 3 + 0.05) ** 0.5,
        "gradient": (1 + 3) / 3,
    }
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
        (["sensor", "--scales", "4", "--steps", "8", "--rate", "1e30"], "try a lower rate"),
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
