from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_messages import ARRAY_FIELDS, Message, image, info, tf
from scipy.spatial.transform import Rotation

from dsr_ros import Camera, DsrError
from dsr_ros.messages import (
    Calibration,
    CalibrationError,
    DecodedPair,
    ImageError,
    Output,
    Pair,
    Settings,
    TransformTree,
    find_source,
    read_camera,
)

COLOR = Camera(64, 48, 60, 61, 31, 23, (0.1, -0.05, 0.001, 0.002, 0.01))
DEPTH = COLOR.pinhole.resized(32, 24)
WALL = np.full(DEPTH.shape, 2000, np.uint16)
PICTURE = np.zeros((*COLOR.shape, 3), np.uint8)
TERMS = st.floats(-0.3, 0.3)


@given(st.booleans(), st.lists(TERMS, max_size=8), st.booleans())
def test_camera_round_trip_in_both_spellings(fisheye, terms, ros1):
    camera = replace(COLOR, distortion=terms[:4] if fisheye else terms, fisheye=fisheye)
    fields = vars(info(camera))
    message = Message(**{k.upper() if ros1 and k in ARRAY_FIELDS else k: fields[k] for k in fields})
    assert read_camera(message, camera.shape) == camera


def test_plumb_bob_with_eight_terms_keeps_them_all():
    terms = tuple(np.arange(1, 9) / 100)
    assert read_camera(info(COLOR, d=terms)).distortion == terms


def test_rectified_images_follow_p_and_have_no_lens():
    p = [70, 0, 30, 0, 0, 71, 20, 0, 0, 0, 1, 0]
    assert read_camera(info(COLOR, p=p), rectified=True) == Camera(64, 48, 70, 71, 30, 20)
    assert read_camera(info(COLOR, p=[0] * 12), rectified=True) == COLOR.pinhole


def test_roi_and_binning():
    roi = Message(x_offset=8, y_offset=4, width=40, height=32)
    camera = read_camera(info(COLOR.pinhole, roi=roi, binning_x=2, binning_y=4), (8, 20))
    assert camera == Camera(20, 8, 30, 15.25, 11.25, 4.375)


def test_a_shrunken_image_rescales_only_at_the_same_aspect():
    assert read_camera(info(COLOR.pinhole), (24, 32)) == DEPTH
    with pytest.raises(DsrError, match=r"64x48.*32x18"):
        read_camera(info(COLOR), (18, 32))


@pytest.mark.parametrize(
    ("change", "text"),
    [
        ({"k": [0] * 9, "width": 0, "height": 0}, "not calibrated"),
        ({"distortion_model": "omni"}, "'omni'"),
        ({"d": [np.nan]}, "not finite"),
        ({"width": 1 << 20}, "1048576x48"),
        ({"roi": Message(x_offset=0, y_offset=0, width=1 << 20, height=48)}, "limit"),
    ],
)
def test_unusable_camera_info(change, text):
    with pytest.raises(DsrError, match=text):
        read_camera(info(COLOR, **change))


@given(st.lists(st.integers(0, 99), min_size=1, max_size=6), st.integers(0, 99), st.integers(0, 99))
def test_any_two_frames_of_a_tree(parents, one, other):
    rng, tree, poses = np.random.default_rng(0), TransformTree(), [np.eye(4)]
    for child, parent in enumerate(parents, 1):
        pose, turn = np.eye(4), Rotation.from_rotvec(rng.normal(size=3))
        pose[:3, :3], pose[:3, 3] = turn.as_matrix(), rng.normal(size=3)
        tree.add(tf(f"/{parent % child}", str(child), pose[:3, 3], turn.as_quat()))
        poses.append(poses[parent % child] @ pose)
    one, other = one % len(poses), other % len(poses)
    expected = np.linalg.inv(poses[one]) @ poses[other]
    np.testing.assert_allclose(tree.lookup(str(one), f"/{other}"), expected, atol=1e-9)


def test_a_loop_in_tf_joins_nothing_else():
    tree = TransformTree()
    tree.add(tf("a", "b"))
    tree.add(tf("b", "a"))
    assert tree.lookup("a", "c") is None
    assert tree.lookup("", "") is None


def calibrated(depth=DEPTH, color=COLOR, **values):
    settings = Settings(depth_topic="/d/image", color_topic="/c/image", **values)
    calibration = Calibration(find_source({}, settings))
    calibration.add("/d/camera_info", info(depth))
    calibration.add("/c/camera_info", info(color))
    return calibration


def pair(depth=WALL, color=PICTURE, frame="camera"):
    return Pair(image(depth, 1.001, frame), None if color is None else image(color, 1.0))


def test_extrinsics_are_waited_for_and_never_assumed():
    calibration = calibrated()
    with pytest.raises(CalibrationError, match="'tof' to 'camera'"):
        DecodedPair.decode(pair(frame="tof"), calibration)
    calibration.add("/tf_static", tf("camera", "tof", (0.03, 0, 0)))
    frame = DecodedPair.decode(pair(frame="tof"), calibration)
    assert (frame.rig.translation, frame.frame_id) == ((0.03, 0, 0), "camera")
    assert DecodedPair.decode(pair(frame="tof"), calibration).rig is frame.rig


def test_extrinsics_from_a_parameter():
    calibration = calibrated(extrinsics="0.05 0 0  0 0 1 0")
    rig = DecodedPair.decode(pair(frame="tof"), calibration).rig
    assert (rig.translation, rig.rotation) == ((0.05, 0, 0), (-1, 0, 0, 0, -1, 0, 0, 0, 1))


def test_a_right_stereo_camera_keeps_its_baseline(stream):
    calibration = calibrated(color_rectified=True)
    p = [60, 0, 31, -6, 0, 61, 23, 0, 0, 0, 1, 0]
    calibration.add("/c/camera_info", info(COLOR, p=p))
    frame = DecodedPair.decode(pair(), calibration)
    assert frame.rig.translation == (-0.1, 0, 0)
    np.testing.assert_allclose(Output(frame, stream, Settings()).camera_info()["p"], p)


@pytest.mark.parametrize(
    ("values", "camera"),
    [
        ({}, COLOR.pinhole),
        ({"rectify": False}, COLOR),
        ({"output_fraction": 0.5}, DEPTH),
        ({"scale": 4}, DEPTH.resized(128, 96)),
    ],
)
def test_camera_info_describes_the_output(stream, values, camera):
    color = None if "scale" in values else PICTURE
    frame = DecodedPair.decode(pair(color=color), calibrated(**values))
    assert read_camera(info(COLOR, **Output(frame, stream, Settings()).camera_info())) == camera


def test_lone_depth_stays_on_the_last_colour_grid_under_its_own_stamp():
    calibration = calibrated()
    paired = DecodedPair.decode(pair(color=PICTURE[::2, ::2]), calibration)
    alone = DecodedPair.decode(pair(color=None), calibration)
    assert alone.rig is paired.rig
    assert (paired.stamp.nanosec, alone.stamp.nanosec) == (0, 1_000_000)


@pytest.fixture(scope="module")
def stream():
    return Settings(device="cpu", temporal=False).stream()


@pytest.mark.parametrize(
    ("value", "unit", "expected"),
    [
        (np.uint16(2000), None, 2000),
        (np.uint16(20000), 1e-4, 2000),
        (np.uint16(200), 0.01, 2000),
        (np.uint16(7000), 0.01, 0),  # 70 m does not fit
        (np.float32(2), None, 2),
        (np.float32(2000), 0.001, 2),
    ],
)
def test_the_output_is_in_standard_units(stream, value, unit, expected):
    calibration = calibrated(color=COLOR.pinhole, depth_unit=unit)
    frame = DecodedPair.decode(pair(np.full(DEPTH.shape, value)), calibration)
    dense = Output(frame, stream, Settings()).depth
    assert (dense.dtype, dense.shape) == (value.dtype, COLOR.shape)
    np.testing.assert_allclose(dense, expected, rtol=5e-4)


def test_float_millimetres_get_a_message():
    with pytest.raises(ImageError, match="depth_unit"):
        DecodedPair.decode(pair(WALL.astype(np.float32)), calibrated())
