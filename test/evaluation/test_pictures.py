import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsr_ros.geometry import Camera
from dsr_ros.pictures import normal_map, normals

CAMERA = Camera(32, 24, 40, 40, 15.5, 11.5)


@given(st.floats(-1, 1), st.floats(-1, 1), st.sampled_from([0.5, 3, 2000]))
def test_a_plane_has_its_normal_in_any_unit(across, down, distance):
    x, y = CAMERA.rays()
    found = normals(distance / (across * x + down * y + 1), CAMERA.fx)[2:-2, 2:-2]
    expected = np.array([across, down, 1]) / np.linalg.norm([across, down, 1])
    assert np.abs(found - expected).max() < 1e-4


def test_a_normal_map_is_black_in_holes():
    depth = np.full(CAMERA.shape, 1000, np.uint16)
    depth[10:14, 10:14] = 0
    picture = normal_map(depth)
    assert not picture[10:14, 10:14].any()
    assert picture[4, 4] == pytest.approx([127, 127, 255], abs=1)
