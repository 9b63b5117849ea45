"""Finding a camera among topics, by the presets of known drivers."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import yaml

from dsr_ros.errors import DsrError
from dsr_ros.settings.parameters import Settings

_IMAGE_TYPES = ("Image", "CompressedImage")
_DEPTH_TRANSPORTS = ("", "/compressedDepth", "/compressed")
_COLOR_TRANSPORTS = ("", "/compressed")


@dataclass(frozen=True)
class Preset:
    """A driver's image topics below its namespace, best first; `*` is any one name."""

    depth: list[str]
    color: list[str]
    signature: list[str] = field(default_factory=list)  # tells drivers with equal topics apart
    settings: dict[str, Any] = field(default_factory=dict)


@cache
def presets() -> dict[str, Preset]:
    files = sorted((Path(__file__).parents[1] / "settings" / "presets").glob("*.yaml"))
    return {file.stem: Preset(**yaml.safe_load(file.read_bytes())) for file in files}


def chosen_presets(camera: str | None) -> dict[str, Preset]:
    """The preset that `camera` names, or all of them and one for the node's own topic names."""
    if camera is None:
        return {**presets(), "generic": Preset(["depth/image"], ["color/image"])}
    if camera not in presets():
        raise DsrError(f"there is no preset {camera!r}; camera takes {', '.join(presets())}")
    return {camera: presets()[camera]}


@dataclass(frozen=True)
class Source:
    """One camera's topics, with the settings that its preset has filled in."""

    camera: str
    depth: str
    depth_info: str
    color: str  # empty, like `color_info`, when running without colour
    color_info: str
    settings: Settings

    @property
    def calibration(self) -> list[str]:
        """The topics that Calibration.add takes. Not all of them need to exist."""
        topics = self.depth_info, self.color_info
        return [*dict.fromkeys(filter(None, topics)), "/tf_static", "/tf"]

    def __str__(self) -> str:
        return f"{self.camera} camera: depth {self.depth}, colour {self.color or 'none'}"


def find_source(topics: Mapping[str, str], settings: Settings, namespace: str = "/") -> Source:
    """The one camera among {topic: type} that suits the settings and lies in the namespace.

    With none or several, DsrError says what there is and which setting decides.
    """
    known = chosen_presets(settings.camera)
    root = namespace.rstrip("/") + "/"
    images = {name for name, kind in topics.items() if kind.split("/")[-1] in _IMAGE_TYPES}
    depth = _named(settings.depth_topic, root, images, _DEPTH_TRANSPORTS)
    color = "" if settings.scale else _named(settings.color_topic, root, images, _COLOR_TRANSPORTS)
    depths = [depth] if depth else [name for name in images if color or name.startswith(root)]
    colors = [color] if color else images

    # For each pair of topics, how well each preset fits it.
    fits: dict[tuple[str, str], dict[str, int]] = {}
    for name, preset in known.items():
        for prefix, found in _find(preset.depth, _DEPTH_TRANSPORTS, depths).items():
            partners = _find(preset.color, _COLOR_TRANSPORTS, colors).get(prefix, [])
            fit = 2 * bool(partners) + any(f"{prefix}/{end}" in topics for end in preset.signature)
            if settings.scale or (depth and color):
                partners = [color]
            for pair in product(found, partners):
                fits.setdefault(pair, {})[name] = fit
    if not fits and depth and (color or settings.scale):
        fits[depth, color] = {settings.camera: 0} if settings.camera else {}
    if len(fits) != 1:
        raise DsrError(_several(fits) if fits else _none(images, settings, root))

    (depth, color), scores = fits.popitem()
    names = [name for name, fit in scores.items() if fit == max(scores.values())]
    # Drivers that cannot be told apart contribute what they agree on.
    options = [known[name].settings.items() for name in names] or [{}.items()]
    settings = settings.filled(dict(set(options[0]).intersection(*options)))
    return _source(" or ".join(names) or "generic", depth, color, settings, root)


def _source(camera: str, depth: str, color: str, settings: Settings, root: str) -> Source:
    rectified = {"depth_rectified": _says_rect(depth), "color_rectified": _says_rect(color)}
    return Source(
        camera,
        depth,
        _absolute(settings.depth_info_topic, root) or _info_beside(depth),
        color,
        color and (_absolute(settings.color_info_topic, root) or _info_beside(color)),
        settings.filled(rectified),
    )


def _find(
    patterns: list[str], transports: tuple[str, ...], topics: Collection[str]
) -> dict[str, list[str]]:
    """For each namespace, the topics of the first pattern and transport that it has."""
    found: dict[str, list[str]] = {}
    for pattern, transport in product(patterns, transports):
        form = re.compile("(.*)/" + re.escape(pattern + transport).replace(r"\*", "[^/]+"))
        taken = set(found)
        for topic in sorted(topics):
            if (match := form.fullmatch(topic)) and match[1] not in taken:
                found.setdefault(match[1], []).append(topic)
    return found


def _absolute(topic: str | None, root: str) -> str:
    return root + topic if topic and not topic.startswith("/") else topic or ""


def _named(topic: str | None, root: str, images: set[str], transports: tuple[str, ...]) -> str:
    topic = _absolute(topic, root)
    return next((topic + end for end in transports if topic and topic + end in images), topic)


def _info_beside(image: str) -> str:
    return re.sub(r"[^/]+(/compressed(Depth)?)?$", "camera_info", image, count=1)


def _says_rect(topic: str) -> bool:
    return "rect" in re.split("[/_]", topic)


def _several(pairs: Collection[tuple[str, str]]) -> str:
    choices = [f"depth_topic:={d}" + (c and f" color_topic:={c}") for d, c in sorted(pairs)]
    return f"there are {len(choices)} cameras; choose one with " + ", or ".join(choices)


def _none(images: set[str], settings: Settings, root: str) -> str:
    wanted = f"no {settings.camera or 'known'} camera with depth"
    wanted += "" if settings.scale else " and colour"
    wanted += f" for {named}" if (named := settings.depth_topic or settings.color_topic) else ""
    wanted += "" if named or root == "/" else f" under {root}"
    if not images:
        return f"found {wanted}: there are no image topics at all"
    return (
        f"found {wanted} among the image topics {', '.join(sorted(images))}; name them with "
        "depth_topic and color_topic, or set scale to run without colour"
    )
