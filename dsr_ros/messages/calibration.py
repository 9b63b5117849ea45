"""What is known of a camera pair so far, and the Rig that follows from it."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from dsr_ros.errors import DsrError
from dsr_ros.geometry import Camera, Rig
from dsr_ros.messages.camera_info import read_camera, read_stereo_shift
from dsr_ros.messages.errors import CalibrationError
from dsr_ros.messages.pairing import Pair
from dsr_ros.messages.topics import Source
from dsr_ros.messages.transforms import TransformTree, pose_matrix


class Calibration:
    """Feed it the messages of `source.calibration`'s topics; ask it for each frame's Rig."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.tree = TransformTree()
        self.wanted: tuple[str, str] | None = None  # the frames that TF has to join
        self.recorded_unit: float | None = None  # set by a recording that states one
        self._grids: dict[tuple[int, int], tuple[tuple[int, ...] | None, str]] = {}
        self._newest: dict[str, Any] = {}
        self._rig = lru_cache(maxsize=1)(Rig)  # one instance keeps its tables

    def add(self, topic: str, message: Any) -> None:
        if hasattr(message, "transforms"):
            self.tree.add(message)
        else:
            self._newest[topic] = message

    @property
    def unit(self) -> float | None:
        """Metres per depth value, if the settings or the recording state it."""
        return self.source.settings.depth_unit or self.recorded_unit

    @property
    def shift(self) -> tuple[float, float]:
        """The output's stereo shift."""
        if self.source.color:
            return self._shift(self.source.color_info, self.source.settings.color_rectified)
        return self._shift(self.source.depth_info, self.source.settings.depth_rectified)

    def rig(self, pair: Pair, depth: np.ndarray, color: np.ndarray | None) -> tuple[Rig, str]:
        """The rig of a pair with these images, and the output's frame id."""
        source, settings = self.source, self.source.settings
        camera = self._camera(source.depth_info, depth.shape, settings.depth_rectified)
        frame = pair.depth.header.frame_id or self._message(source.depth_info).header.frame_id
        if source.color:
            # While colour is away, depth stays on the grid of the last colour image.
            info = self._message(source.color_info)
            size = info.width, info.height
            grid = self._grids.get(size, (None, ""))
            shape, name = grid if color is None else (color.shape, pair.color.header.frame_id)
            target = self._camera(source.color_info, shape, settings.color_rectified)
            self._grids = {size: (shape, name)}
            target_frame = name or info.header.frame_id
            matrix = self._extrinsics(target_frame, frame)
            shift = self._shift(source.depth_info, settings.depth_rectified)
            matrix[:3, 3] += (*self.shift, 0) - matrix[:3, :2] @ shift
        else:
            target = camera.resized(camera.width * settings.scale, camera.height * settings.scale)
            target_frame, matrix = frame, np.eye(4)
        matrix = matrix.round(9)
        rig = self._rig(
            camera,
            target,
            tuple(matrix[:3, :3].flat),
            tuple(matrix[:3, 3]),
            unit=self.unit,
            radial=bool(settings.radial),
            min_range=settings.min_range or 0.0,
            max_range=settings.max_range or math.inf,
            rectify=settings.rectify,
            output_fraction=settings.output_fraction,
        )
        return rig, target_frame

    def _message(self, topic: str) -> Any:
        if topic not in self._newest:
            raise CalibrationError(f"no calibration has arrived on {topic}")
        return self._newest[topic]

    def _camera(self, topic: str, shape: tuple[int, ...] | None, rectified: bool | None) -> Camera:
        info = self._message(topic)
        try:
            return read_camera(info, shape, bool(rectified))
        except DsrError as error:
            raise CalibrationError(f"{topic} is unusable: {error}") from None

    def _shift(self, topic: str, rectified: bool | None) -> tuple[float, float]:
        return read_stereo_shift(self._message(topic)) if rectified else (0.0, 0.0)

    def _extrinsics(self, target: str, frame: str) -> np.ndarray:
        if self.source.settings.extrinsics:
            return pose_matrix(self.source.settings.extrinsics)
        self.wanted = target, frame
        matrix = self.tree.lookup(*self.wanted)
        if matrix is None:
            raise CalibrationError(
                f"TF has no transform from {frame!r} to {target!r}; "
                "publish one, or set the parameter extrinsics"
            )
        return matrix
