"""A wheel, built from the source distribution and used away from the checkout."""

import os
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import numpy as np
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
PROBE = """
import sys, dsr_ros, dsr_ros.settings.preset
assert dsr_ros.__file__.startswith(sys.argv[1])
assert "realsense" in dsr_ros.settings.preset.presets()
assert not {"rclpy", "torch", "cupy"} & set(sys.modules)
"""


def test_the_wheel_holds_everything_and_works_on_its_own(tmp_path):
    source, target = tmp_path / "source", tmp_path / "target"
    leave_out = shutil.ignore_patterns(
        ".*", "__pycache__", "*.egg-info", "build", "install", "log", "runs"
    )
    shutil.copytree(ROOT, source, symlinks=True, ignore=leave_out)

    def run(*command):
        env = {**os.environ, "PYTHONPATH": str(target)}
        subprocess.run(command, cwd=tmp_path, env=env, check=True)

    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source)
    (wheel,) = tmp_path.glob("*.whl")
    run(
        sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", target, wheel
    )

    def files(root):
        paths = (root / "dsr_ros").rglob("*")
        return {p.relative_to(root) for p in paths if p.is_file() and "__pycache__" not in p.parts}

    assert files(target) == files(source)
    assert (target / "share" / "dsr_ros" / "config" / "cameras" / "zed.yaml").is_file()
    (installed,) = metadata.distributions(path=[str(target)])
    cupy = [Requirement(text) for text in installed.requires if text.startswith("cupy")]
    for each in cupy:  # 14 is the first with the ctk extra, and needs NumPy 2, which JetPack lacks
        jetson = each.marker.evaluate({"extra": "jetson"})
        assert ("13.6" in each.specifier, "14.0" in each.specifier) == (jetson, not jetson)
        assert bool(each.extras) != jetson
    assert len(cupy) == 3
    run(sys.executable, "-c", PROBE, target)
    np.save(tmp_path / "depth.npy", np.full((12, 16), 1500, np.uint16))
    run(target / "bin" / "dsr", "upsample", "depth.npy", "--scale", "2", "-o", "out.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), np.full((24, 32), 1500))
