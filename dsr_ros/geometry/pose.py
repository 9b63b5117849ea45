"""A position and an orientation, in the order that ROS writes them."""

import math

Pose = tuple[float, ...]  # x, y, z, qx, qy, qz, qw


def is_pose(numbers: Pose) -> bool:
    """Whether these are a finite position and a unit quaternion."""
    finite = len(numbers) == 7 and all(map(math.isfinite, numbers))
    return finite and abs(math.hypot(*numbers[3:]) - 1) < 0.01
