"""The stages in order, and their steps made into one program for a camera."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dsr_ros.compute.memory import Step
from dsr_ros.geometry import Rig
from dsr_ros.models.runtime import Runtime
from dsr_ros.pipeline.clean import clean
from dsr_ros.pipeline.enlarge import enlarge
from dsr_ros.pipeline.fill import fill
from dsr_ros.pipeline.frame import Frame, Options, Workspace
from dsr_ros.pipeline.fuse import fuse
from dsr_ros.pipeline.guard import guard
from dsr_ros.pipeline.output import output
from dsr_ros.pipeline.refine import refine
from dsr_ros.pipeline.register import register
from dsr_ros.pipeline.snap import snap

Stage = Callable[[Frame], list[Step]]

STAGES: tuple[Stage, ...] = (register, clean, fuse, fill, enlarge, refine, snap, guard, output)

_KEPT_PROGRAMS = 4


class Program:
    """Every stage's steps for one set of options."""

    def __init__(self, workspace: Workspace, options: Options) -> None:
        self.frame = Frame(workspace, options)
        self.stages: dict[str, list[Step]] = {}
        for stage in STAGES:
            self.frame.scratch = scratch = workspace.scratch(stage.__name__)
            steps = stage(self.frame)
            self.stages[stage.__name__] = [*scratch.steps, *steps] if steps else []
        self.run = workspace.runtime.capture([s for steps in self.stages.values() for s in steps])


class Pipeline:
    """One camera's workspace, and a program for each set of options that it has used lately."""

    def __init__(self, runtime: Runtime, rig: Rig, dtype: np.dtype) -> None:
        self.workspace, self.dtype = Workspace(runtime, rig, dtype), dtype
        self._programs: dict[Options, Program] = {}

    def adopt(self, rig: Rig, dtype: np.dtype) -> bool:
        """Get ready for a frame of this rig and type; False if that takes another pipeline."""
        return dtype == self.dtype and self.workspace.adopt(rig)

    def program(self, options: Options) -> Program:
        if options not in self._programs:
            if len(self._programs) == _KEPT_PROGRAMS:
                del self._programs[next(iter(self._programs))]
            self._programs[options] = Program(self.workspace, options)
        return self._programs[options]

    def run(self, depth: Any, color: Any, options: Options, out: Any) -> Any:
        program = self.program(options)
        self.workspace.transfer.put(depth, color)
        program.run()
        return self.workspace.transfer.take(out)
