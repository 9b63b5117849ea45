"""Compare models with classical filters, on a data set or on your own recording.

example:
  dsr eval my_bag -o report
  dsr eval middlebury --model sensor bicubic --shrink bicubic nearest sensor
"""

import argparse
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import cv2

from dsr_ros.bags import is_bag
from dsr_ros.cli.settings import add_settings, settings_from
from dsr_ros.datasets import tum
from dsr_ros.datasets.recordings import open_recording
from dsr_ros.errors import DsrError
from dsr_ros.evaluation.accuracy import evaluate_scenes
from dsr_ros.evaluation.exports import as_csv, as_json, as_text
from dsr_ros.evaluation.filters import FILTERS
from dsr_ros.evaluation.methods import Methods
from dsr_ros.evaluation.recorded import evaluate_recording
from dsr_ros.evaluation.report import as_html
from dsr_ros.evaluation.results import Study
from dsr_ros.evaluation.shrinking import WAYS
from dsr_ros.files import replacing
from dsr_ros.messages import Settings
from dsr_ros.settings.parameters import RULES

_FILTERS = {name.replace(" ", "-"): name for name in FILTERS}
_FILES = "results.json", "results.csv", "report.html"
_NOT_OF_THE_CAMERA = (
    "scale",
    "keep_depth_stamp",
    "color_wait",
    "max_age",
    "model",
    "output_encoding",
    "points_step",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def several(flag: str, text: str, **more: Any) -> None:
        parser.add_argument(flag, action="extend", help=text, **{"nargs": "+", **more})

    add = parser.add_argument
    add("data", type=Path, help="Middlebury, Sintel, ARKitScenes, pairs, a TUM folder or a bag")
    add("-o", "--output", type=Path, metavar="FOLDER", help=f"write {', '.join(_FILES)} here")
    add("-f", "--force", action="store_true", help="replace those files if they exist")
    add("--protocol", choices=["sensor", "paper"], default="sensor", help="default: %(default)s")
    several("--model", "names or paths; default: sensor, or paper and bicubic by --protocol paper")
    several(
        "--filters", f"default: {' '.join(_FILTERS)}", nargs="*", choices=_FILTERS, metavar="NAME"
    )
    several("--scale", "default: 4; 2 4 8 by --protocol paper", type=int, choices=[1, 2, 3, 4, 8])
    several("--shrink", f"how to make the input: {' '.join(WAYS)}", choices=WAYS, metavar="WAY")
    add("--frames", type=int, metavar="N", help="only N scenes, or a recording's first N frames")
    add("--poses", type=Path, metavar="FILE", help="a recording's true poses, in TUM's format")
    add("--no-odometry", action="store_true", help="skip it although there are true poses")
    add_settings(parser, (name for name in RULES if name not in _NOT_OF_THE_CAMERA))


def run(args: argparse.Namespace) -> None:
    if args.frames is not None and args.frames < 1:
        raise DsrError(f"--frames takes 1 or more, not {args.frames}")
    paths = _outputs(args.output, args.force) if args.output else []
    with settings_from(args) as settings:
        studies, facts = _evaluate(args, settings)
    if not studies:
        raise DsrError(f"{args.data} has no known depth to score against")
    print(as_text(studies))
    if "images" in facts:
        print(f"\n{facts['images']}")
    if paths:
        args.output.mkdir(parents=True, exist_ok=True)
        texts = as_json(studies, facts), as_csv(studies), as_html(studies, facts)
        for path, text in zip(paths, texts, strict=True):
            with replacing(path) as draft:
                draft.write_bytes(text.encode(errors="replace"))
        print(f"\nwrote {', '.join(map(str, paths))}")


def _evaluate(args: argparse.Namespace, settings: Settings) -> tuple[list[Study], dict[str, str]]:
    paper, recorded = args.protocol == "paper", is_bag(args.data) or tum.holds(args.data)
    if not args.data.exists():
        raise DsrError(f"{args.data}: no such file or folder")
    if recorded and paper:
        raise DsrError(f"the paper's protocol needs true disparity; {args.data} is a recording")
    if args.poses and not recorded:
        raise DsrError(f"--poses is for recordings, and {args.data} is not one")
    scales = list(dict.fromkeys(args.scale or ([2, 4, 8] if paper else [4])))
    ways = list(dict.fromkeys(args.shrink or []))
    names = args.model or (["paper", "bicubic"] if paper else [settings.model])
    models = {f"model {name}": replace(settings, model=name).upsampler() for name in names}
    filters = _FILTERS if args.filters is None else args.filters
    methods = Methods({_FILTERS[name]: FILTERS[_FILTERS[name]] for name in filters}, models)
    facts = {
        "source": str(args.data),
        "compute": ", ".join(dict.fromkeys(str(model.path) for model in models.values())),
        "refinement": "on" if settings.refine else "off",
        "OpenCV": cv2.__version__,
    }
    if not recorded:
        return evaluate_scenes(args.data, methods, scales, ways, paper, args.frames), facts
    with open_recording(
        args.data, replace(settings, scale=0), args.poses, not args.no_odometry
    ) as recording:
        count = min(args.frames or recording.length, recording.length)
        captures = (load() for load in islice(recording.frames, args.frames))
        studies = evaluate_recording(captures, methods, scales, ways, recording.trajectory, count)
    facts["camera"] = recording.source
    if problems := recording.tally.problems():
        facts["images"] = "; ".join(problems)
    return studies, facts


def _outputs(folder: Path, force: bool) -> list[Path]:
    if folder.exists() and not folder.is_dir():
        raise DsrError(f"{folder} is a file, and --output takes a folder")
    paths = [folder / name for name in _FILES]
    for path in paths:
        if path.exists() and not force:
            raise DsrError(f"{path} exists; add --force to replace it")
    return paths
