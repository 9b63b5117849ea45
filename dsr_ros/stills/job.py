"""From each frame's files to its outputs."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dsr_ros import files
from dsr_ros.errors import DsrError
from dsr_ros.geometry import Camera, Rig
from dsr_ros.geometry.rig import default_unit
from dsr_ros.messages.output import ENCODINGS
from dsr_ros.messages.units import as_float, check_metres, range_problem, standard
from dsr_ros.overlap import overlap
from dsr_ros.pictures import side_by_side
from dsr_ros.pipeline.arguments import rig_for
from dsr_ros.result import Result
from dsr_ros.settings.parameters import Settings
from dsr_ros.stills.folders import FrameFiles

_SUFFIXES = {"16UC1": "png", "32FC1": "tif"}


class Targets(NamedTuple):
    """Where one frame's outputs go, or the folders for those of many."""

    output: Path
    sigma: Path | None = None
    mask: Path | None = None
    picture: Path | None = None

    def inside(self, depth: Path, suffix: str | None, encoding: str | None) -> Targets:
        """The files in these folders that are named after `depth`."""
        suffix = suffix or _SUFFIXES.get(encoding or "", depth.suffix[1:])
        return Targets(
            output=self.output / f"{depth.stem}.{suffix}",
            sigma=self.sigma and self.sigma / f"{depth.stem}.tif",
            mask=self.mask and self.mask / f"{depth.stem}.png",
            picture=self.picture and self.picture / f"{depth.stem}.png",
        )

    @property
    def is_cloud(self) -> bool:
        return self.output.suffix.lower() == files.CLOUD_SUFFIX


class _Still(NamedTuple):
    depth: np.ndarray
    color: np.ndarray | None
    rig: Rig
    seconds: float | None
    targets: Targets


class Job:
    """`rig` is the calibration of an unregistered pair, and `intrinsics` that of a registered one.

    `problem` is set if the range limits remove most of a frame.
    """

    def __init__(
        self,
        settings: Settings,
        scale: float | None = None,
        rig: Rig | None = None,
        intrinsics: Sequence[float] | None = None,
    ) -> None:
        self._settings, self._scale, self._rig, self._intrinsics = settings, scale, rig, intrinsics
        self._dtype = ENCODINGS.get(settings.output_encoding)
        self.stream, self.problem = settings.stream(), ""
        self.sizes: set[str] = set()  # of the outputs

    def check(self, targets: Targets) -> None:
        """Refuse what cannot be written, before anything is."""
        if (targets.is_cloud or self._settings.radial) and not (self._rig or self._intrinsics):
            what = "a point cloud" if targets.is_cloud else "radial depth"
            raise DsrError(f"{what} needs the calibration: give --rig or --intrinsics")
        for path, kind in zip(targets[1:], ("float32", "uint8", "colour"), strict=True):
            if path:
                files.check_suffix(path, kind)

    def run(self, work: Mapping[FrameFiles, Targets], progress: Callable[[], object]) -> None:
        """Upsample the frames in order."""

        def write(still: _Still, result: Result) -> None:
            self._write(still, result)
            self.sizes.add(f"{result.camera.width}x{result.camera.height}")
            progress()

        overlap(map(self._read, work.keys(), work.values()), self._compute, write)

    def _read(self, frame: FrameFiles, targets: Targets) -> _Still:
        depth = files.read_depth(frame.depth)
        color = files.read_color(frame.color) if frame.color else None
        with files.reading(frame.depth):
            rig = self._rig_for(depth, color)
            # Without these, the result is in the input's unit, whichever that is.
            limited = rig.min_range > 0 or rig.max_range < math.inf
            if self._rig or self._intrinsics or self._dtype or limited:
                check_metres(depth, rig.unit)
        if problem := range_problem(depth, rig):
            self.problem = f"{frame.depth}: {problem}"
        if depth.dtype == np.uint16 and (self._dtype == np.float32 or targets.is_cloud):
            depth = as_float(depth, rig.unit)  # or the stream would round
        return _Still(depth, color, rig, frame.seconds, targets)

    def _rig_for(self, depth: np.ndarray, color: np.ndarray | None) -> Rig:
        rig = rig_for(depth, color, self._scale, self._rig, self.stream.upsampler.scales)
        if self._intrinsics:
            given = rig.depth if color is None else rig.color
            fx, fy, cx, cy = self._intrinsics
            camera = Camera(given.width, given.height, fx, fy, cx, cy)
            coarse, fine = (camera.resized(c.width, c.height) for c in (rig.depth, rig.color))
            rig = Rig(coarse, fine)
        settings = self._settings
        return replace(
            rig,
            unit=settings.depth_unit,
            radial=bool(settings.radial),
            min_range=settings.min_range or 0.0,
            max_range=settings.max_range or math.inf,
            rectify=settings.rectify,
            output_fraction=settings.output_fraction,
            view="color" if self._scale else settings.view,  # which is the enlarged camera
        )

    def _compute(self, still: _Still) -> Result:
        return self.stream(still.depth, still.color, rig=still.rig, stamp=still.seconds)

    def _write(self, still: _Still, result: Result) -> None:
        targets, unit = still.targets, still.rig.metres_per_unit(still.depth.dtype)
        depth = standard(result.depth, unit, self._dtype) if self._dtype else result.depth
        if targets.is_cloud:
            files.write_cloud(
                targets.output, *result.cloud(still.color, self._settings.points_step)
            )
        else:
            files.write_image(targets.output, depth)
        if targets.sigma:
            wanted = 1 if targets.is_cloud else default_unit(self._dtype) if self._dtype else unit
            files.write_image(targets.sigma, result.sigma * np.float32(unit / wanted))
        if targets.mask:
            files.write_image(targets.mask, result.mask)
        if targets.picture:
            panels = {"input": still.depth, "result": result.depth}
            if still.color is not None:
                panels = {"colour": still.rig.align(still.color, result.depth), **panels}
            files.write_image(targets.picture, side_by_side(panels))
