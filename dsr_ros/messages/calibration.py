"""What is known of a camera pair so far, and the Rig that follows from it for each frame."""

import math
from typing import Any, NamedTuple

import numpy as np

from dsr_ros.geometry import Rig
from dsr_ros.messages.errors import CalibrationError
from dsr_ros.messages.extrinsics import check_baseline, rectifying_turn, with_stereo_shifts
from dsr_ros.messages.infos import CameraInfos
from dsr_ros.messages.jitter import steadied
from dsr_ros.messages.lenses import Evidence, Optics, optics_alone, optics_of_pair
from dsr_ros.messages.pairing import Pair
from dsr_ros.messages.topics import Source, fits_color
from dsr_ros.messages.transforms import TransformTree, pose_matrix
from dsr_ros.settings.preset import GENERIC, Preset


class Calibrated(NamedTuple):
    """One frame's calibration."""

    rig: Rig
    frame_id: str  # the output's, like `shift`
    shift: tuple[float, float]  # see `read_stereo_shift`
    guided: bool  # the rig describes the colour camera; otherwise a colour image is of no use
    summary: str  # the settings in force, which stay the same from frame to frame


class _Guide(NamedTuple):
    """The colour camera, and the depth camera as seen beside it."""

    depth: Optics
    color: Optics
    frame_id: str
    extrinsics: np.ndarray


class Calibration:
    """Feed it the messages of `source.calibration`'s topics; ask it for each frame's Rig.

    `settings` may be replaced between frames.
    """

    def __init__(self, source: Source) -> None:
        self.source, self.settings = source, source.settings
        self.tree = TransformTree()
        self.wanted: tuple[str, str] | None = None  # the frames that TF has to join
        self.color_problem = ""  # why the depth view does without its colour
        self.recorded_unit: float | None = None  # set by a recording that states one
        self.infos = CameraInfos(source)
        self._grids: dict[tuple[int, int], tuple[tuple[int, ...] | None, str]] = {}
        self._rig: Rig | None = None

    def add(self, topic: str, message: Any) -> None:
        if topic in self.source.tf_static or topic in self.source.tf:
            self.tree.add(message, priority=topic.count("/"))  # a robot's own beats the global
        else:
            self.infos.add(topic, message)

    @property
    def unit(self) -> float | None:
        """Metres per depth value, if the settings or the recording state it."""
        return self.settings.depth_unit or self.recorded_unit

    def of(self, pair: Pair, depth: np.ndarray, color: np.ndarray | None) -> Calibrated:
        """The calibration of a pair with these images. Raises CalibrationError."""
        settings = self.settings
        image, preset = self._depth_evidence(pair, depth)
        guide, problem = None, ""
        try:
            guide = self._guide(pair, color, image, preset) if self.source.color else None
        except CalibrationError as error:
            if settings.view != "depth":
                raise
            problem = str(error)
        self.color_problem = problem
        lacking = f"no colour, since {problem}" if problem else "no colour"
        optics = guide.depth if guide else optics_alone(image)
        height, width = (side * (settings.scale or 1) for side in optics.camera.shape)
        extrinsics = guide.extrinsics if guide else np.eye(4)
        near, far = self._range(preset)
        rig = Rig(
            depth=optics.camera,
            color=guide.color.camera if guide else optics.camera.resized(width, height),
            rotation=tuple(extrinsics[:3, :3].round(9).flat),
            translation=tuple(extrinsics[:3, 3].round(9)),
            unit=self.unit,
            radial=bool(self._setting("radial", preset)),
            min_range=near,
            max_range=far,
            rectify=settings.rectify,
            output_fraction=settings.output_fraction,
            view=settings.view if settings.scale < 2 else "color",  # which is the enlarged camera
        )
        rig = self._rig = steadied(rig, self._rig)
        summary = (
            f"preset {'none' if preset is GENERIC else preset.name}; depth is "
            f"{'radial' if rig.radial else 'z'} in units of {rig.metres_per_unit(depth.dtype):g} "
            f"m, kept from {near:g} to {far:g} m, and {optics}; "
            f"{f'colour is {guide.color}' if guide else lacking}; {settings}"
        )
        if guide and settings.view == "color":
            return Calibrated(rig, guide.frame_id, guide.color.shift, True, summary)
        return Calibrated(rig, image.frame_id, optics.shift, guide is not None, summary)

    def _depth_evidence(self, pair: Pair, depth: np.ndarray) -> tuple[Evidence, Preset]:
        """What is known of the depth image, and the preset that this bears out."""
        source = self.source
        info = self.infos.of(source.depth_info, pair.depth)
        frame_id = _frame_id(pair.depth) or _frame_id(info)
        identified = source.identified or source.preset.owns(frame_id)
        image = Evidence(
            topic=source.depth,
            info_topic=source.depth_info,
            info=info,
            frame_id=frame_id,
            shape=depth.shape,
            stated=self.settings.depth_rectified,
            inverse=identified and source.preset.inverse,
        )
        # A perfect lens rules the driver out. With a real one, it may be that under another name.
        doubtful = not identified and image.distorted and source.preset.settings.get("radial")
        if doubtful and self.settings.radial is None:
            raise CalibrationError(
                f"{source.depth} is named like {source.preset.name}'s radial distance, but its "
                f"frame id {frame_id!r} is not; set camera to {source.preset.name} if it is one, "
                "or else radial to true or false"
            )
        return image, source.preset if identified else GENERIC

    def _guide(
        self, pair: Pair, color: np.ndarray | None, depth: Evidence, preset: Preset
    ) -> _Guide:
        source = self.source
        info = self.infos.of(source.color_info, pair.color)
        # While colour is away, depth stays on the grid of the last colour image.
        size = info.width, info.height
        grid = self._grids.get(size, (None, ""))
        shape, name = grid if color is None else (color.shape, _frame_id(pair.color))
        frame_id = name or _frame_id(info)
        renamed = self.settings.camera is not None and preset.owns(frame_id)
        image = Evidence(
            topic=source.color,
            info_topic=source.color_info,
            info=info,
            frame_id=frame_id,
            shape=shape,
            stated=self.settings.color_rectified,
            inverse=preset.inverse and (renamed or fits_color(preset, source.color)),
        )
        of_depth, of_color = optics_of_pair(depth, image)
        self._grids = {size: (shape, name)}
        if self.settings.extrinsics:
            pose = pose_matrix(self.settings.extrinsics)
        elif frame_id and frame_id == depth.frame_id:
            pose, self.wanted = rectifying_turn(of_depth, of_color), None
        else:
            pose = self._look_up(frame_id, depth.frame_id)
            check_baseline(pose, of_depth, of_color, preset)
        return _Guide(of_depth, of_color, frame_id, with_stereo_shifts(pose, of_depth, of_color))

    def _look_up(self, target: str, frame: str) -> np.ndarray:
        self.wanted = target, frame
        matrix = self.tree.lookup(*self.wanted)
        if matrix is None:
            raise CalibrationError(
                f"TF has no transform from {frame!r} to {target!r}; "
                "publish one, or set the parameter extrinsics"
            )
        return matrix

    def _setting(self, name: str, preset: Preset) -> Any:
        own = getattr(self.settings, name)
        return preset.settings.get(name) if own is None else own

    def _range(self, preset: Preset) -> tuple[float, float]:
        """The user's limits, and the preset's where they leave room."""
        near = self._setting("min_range", preset) or 0.0
        far = self._setting("max_range", preset) or math.inf
        return (near, far) if near < far else self._range(GENERIC)


def _frame_id(message: Any) -> str:
    return message.header.frame_id.lstrip("/")
