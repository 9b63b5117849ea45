"""A model folder of release 0.1 (format 1, arithmetic 1) gives what that release made of it."""

from pathlib import Path

import numpy as np
import pytest

from dsr_ros import Upsampler

RELEASED = Path(__file__).parents[1] / "released"


@pytest.mark.parametrize("scale", [1, 2])
def test_a_released_model_gives_its_released_outputs(scale):
    up, frames = Upsampler(RELEASED / "model", "cpu"), np.load(RELEASED / "frames.npz")
    depth, color = frames[f"depth{scale}"], frames[f"color{scale}"]
    np.testing.assert_allclose(up(depth, color), frames[f"guided{scale}"], rtol=1e-4)
    np.testing.assert_allclose(up(depth, scale=scale), frames[f"unguided{scale}"], rtol=1e-4)
