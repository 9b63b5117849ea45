"""Real recordings through the launch file, with nothing left to compile after `dsr doctor`.

This file comes first by its name, so in a new installation the doctor alone has filled the cache.
"""

import os
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from drivers import AZURE, PERIOD, START
from harness import Consumer, launch, metres, until
from live_drivers import LiveDriver
from scipy.spatial.transform import Rotation

from dsr_ros import Upsampler
from dsr_ros.calibration import read_rig
from dsr_ros.files import read_color, read_depth
from dsr_ros.messages import decode_color, decode_depth

WATCHED = {"PYTHONPATH": f"{Path(__file__).parent / 'watch'}:{os.environ['PYTHONPATH']}"}


@pytest.fixture(scope="module")
def real(shared_data):
    subprocess.run(["dsr", "doctor"], check=True)
    return shared_data / "real"


def check_path(launched):
    assert launched.said("computing on cpu")
    assert "Numba compiles" not in launched.log


def test_the_watch_sees_a_compilation():
    program = "import numba; numba.njit(lambda: 1)()"
    output = subprocess.check_output(["python3", "-c", program], env=os.environ | WATCHED)
    assert b"Numba compiles" in output


def test_a_realsense_viewer_recording(node, real):
    consumer = Consumer(node)
    with launch(f"bag:={real / 'realsense_d435.bag'}", env=WATCHED) as launched:
        image, _ = until(node, lambda: consumer.frames)[0]
        until(node, lambda: launched.process.poll() is not None)
        assert launched.wait() == 0
        check_path(launched)
    depth = metres(image)
    assert np.isfinite(depth).mean() > 0.5 and 0.2 < np.nanmedian(depth) < 5


def test_an_azure_kinect_capture_comes_out_as_from_the_library(node, real):
    folder = real / "azure_kinect"
    rig = replace(read_rig(folder / "calibration.json"), rectify=True)
    depth, color = read_depth(folder / "depth.png"), read_color(folder / "color.jpg")
    driver = AZURE.changed(
        *(
            {"size": c.shape[::-1], "k": (c.fx, c.fy, c.cx, c.cy), "d": c.terms}
            for c in (rig.depth, rig.color)
        ),
        position=rig.translation,
        turn=Rotation.from_matrix(np.reshape(rig.rotation, (3, 3))).as_rotvec(),
    )

    def frame(number):
        time, rows = START + number * PERIOD, [(driver.tf, driver.transforms())]
        for imager, pixels in (driver.color, color[..., [2, 1, 0, 0]]), (driver.depth, depth):
            rows += [(imager.topic, imager.message(pixels, time))]
            rows += [(imager.info_topic, imager.info(time))]
        return rows

    send, consumer = LiveDriver(node, frame), Consumer(node)
    with launch("max_age:=30", "color_wait:=5", "temporal:=false", env=WATCHED) as launched:
        output, _, aligned = consumer.next_frame(send, period=0.5)
        check_path(launched)
    expected = Upsampler(device="cpu")(depth, color, rig=rig)
    assert np.mean(np.abs(decode_depth(output) - expected.astype(int)) > 1) < 0.002
    assert np.mean(np.abs(decode_color(aligned) - rig.align(color).astype(int)) > 1) < 0.002
