"""`DSR_CHECK_BOUNDS=1`, which is read at import, and so needs a process of its own."""

import os
import subprocess
import sys

from dsr_ros.compute.backend import kernel
from dsr_ros.compute.cpu import CpuBackend
from dsr_ros.compute.lanes import gather, load, splat, store
from dsr_ros.compute.memory import MARGIN_ROWS


@kernel
def stray(y, x, plane, loaded, gathered, stored):
    value = load(plane, y + loaded, x) + gather(plane, splat(y + gathered), splat(0))
    store(plane, y + stored, x, value)


def test_a_kernel_that_leaves_its_plane_is_named():
    environment = os.environ | {"DSR_CHECK_BOUNDS": "1"}
    printed = subprocess.check_output([sys.executable, __file__], env=environment, text=True)
    assert printed.splitlines() == ["fine", *["the kernel stray went out of bounds"] * 5]


if __name__ == "__main__":
    backend = CpuBackend(2)
    plane = backend.plane((160, 20))
    allowed = -MARGIN_ROWS, MARGIN_ROWS, 0
    for rows in allowed, (-50, 0, 0), (50, 0, 0), (0, 10**6, 0), (0, 0, 1), (0, 0, -1):
        try:
            backend.bind(stray, plane.shape, plane, *rows)()
            print("fine")
        except IndexError as error:
            print(error)
