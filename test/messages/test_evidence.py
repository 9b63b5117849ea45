"""What Calibration concludes from a camera's messages, and how it follows them in time."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_messages import Message, header, image, info, tf
from scipy.spatial.transform import Rotation

from dsr_ros import Camera, DsrError, Rig
from dsr_ros.messages import Calibration, CalibrationError, Pair, Settings, find_source, read_camera
from dsr_ros.messages.jitter import steadied

LENS = Camera(64, 48, 60, 61, 31, 23, (0.1, -0.05, 0.001, 0.002, 0.01))
WALL, PICTURE = np.full((24, 32), 2000, np.uint16), np.zeros((48, 64, 3), np.uint8)


class Feed:
    """A calibration of two topics, both of which have LENS."""

    def __init__(self, depth="/d/image", color="/c/image", frames=("camera", "camera"), **values):
        source = find_source({}, Settings(depth_topic=depth, color_topic=color, **values))
        self.calibration, self.frames = Calibration(source), frames
        self.infos(0)

    def infos(self, seconds, camera=LENS, **fields):
        source = self.calibration.source
        for topic, frame in zip((source.depth_info, source.color_info), self.frames, strict=True):
            message = info(camera, **fields)
            message.header = header(seconds, frame)
            self.calibration.add(topic, message)

    def pair(self, seconds=1.0):
        images = image(WALL, seconds, self.frames[0]), image(PICTURE, seconds, self.frames[1])
        return Pair(*images, arrival=seconds)

    def rig(self, seconds=1.0):
        return self.calibration.of(self.pair(seconds), WALL, PICTURE).rig


@pytest.mark.parametrize(
    ("depth", "color", "values", "raw"),
    [
        ("/d/image", "/c/image", {}, (True, True)),
        ("/d/image_rect_raw", "/c/image_raw", {}, (True, True)),
        ("/rect/robot/d/image", "/rect/robot/c/image", {}, (True, True)),
        ("/d/depth_registered", "/c/image_rect_color", {}, (False, False)),
        ("/d/image_rect/compressedDepth", "/c/image", {}, (False, False)),
        ("/d/image_raw", "/c/image_raw", {"color_rectified": True}, (False, False)),
        ("/d/image_rect", "/c/image_raw", {"depth_rectified": True}, (False, True)),
    ],
)
def test_aligned_images_share_a_lens_unless_told_otherwise(depth, color, values, raw):
    rig = Feed(depth, color, **values).rig()
    assert (bool(rig.depth.distortion), bool(rig.color.distortion)) == raw


def test_aligned_images_whose_names_disagree_are_refused_only_if_it_matters():
    feed = Feed("/d/image_rect", "/c/image_raw")
    with pytest.raises(CalibrationError, match="set depth_rectified"):
        feed.rig()
    feed.infos(0, LENS.pinhole)
    assert feed.rig().color == LENS.pinhole


def test_rectified_stereo_depth_is_turned_back_to_its_raw_image():
    feed = Feed("/d/image_rect", "/c/image_raw", depth_rectified=True)
    turn = Rotation.from_rotvec([0.01, 0.02, 0]).as_matrix()
    feed.infos(0, r=turn.ravel())
    np.testing.assert_allclose(feed.rig().rotation, turn.T.ravel(), atol=1e-8)


@pytest.mark.parametrize("k", [np.eye(3).ravel(), [0] * 9, [60, 0, 0.5, 0, 61, 0.5, 0, 0, 1]])
def test_a_matrix_that_is_no_camera_gives_way_to_the_other(k):
    broken = np.column_stack([np.reshape(k, (3, 3)), np.zeros(3)]).ravel()
    assert read_camera(info(LENS, k=k)) == LENS.pinhole
    assert read_camera(info(LENS, p=broken), rectified=True) == LENS.pinhole
    with pytest.raises(DsrError, match="not calibrated"):
        read_camera(info(LENS, k=k, p=broken))


def test_the_intrinsics_of_a_larger_image_are_refused():
    with pytest.raises(DsrError, match="16x12"):
        read_camera(info(LENS, width=16, height=12))


def test_a_region_that_is_a_pixel_short_goes_by_the_image():
    message = info(LENS, roi=Message(x_offset=0, y_offset=0, width=63, height=47))
    assert read_camera(message, (48, 64)) == LENS
    assert read_camera(message, (47, 63)) == replace(LENS, width=63, height=47)


def test_a_webcam_beside_an_ifm_keeps_its_own_lens():
    feed = Feed("/tof/distance", "/webcam/image_raw", ("tof_optical_link", "webcam_optical_link"))
    feed.calibration.add("/tf_static", tf(*feed.frames[::-1], (0.03, 0, 0)))
    rig = feed.rig()
    assert (rig.radial, rig.depth.inverse, rig.color.inverse) == (True, True, False)


def test_range_limits_change_while_running_and_the_users_come_first():
    feed = Feed(camera="kinect2")

    def limits(**values):
        feed.calibration.settings = feed.calibration.source.settings.updated(values)
        return feed.rig().min_range, feed.rig().max_range

    assert limits() == (0.4, 8)
    assert limits(max_range=3) == (0.4, 3)
    assert limits(min_range=9) == (9, np.inf)


def test_a_frame_waits_for_its_own_camera_info_and_no_longer_than_told():
    feed = Feed()
    release = feed.calibration.infos.release
    feed.infos(1)
    assert len(release([feed.pair(1)])) == 1
    assert release([feed.pair(2)]) == []
    feed.infos(2, replace(LENS, fx=70))
    assert len(release()) == 1
    feed.infos(2.5, replace(LENS, fx=80))
    assert [feed.rig(seconds).color.fx for seconds in (1, 2, 2.2, 3)] == [60, 70, 70, 80]

    assert release([feed.pair(3)], arrived_before=3) == []
    assert len(release(arrived_before=3.1)) == 1
    assert len(release([feed.pair(4)])) == 1  # they have stopped coming with each frame


def test_a_camera_info_without_a_stamp_delays_nothing():
    feed = Feed()
    assert len(feed.calibration.infos.release([feed.pair(1)])) == 1


@given(st.lists(st.sampled_from(["pair", "info", "nothing"]), max_size=20))
def test_every_pair_is_released_once_and_in_order(events):
    feed, sent, released = Feed(), [], []
    for time, event in enumerate(events, 1):
        if event == "info":
            feed.infos(sent[-1].arrival if sent else time)
        new = [feed.pair(time)] * (event == "pair")
        sent += new
        released += feed.calibration.infos.release(new)
        assert len(sent) - len(released) <= 3
    released += feed.calibration.infos.release(arrived_before=np.inf)
    assert [pair.arrival for pair in released] == [pair.arrival for pair in sent]


def test_jitter_gives_the_identical_rig_and_drift_does_not():
    feed, rng = Feed(frames=("tof", "camera")), np.random.default_rng(0)

    def rig(x, noise):
        turn = Rotation.from_rotvec(rng.normal(0, noise, 3)).as_quat()
        feed.calibration.add("/tf", tf("camera", "tof", rng.normal((x, 0, 0), noise), turn))
        feed.infos(0, replace(LENS, fx=rng.normal(60, noise), cy=rng.normal(23, noise)))
        return feed.rig()

    first = rig(0.03, 0)
    assert all(rig(0.03, noise) is first for noise in (1e-9, 1e-7, 1e-5))
    *_, last = (rig(x, 0) for x in np.arange(0.03, 0.04, 1e-4))
    assert last.translation[0] == pytest.approx(0.04, abs=0.001)
    assert last.color is first.color


@given(st.integers(0, 2**32), st.floats(-7, -2))
def test_what_passes_for_jitter_moves_no_pixel(seed, exponent):
    rng = np.random.default_rng(seed)
    camera = LENS.resized(640, 480)
    last = Rig(camera.pinhole, camera, translation=(0.03, 0, 0))
    noise = rng.normal(0, 10**exponent, 13) * (rng.random(13) < 0.3)
    color = replace(
        camera,
        fx=camera.fx + 100 * noise[0],
        cx=camera.cx + 100 * noise[1],
        distortion=camera.distortion + noise[2:7],
    )
    turn = Rotation.from_rotvec(noise[7:10]).as_matrix()
    rig = Rig(camera.pinhole, color, turn, last.translation + noise[10:])

    def pixels(rig):
        x, y = rig.depth.resized(8, 8).rays()
        points = np.stack([x, y, np.ones_like(x), np.full_like(x, 1 / 0.3)])
        x, y, z = np.tensordot(rig.depth_to_color, points, 1)
        return np.array(rig.color.project(x / z, y / z))

    assert np.abs(pixels(steadied(rig, last)) - pixels(rig)).max() < 0.35
