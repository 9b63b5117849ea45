"""The default model on real cameras. `pytest -s` prints the figures."""

from dataclasses import replace

import pytest

from dsr_ros import Upsampler
from dsr_ros.bags import Bag, Playback
from dsr_ros.calibration import read_rig
from dsr_ros.datasets.scene import known
from dsr_ros.evaluation.surfaces import Flats
from dsr_ros.files import read_color, read_depth
from dsr_ros.geometry import register
from dsr_ros.messages import Settings
from dsr_ros.pipeline.arguments import rig_for


def registered(depth, color):
    return depth, color, rig_for(depth, color, None, None, [1])


def kinect(folder):
    depth, color = (min((folder / kind).iterdir()) for kind in ("depth", "rgb"))
    return registered(known(read_depth(depth), 1 / 5000), read_color(color))


def azure_kinect(real):
    folder = real / "azure_kinect"
    depth = known(read_depth(folder / "depth.png"), 0.001)
    return depth, read_color(folder / "color.jpg"), read_rig(folder / "calibration.json")


def realsense(real):
    frames = Playback(Bag(real / "realsense_d435.bag"), Settings(max_skew=0.11)).frames()
    frame = next(frame for _, frame in frames if frame.color is not None)
    return known(frame.depth, frame.rig.unit), frame.color, replace(frame.rig, unit=None)


def iphone(real):
    depth = known(read_depth(real / "arkit/arkit_depth.png"), 0.001)
    return registered(depth, read_color(real / "arkit/image.jpg"))


@pytest.mark.parametrize("camera", [kinect, azure_kinect, realsense, iphone])
def test_flat_surfaces_come_out_no_rougher_and_unshifted(request, kinect_clip, camera):
    folder = kinect_clip if camera is kinect else request.getfixturevalue("shared_data") / "real"
    depth, color, rig = camera(folder)
    plain = register(depth, rig)
    flats = Flats(plain)
    before, after = flats.score(plain), flats.score(Upsampler(device="cpu")(depth, color, rig=rig))
    print(f"\n{camera.__name__}: plain registration {before}, sensor model {after}")
    assert after["roughness"] <= before["roughness"]
    assert -max(0.2, before["roughness"] / 8) < after["shift"] < 0.2  # mm; in doubt it is nearer
