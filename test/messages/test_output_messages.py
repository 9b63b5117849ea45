import struct
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from plain_messages import Message, image, info

from dsr_ros import Camera, Rig
from dsr_ros.geometry.cloud import packed_cloud, point_cloud
from dsr_ros.messages import (
    Calibration,
    DecodedPair,
    Output,
    Pair,
    Settings,
    decode_depth,
    find_source,
)
from dsr_ros.messages.clouds import cloud_fields
from dsr_ros.messages.units import range_problem, standard

COLOR = Camera(64, 48, 60, 60, 31.5, 23.5)
DEPTH = COLOR.resized(32, 24)
PICTURE = np.full((*COLOR.shape, 3), (200, 90, 30), np.uint8)
SLOPE = np.tile(400 + np.arange(32, dtype=np.uint16), (24, 1))  # a millimetre a pixel


@pytest.fixture(scope="module")
def output():
    stream = Settings(device="cpu", temporal=False).stream()

    def output(depth, color=PICTURE, **values):
        settings = Settings(depth_topic="/d/image", color_topic="/c/image", **values)
        calibration = Calibration(find_source({}, settings))
        calibration.add("/d/camera_info", info(DEPTH))
        calibration.add("/c/camera_info", info(COLOR))
        pair = Pair(image(depth), None if color is None else image(color))
        return Output(DecodedPair.decode(pair, calibration), stream, settings)

    return output


def points_of(fields):
    return fields["data"].view("<f4").reshape(fields["width"], -1)[:, :3]


@given(arrays("f4", (2, 3), elements=st.floats(0, 99, width=32)), arrays("u1", (2, 3, 3)))
def test_a_cloud_has_the_layout_that_pcl_reads(depth, color):
    rig = Rig(camera := Camera(3, 2, 3, 3, 1, 0.5), camera)
    points, colors = point_cloud(depth, rig, color)
    fields = cloud_fields(packed_cloud(depth, rig, color))
    offsets = {each["name"]: each["offset"] for each in fields["fields"]}
    assert offsets == {"x": 0, "y": 4, "z": 8, "rgb": 12}
    assert fields["row_step"] == fields["width"] * fields["point_step"] == len(fields["data"])
    rows = list(struct.iter_unpack("<3f4B", fields["data"].tobytes()))
    assert rows == [(*xyz, *rgb[::-1], 255) for xyz, rgb in zip(points, colors, strict=True)]


def test_a_cloud_may_be_empty_or_colourless(output):
    empty = output(0 * SLOPE).points()
    assert (empty["width"], empty["row_step"], len(empty["data"])) == (0, 0, 0)
    alone = output(SLOPE, color=None)
    assert [each["name"] for each in alone.points()["fields"]] == ["x", "y", "z"]
    assert alone.fields("color") is None


@pytest.mark.parametrize("encoding", ["16UC1", "32FC1"])
@pytest.mark.parametrize(
    ("value", "unit"),
    [
        (np.uint16(2000), None),
        (np.uint16(8000), 0.00025),
        (np.float32(2), None),
        (np.float32(2000), 0.001),
    ],
)
def test_every_message_is_in_standard_units_whatever_the_input(output, value, unit, encoding):
    depth = np.full(DEPTH.shape, value)
    depth[:8, :8] = 0
    frame = output(depth, depth_unit=unit, output_encoding=encoding, points_step=2)
    assert frame.image()["encoding"] == encoding
    dense, valid = (
        decode_depth(Message(**frame.image())),
        frame.mask()["data"].reshape(COLOR.shape) > 0,
    )
    np.testing.assert_allclose(dense[valid], 2000 if encoding == "16UC1" else 2, rtol=1e-3)
    np.testing.assert_array_equal(dense[~valid], 0 if encoding == "16UC1" else np.nan)
    assert not valid[:14, :14].any() and valid[18:].all()
    np.testing.assert_allclose(points_of(frame.points())[:, 2], 2, rtol=1e-3)


def test_float_output_of_16_bit_input_has_no_terraces_and_no_saturated_readings(output):
    depth = SLOPE.copy()
    depth[16:] = 65535
    dense = output(depth, output_encoding="32FC1").depth
    assert (np.diff(dense[10, 8:-8]) > 0.0002).all()
    assert np.isnan(dense[34:]).all()


@given(arrays("f4", (3, 4), elements=st.floats(width=32)))
def test_what_16_bits_cannot_hold_is_invalid(metres):
    millimetres = standard(metres, 1.0, np.dtype("u2"))
    kept = millimetres > 0
    np.testing.assert_allclose(millimetres[kept] / 1000, metres[kept], atol=0.00051)
    assert kept[(metres > 0.001) & (metres < 65.5)].all() and (millimetres < 65535).all()


def test_tenths_of_millimetres_are_mostly_out_of_range():
    rig = Rig(DEPTH, COLOR, max_range=10)
    tenths = np.where(SLOPE > 403, 20000, 9000).astype(np.uint16)
    assert "around 20.00 m" in range_problem(tenths, rig)
    assert not range_problem(tenths, replace(rig, unit=1e-4))
    assert not range_problem(0 * tenths, rig)
