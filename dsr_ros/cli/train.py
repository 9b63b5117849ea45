"""Train a model, or fine-tune one. Run the same command again to resume.

examples:
  dsr train --init sensor --data my_bag -o my_model     # learn this camera's noise
  dsr train sensor --data middlebury/ -o runs/sensor
  dsr train sensor --init sensor --data my_bag/ --scales 2 --steps 2000 --rate 0.0003 -o my_model
  torchrun --nproc-per-node 2 -m dsr_ros train sensor --data middlebury/ -o runs/sensor
"""

import argparse
from functools import partial
from pathlib import Path

from dsr_ros.cli.settings import add_settings, settings_from
from dsr_ros.datasets import open_scenes
from dsr_ros.datasets.recordings import is_recording
from dsr_ros.errors import DsrError
from dsr_ros.models import cleaner
from dsr_ros.models.model import Model, Name

_OF_THE_CAMERA = (
    "camera", "depth_topic", "color_topic", "extrinsics", "max_skew",
    "depth_unit", "min_range", "max_range", "view",
)  # fmt: skip


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "recipe",
        nargs="?",
        default="sensor",
        help="sensor (default), bicubic, paper, msg, mspf, or a YAML file",
    )
    add("-o", "--output", type=Path, help="the model's folder (default: runs/ and a name)")
    add("--data", type=Path, nargs="+", default=[], help="data sets or recordings, if any")
    add("--init", metavar="MODEL", help="start from this model, and keep its other scales")
    add(
        "--scales",
        type=_network,
        nargs="+",
        default=[],
        help="such as clean 2 4; default: all of the recipe's",
    )
    add("--steps", type=int, help="for each scale, in place of the recipe's")
    add("--rate", type=float, help="the peak learning rate, in place of the recipe's")
    add("--device", choices=["auto", "cpu", "cuda"], default="auto")
    add("--workers", type=int, default=0, help="processes that make samples; use some with a GPU")
    add_settings(parser, _OF_THE_CAMERA)


def _network(text: str) -> Name:
    return text if text == cleaner.NAME else int(text)


def run(args: argparse.Namespace) -> None:
    try:
        from dsr_ros.training.camera import for_camera, learn_camera
        from dsr_ros.training.recipe import Recipe
        from dsr_ros.training.trainer import train
    except ModuleNotFoundError as error:
        raise DsrError(f"training needs {error.name}: install the `train` extra") from error
    recipe, init = Recipe.load(args.recipe), Model.load(args.init) if args.init else None
    recorded = args.data and all(map(is_recording, args.data))
    learner = init if init and init.cleaner and recorded and not args.scales else None
    recipe = for_camera(recipe, learner) if learner else recipe
    changes = {name: value for name in ("steps", "rate") if (value := vars(args)[name]) is not None}
    try:
        recipe = recipe.with_schedules(**changes)
    except ValueError as error:
        raise DsrError(str(error)) from error
    folder = args.output or Path("runs", Path(args.data[0] if learner else args.recipe).stem)
    compute = args.device, max(args.workers, 0)
    with settings_from(args) as settings:
        if learner:
            print(learn_camera(recipe, args.data, settings, learner, folder, *compute))
        else:
            data = [partial(open_scenes, path, settings=settings) for path in args.data]
            train(recipe, data, folder, args.scales, init, *compute)
    print(f"The model is in {folder}.")
