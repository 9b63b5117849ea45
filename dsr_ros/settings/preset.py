"""What is known of common camera drivers. Each has a file in presets/."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from dsr_ros.errors import DsrError


@dataclass(frozen=True)
class Preset:
    """A driver's topics below its namespace, in which `*` is any one name, and its quirks.

    Simulators copy the names of images, so these only say where to look. The rest holds once
    `signature` or `frame` has identified the driver, or the user has named it.
    """

    name: str
    depth: list[str]  # best first, like `color`
    color: list[str]
    signature: list[str] = field(default_factory=list)  # topics that only this driver has
    frame: str = ""  # the ending of a frame id that only this driver gives
    settings: dict[str, Any] = field(default_factory=dict)
    inverse: bool = False  # the distortion in its camera_info leads from pixel to ray
    baseline: float = 0.0  # depth's x in the colour camera's frame (m), if its TF may omit that

    def owns(self, frame_id: str) -> bool:
        return bool(self.frame) and frame_id.endswith(self.frame)


GENERIC = Preset("generic", depth=["depth/image"], color=["color/image"])  # the node's own names


@cache
def presets() -> dict[str, Preset]:
    files = sorted((Path(__file__).parent / "presets").glob("*.yaml"))
    return {file.stem: Preset(file.stem, **yaml.safe_load(file.read_bytes())) for file in files}


def chosen_presets(camera: str | None) -> list[Preset]:
    """The preset that `camera` names, or else all of them."""
    if camera is None:
        return [*presets().values(), GENERIC]
    if camera not in presets():
        raise DsrError(f"there is no preset {camera!r}; camera takes {', '.join(presets())}")
    return [presets()[camera]]
