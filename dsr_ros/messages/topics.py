"""Finding a camera among topics, by the presets of known drivers."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

from dsr_ros.errors import DsrError
from dsr_ros.settings.parameters import Settings
from dsr_ros.settings.preset import GENERIC, Preset, chosen_presets

_IMAGE_TYPES = ("Image", "CompressedImage")
_DEPTH_TRANSPORTS = ("", "/compressedDepth", "/compressed")
_COLOR_TRANSPORTS = ("", "/compressed")


@dataclass(frozen=True)
class Source:
    """One camera's topics, the user's settings, and the driver that the topics suggest."""

    depth: str
    depth_info: str
    color: str  # empty, like `color_info`, when running without colour
    color_info: str
    settings: Settings
    preset: Preset
    identified: bool  # the user has named the preset, or its signature is among the topics
    tf_static: tuple[str, ...]  # like `tf`, from the outermost namespace inwards
    tf: tuple[str, ...]

    @property
    def calibration(self) -> list[str]:
        """The topics that Calibration.add takes. Not all of them need to exist."""
        infos = dict.fromkeys(filter(None, (self.depth_info, self.color_info)))
        return [*infos, *self.tf_static, *self.tf]

    def without_color(self) -> Source:
        scale = self.settings.scale or 1  # with which depth waits for no colour
        return replace(self, color="", color_info="", settings=replace(self.settings, scale=scale))

    def __str__(self) -> str:
        camera = f"{self.preset.name} camera" if self.identified else "camera"
        return f"{camera}: depth {self.depth}, colour {self.color or 'none'}"


class _Candidate(NamedTuple):
    depth: str
    color: str
    preset: Preset
    namespace: str
    signed: bool  # the preset's signature is among the topics
    rank: tuple[int, ...]  # the lowest in a namespace wins


def find_source(topics: Mapping[str, str], settings: Settings, namespace: str = "/") -> Source:
    """The one camera among {topic: type} that suits the settings and lies in the namespace.

    With none or several, DsrError says what there is and which setting decides.
    """
    root = f"/{namespace.strip('/')}/".replace("//", "/")
    images = {name for name, kind in topics.items() if kind.split("/")[-1] in _IMAGE_TYPES}
    depth = _named(settings.depth_topic, root, images, _DEPTH_TRANSPORTS)
    color = "" if settings.scale else _named(settings.color_topic, root, images, _COLOR_TRANSPORTS)
    depths = [depth] if depth else [name for name in images if color or name.startswith(root)]
    known = chosen_presets(settings.camera)

    def search(colors: Collection[str], given: str | None) -> list[_Candidate]:
        found = _best([c for p in known for c in _candidates(p, topics, depths, colors, given)])
        if found or not depth or given is None:
            return found
        return [_Candidate(depth, given, known[-1], root, signed=False, rank=())]

    settled = settings.scale or (depth and color)
    found = search([color] if color else images, given=color if settled else None)
    if not found and settings.view == "depth" and not color:
        found = search((), given="")
    if len(pairs := {(each.depth, each.color) for each in found}) != 1:
        raise DsrError(_several(pairs) if pairs else _none(images, settings, root))
    if len(found) > 1:  # drivers that cannot be told apart
        return _source(found[0]._replace(preset=GENERIC, signed=False), topics, settings, root)
    return _source(found[0], topics, settings, root)


def _candidates(
    preset: Preset,
    topics: Collection[str],
    depths: Collection[str],
    colors: Collection[str],
    given: str | None,
) -> Iterator[_Candidate]:
    """The preset's pairs of topics. A colour topic that is `given` need not be one of its own."""
    partners = list(_matches(preset.color, _COLOR_TRANSPORTS, colors))
    signed = {namespace for namespace, _, _ in _matches(preset.signature, ("",), topics)}
    for namespace, depth, place in _matches(preset.depth, _DEPTH_TRANSPORTS, depths):
        own = [(color, order) for where, color, order in partners if where == namespace]
        for color, order in own if given is None else [(given, 0)]:
            rank = namespace not in signed, not own, place, order
            yield _Candidate(depth, color, preset, namespace, namespace in signed, rank)


def _best(candidates: list[_Candidate]) -> list[_Candidate]:
    """Those that no other in their namespace beats."""
    return [
        one
        for one in candidates
        if all(one.rank <= other.rank for other in candidates if other.namespace == one.namespace)
    ]


def _matches(
    patterns: list[str], transports: tuple[str, ...], topics: Collection[str]
) -> Iterator[tuple[str, str, int]]:
    """The namespace and name of each topic that fits, and the place of its pattern."""
    for place, (pattern, transport) in enumerate(product(patterns, transports)):
        form = re.compile("(.*)/" + re.escape(pattern + transport).replace(r"\*", "[^/]+"))
        for topic in sorted(topics):
            if match := form.fullmatch(topic):
                yield match[1], topic, place


def fits_color(preset: Preset, topic: str) -> bool:
    """Whether a topic has one of the names that this driver gives its colour."""
    return any(_matches(preset.color, _COLOR_TRANSPORTS, [topic]))


def _source(found: _Candidate, topics: Collection[str], settings: Settings, root: str) -> Source:
    depth, color = found.depth, found.color
    spaces = _tf_namespaces(topics, depth, root)
    source = Source(
        depth=depth,
        depth_info=_absolute(settings.depth_info_topic, root) or _info_beside(depth),
        color=color,
        color_info=color and (_absolute(settings.color_info_topic, root) or _info_beside(color)),
        settings=settings,
        preset=found.preset,
        identified=found.signed or settings.camera is not None,
        tf_static=tuple(f"{space}/tf_static" for space in spaces),
        tf=tuple(f"{space}/tf" for space in spaces),
    )
    return source if color else source.without_color()


def _tf_namespaces(topics: Collection[str], depth: str, root: str) -> list[str]:
    """Where this camera's TF may be: around it or the node, or else in the only place with any.

    Robots of one kind share their frame ids, so another robot's TF is no substitute.
    """
    around = {name[: slash.start()] for name in (depth, root) for slash in re.finditer("/", name)}
    with_tf = {match[1] for name in topics if (match := re.fullmatch("(.*)/tf(_static)?", name))}
    return sorted(around | with_tf if len(with_tf) == 1 else around, key=lambda s: (len(s), s))


def _absolute(topic: str | None, root: str) -> str:
    return root + topic if topic and not topic.startswith("/") else topic or ""


def _named(topic: str | None, root: str, images: set[str], transports: tuple[str, ...]) -> str:
    topic = _absolute(topic, root)
    return next((topic + end for end in transports if topic and topic + end in images), topic)


def _info_beside(image: str) -> str:
    return re.sub(r"[^/]+(/compressed(Depth)?)?$", "camera_info", image, count=1)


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
