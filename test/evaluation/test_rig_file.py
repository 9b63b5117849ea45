import copy
import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from dsr_ros import Camera, DsrError
from dsr_ros.calibration import read_rig

CAMERA = {"width": 64, "height": 48, "k": [50, 0, 31.5, 0, 51, 23.5, 0, 0, 1], "d": [1e-05, 0]}
POSE = {"rotation": [0, -1, 0, 1, 0, 0, 0, 0, 1], "translation": [0.03, 0, 0]}
RIG = {"depth": dict(CAMERA), "color": dict(CAMERA), "depth_to_color": POSE}
PLACES = [(section, key) for section in RIG for key in RIG[section]]
PLACES += [("depth", key) for key in ("roi", "binning_x", "distortion_model")]
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=9) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=10,
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("rig") / "rig.json"


def changed(section, key, value):
    document = copy.deepcopy(RIG)
    document[section][key] = value
    return json.dumps(document)


def test_the_azure_kinect_capture(shared_data):
    rig = read_rig(shared_data / "real/azure_kinect/calibration.json")
    assert (rig.depth.shape, rig.color.shape) == ((576, 640), (720, 1280))
    assert len(rig.depth.distortion) == 8
    assert rig.translation[0] == pytest.approx(-0.03208, abs=1e-5)


@given(
    st.floats(4, 1e4) | st.integers(4, 9999),
    st.sampled_from([json.dumps, yaml.safe_dump, lambda rig: json.dumps(rig, indent="\t")]),
    st.sampled_from(["k", "K"]),
    st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_every_spelling_gives_the_same_rig(path, focal, dump, key, encoding):
    depth = {"width": 64.0, "height": 48, key: [[focal, 0, 3], [0, focal, 2], [0, 0, 1]]}
    path.write_text(dump({**RIG, "depth": depth}), encoding)
    rig = read_rig(path)
    assert rig.depth == Camera(64, 48, focal, focal, 3, 2)
    assert rig.color == Camera(64, 48, 50, 51, 31.5, 23.5, (1e-05,))
    assert (list(rig.rotation), list(rig.translation)) == (POSE["rotation"], POSE["translation"])


@given(st.sampled_from(PLACES), anything)
def test_any_value_is_read_or_refused_by_name(path, place, value):
    path.write_text(changed(*place, value))
    try:
        assert read_rig(path).depth.fx > 0
    except DsrError as error:
        assert path.name in str(error)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (changed("depth", "distortion", [0.1]), "depth has 'distortion'"),
        (changed("color", "k", [0] * 9), "color: .*not calibrated"),
        (changed("color", "k", [50, 0, 0, 0, 50, 0, 31, 23, 1]), "row by row"),
        (changed("color", "width", 6.4), "whole number"),
        (changed("depth_to_color", "translation", [32, 0, 0]), "give metres"),
        (changed("depth_to_color", "rotation", [1] * 9), "not a rotation"),
        (json.dumps({"depth": CAMERA, "color": CAMERA}), "lacks depth_to_color"),
        ('{"depth": 1, "depth": 2}', "2 times"),
        ("{", "line 1"),
        ("", "must hold"),
    ],
)
def test_mistakes_are_explained(path, text, cause):
    path.write_text(text)
    with pytest.raises(DsrError, match=cause):
        read_rig(path)
