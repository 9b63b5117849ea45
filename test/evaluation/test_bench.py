import re
from contextlib import closing
from itertools import islice

import numpy as np
import pytest

from dsr_ros import Camera, Rig
from dsr_ros.cli.main import main
from dsr_ros.evaluation import librealsense
from dsr_ros.evaluation.bench.cases import Case
from dsr_ros.geometry import register

CAMERA = Camera(80, 60, 60, 60, 39.5, 29.5)


def test_frames_play_forth_and_back():
    case = Case(Rig(CAMERA, CAMERA), [0, 1, 2], [0, 1, 2])
    assert [depth for depth, _ in islice(case.frames(), 7)] == [0, 1, 2, 1, 0, 1, 2]


def test_librealsenses_chain_filters_over_time_and_aligns_as_we_do():
    turn = np.array([[1, 0, 0.05], [0, 1, 0], [-0.05, 0, 1]])
    rig = Rig(CAMERA, Camera(160, 120, 160, 160, 79.5, 59.5), turn, (0.05, 0, 0))
    truth, rng = np.full(CAMERA.shape, 1500, np.uint16), np.random.default_rng(0)
    truth[20:40, 30:50] = 1000
    color = np.zeros((120, 160, 3), np.uint8)
    with closing(librealsense.Chain(rig, 0.001, ("spatial", "temporal"), align=True)) as chain:
        for _ in range(40):  # more than the library's pools of frames hold
            noisy = (truth * rng.normal(1, 0.004, truth.shape)).astype(np.uint16)
            result = chain.process(chain.deliver(noisy, color))
    assert np.mean((result < 1250) == (register(truth, rig) < 1250)) > 0.98
    assert result[10:25, 30:130].std() < 2  # of 6


def test_a_recording_is_timed_beside_librealsense(kinect_clip, capsys):
    options = "--peers", "librealsense", "--seconds", "0", "--points", "--view", "depth"
    assert main(["bench", "--recording", str(kinect_clip), *options]) == 0
    report = capsys.readouterr().out
    assert "320x240 to 320x240, scale 1" in report
    for figure in ("edges in", "CPU time", "librealsense"):
        assert float(re.search(rf"{figure} +([\d.]+)", report)[1]) > 0


@pytest.mark.parametrize("seconds", ["-1", "nan", "1e9"])
def test_an_impossible_duration_is_refused(seconds, capsys):
    assert main(["bench", f"--seconds={seconds}"]) == 1
    assert "--seconds takes" in capsys.readouterr().err
