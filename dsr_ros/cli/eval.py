"""Say whether to deploy on your camera, from a recording; or score models against true depth.

examples:
  dsr eval my_bag -o report
  dsr eval simulated
  dsr eval middlebury --model sensor bicubic --shrink bicubic nearest sensor
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2

from dsr_ros.bags import is_bag
from dsr_ros.cli.settings import add_settings, settings_from
from dsr_ros.datasets import tum
from dsr_ros.datasets.recordings import open_recording
from dsr_ros.errors import DsrError
from dsr_ros.evaluation import librealsense
from dsr_ros.evaluation.accuracy import evaluate_scenes
from dsr_ros.evaluation.deployment import DENOISERS
from dsr_ros.evaluation.exports import as_csv, as_json, as_text
from dsr_ros.evaluation.filters import FILTERS
from dsr_ros.evaluation.gallery import before_and_after
from dsr_ros.evaluation.methods import Methods
from dsr_ros.evaluation.recorded import CLIPS, Plan, evaluate_recording
from dsr_ros.evaluation.report import as_html
from dsr_ros.evaluation.results import Study
from dsr_ros.evaluation.shrinking import WAYS
from dsr_ros.evaluation.simulated import ROOMS, evaluate_simulated
from dsr_ros.evaluation.verdict import Verdict
from dsr_ros.files import replacing, write_image
from dsr_ros.messages import Settings
from dsr_ros.settings.parameters import RULES

_SIMULATED = Path("simulated")
_FILTERS = {name.replace(" ", "-"): name for name in (*DENOISERS, *FILTERS)}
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
    add("data", type=Path, help="a bag, a TUM folder, a data set's folder, or the word simulated")
    add("-o", "--output", type=Path, metavar="FOLDER", help=f"write {', '.join(_FILES)} here")
    add("--picture", type=Path, metavar="FILE", help="write the normals before and after")
    add("-f", "--force", action="store_true", help="replace those files if they exist")
    add("--protocol", choices=["sensor", "paper"], default="sensor", help="default: %(default)s")
    several("--model", "names or paths; default: sensor, or paper and bicubic by --protocol paper")
    filters = f"default: those that fit, of {' '.join(_FILTERS)}"
    several("--filters", filters, nargs="*", choices=_FILTERS, metavar="NAME")
    scales = "by which depth is shrunk; default: 4; 2 4 8 by --protocol paper; 1 2 4 if simulated"
    several("--scale", scales, type=int, choices=[1, 2, 3, 4, 8])
    several("--shrink", f"how to make the input: {' '.join(WAYS)}", choices=WAYS, metavar="WAY")
    frames = f"score N frames spread over the data; default: all scenes, or {CLIPS} of a recording"
    add("--frames", type=int, metavar="N", help=frames)
    several("--at", "score a recording at these times instead", type=float, metavar="SECONDS")
    add("--no-color", action="store_true", help="read only a bag's depth, as the node's scale:=1")
    add("--poses", type=Path, metavar="FILE", help="a recording's true poses, in TUM's format")
    add("--no-odometry", action="store_true", help="skip it although there are true poses")
    add_settings(parser, (name for name in RULES if name not in _NOT_OF_THE_CAMERA))


def run(args: argparse.Namespace) -> None:
    kind = _kind(args)
    paths = _outputs(args.output) if args.output else []
    for path in filter(None, [*paths, args.picture]):
        if path.exists() and not args.force:
            raise DsrError(f"{path} exists; add --force to replace it")
    try:
        with settings_from(args) as settings:
            studies, facts, verdict = _evaluate(args, kind, settings)
    except DsrError as error:  # --scale has another meaning here than the node's parameter
        raise DsrError(str(error).replace("set scale to", "add --no-color to")) from error
    if not studies:
        raise DsrError(f"{args.data} has no known depth to score against")
    print(as_text(studies, verdict))
    if "images" in facts:
        print(f"\n{facts['images']}")
    if paths:
        args.output.mkdir(parents=True, exist_ok=True)
        texts = as_json(studies, facts, verdict), as_csv(studies), as_html(studies, facts, verdict)
        for path, text in zip(paths, texts, strict=True):
            with replacing(path) as draft:
                draft.write_bytes(text.encode(errors="replace"))
    if args.picture:
        write_image(args.picture, before_and_after(studies[0]))
        paths.append(args.picture)
    if paths:
        print(f"\nwrote {', '.join(map(str, paths))}")


def _kind(args: argparse.Namespace) -> str:
    """What the data is: recording, simulated or scenes. Refuses options that do not suit it."""
    if args.data.exists():
        kind = "recording" if is_bag(args.data) or tum.holds(args.data) else "scenes"
    elif args.data == _SIMULATED:
        kind = "simulated"
    else:
        raise DsrError(f"{args.data}: no such file or folder")
    if args.frames is not None and args.frames < 1:
        raise DsrError(f"--frames takes 1 or more, not {args.frames}")
    if args.protocol == "paper" and kind != "scenes":
        raise DsrError(f"the paper's protocol needs true disparity, and {args.data} has none")
    if args.shrink and kind == "simulated":
        raise DsrError("--shrink does not apply to simulated cameras, which render their own depth")
    if args.picture and args.picture.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise DsrError(f"--picture takes a .png or .jpg file, not {args.picture}")
    unsuited = {"--poses": args.poses, "--at": args.at} if kind != "recording" else {}
    if kind == "scenes":
        unsuited["--picture"] = args.picture
        unsuited |= {f"--filters {name}": name in (args.filters or ()) for name in DENOISERS}
    for option in filter(unsuited.get, unsuited):
        raise DsrError(f"{option} is for recordings, and {args.data} is not one")
    return kind


def _methods(args: argparse.Namespace, settings: Settings) -> Methods:
    filters = [_FILTERS[name] for name in (_FILTERS if args.filters is None else args.filters)]
    if "librealsense" in filters and not librealsense.installed():
        if args.filters:
            raise DsrError("librealsense's filters need its package: pip install pyrealsense2")
        filters.remove("librealsense")
    names = args.model or (["paper", "bicubic"] if args.protocol == "paper" else [settings.model])
    return Methods(filters, {f"model {n}": replace(settings, model=n).stream() for n in names})


def _evaluate(
    args: argparse.Namespace, kind: str, settings: Settings
) -> tuple[list[Study], dict[str, str], Verdict | None]:
    methods, paper = _methods(args, settings), args.protocol == "paper"
    usual = [2, 4, 8] if paper else [1, 2, 4] if kind == "simulated" else [4]
    scales, ways = list(dict.fromkeys(args.scale or usual)), list(dict.fromkeys(args.shrink or []))
    paths = (str(stream.upsampler.path) for stream in methods.streams.values())
    facts = {
        "source": str(args.data),
        "compute": ", ".join(dict.fromkeys(paths)),
        "refinement": "on" if settings.refine else "off",
        "smoothing": f"{settings.smoothing:g}",
        "hole filling": "on" if settings.fill_holes else "off",
        "OpenCV": cv2.__version__,
    }
    if kind == "scenes":
        return evaluate_scenes(args.data, methods, scales, ways, paper, args.frames), facts, None
    facts["history"] = "on" if settings.temporal else "off"
    if not librealsense.installed():
        facts["librealsense"] = "not compared, since pyrealsense2 is not installed"
    if kind == "simulated":
        return evaluate_simulated(methods, scales, args.frames or ROOMS), facts, None
    plan = Plan(args.frames, args.at or (), scales, ways or ["nearest"])
    settings = replace(settings, scale=settings.scale or int(args.no_color))
    with open_recording(args.data, settings, args.poses, not args.no_odometry) as recording:
        studies, verdict = evaluate_recording(recording, methods, plan)
    facts["camera"] = recording.source
    if problems := recording.tally.problems():
        facts["images"] = "; ".join(problems)
    return studies, facts, verdict


def _outputs(folder: Path) -> list[Path]:
    if folder.exists() and not folder.is_dir():
        raise DsrError(f"{folder} is a file, and --output takes a folder")
    return [folder / name for name in _FILES]
