"""What a new user does first. scripts/test runs it in the README's venv, which has no pytest."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import dsr_ros

assert Path(dsr_ros.__file__).is_relative_to(Path.cwd() / "install"), dsr_ros.__file__
assert Path(sys.prefix) == Path.cwd() / "venv", sys.prefix

depth = np.full((24, 32), 2000, np.uint16)
depth[:, :16] = 1000
color = np.full((48, 64, 3), 200, np.uint8)
color[:, :32] = 30
np.save("depth.npy", depth)
Image.fromarray(color).save("color.png")
subprocess.run(["dsr", "upsample", "depth.npy", "color.png", "-o", "dense.npy"], check=True)
np.testing.assert_allclose(np.load("dense.npy")[:, ::63], [[1000, 2000]] * 48, rtol=0.01)
Path("dense.npy").unlink()
print("upsampled a frame with Python", sys.version.split()[0], "and NumPy", np.__version__)
