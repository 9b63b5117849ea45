import numpy as np
import pytest
from bagmaker import MS, OUTPUT, dsr, pixels, read
from hypothesis import given, settings
from hypothesis import strategies as st
from viewermaker import ROS1, SHIFT, SQLITE, TURN, UNIT, Recording

from dsr_ros import Camera, DsrError
from dsr_ros.bags import Bag, Playback
from dsr_ros.messages import Settings


def frames(path, **given):
    with Bag(path) as bag:
        return list(Playback(bag, Settings(**given)).frames())


@pytest.mark.parametrize("form", ROS1 + SQLITE)
def test_calibration_and_unit_of_every_generation(tmp_path, form):
    found = frames(Recording(form, units=(UNIT, UNIT, 0.001, 0.0001)).save(tmp_path))
    assert [frame.depth[0, 0] * frame.rig.unit for _, frame in found] == pytest.approx([1] * 4)
    for _, frame in found:
        assert frame.color[0, 0].tolist() == [200, 100, 0]
        assert frame.rig.depth == Camera(32, 24, 32, 32, 15.5, 11.5)
        np.testing.assert_allclose(frame.rig.translation, SHIFT, atol=1e-6)
        np.testing.assert_allclose(frame.rig.rotation, TURN.as_matrix().ravel(), atol=1e-5)


@pytest.mark.parametrize("form", ["option", "unit in each image", "text with zstd"])
def test_a_metre_comes_out_as_a_metre(tmp_path, form):
    assert dsr("bag", Recording(form).save(tmp_path), tmp_path / "out") == 0
    middles = [pixels(image)[24, 32] for image in read(tmp_path / "out", OUTPUT)]
    assert middles == pytest.approx([1000] * 4, abs=6)


def test_the_users_unit_wins(tmp_path):
    assert frames(Recording("text").save(tmp_path), depth_unit=0.001)[0][1].rig.unit == 0.001


def test_images_pair_by_the_cameras_clock_and_not_by_their_arrival(tmp_path):
    found = frames(Recording("text", delay=25 * MS).save(tmp_path))
    assert [pair.color.record.time - pair.depth.record.time for pair, _ in found] == [
        25 * MS + 1
    ] * 4


@settings(max_examples=25)
@given(data=st.data(), junk=st.text("=;,-.0123456789enaif", max_size=6))
def test_damaged_text_gives_frames_or_a_plain_error(tmp_path_factory, data, junk):
    recording = Recording("text")
    texts = [row[2] for row in recording.rows if isinstance(row[2].data, str)]
    message = texts[data.draw(st.integers(0, 7))]
    at = data.draw(st.integers(0, len(message.data)))
    message.data = message.data[:at] + junk + message.data[at + 3 :]
    try:
        assert len(frames(recording.save(tmp_path_factory.mktemp("text")))) <= 4
    except DsrError as error:
        assert "\n" not in str(error)
