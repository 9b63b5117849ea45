"""Points as the fields of a sensor_msgs/PointCloud2."""

from typing import Any

import numpy as np

_FLOAT32 = 7  # of sensor_msgs/PointField


def cloud_fields(points: np.ndarray, colors: np.ndarray | None = None) -> dict[str, Any]:
    """All but the header, for Nx3 metres and Nx3 RGB. `fields` holds each PointField's fields.

    Colour is packed as PCL and RViz expect it: blue, green, red and alpha in one float.
    """
    names = ["x", "y", "z"] if colors is None else ["x", "y", "z", "rgb"]
    rows = np.empty((len(points), len(names)), "<f4")
    for axis in range(3):  # column by column, since NumPy is slow over a last axis of three
        rows[:, axis] = points[:, axis]
    if colors is not None:
        red, green, blue = (colors[:, channel].astype("<u4") for channel in range(3))
        rows.view("<u4")[:, 3] = np.uint32(0xFF000000) | red << 16 | green << 8 | blue
    return {
        "height": 1,
        "width": len(points),
        "fields": [
            {"name": name, "offset": rows.itemsize * index, "datatype": _FLOAT32, "count": 1}
            for index, name in enumerate(names)
        ],
        "is_bigendian": False,
        "point_step": rows.itemsize * len(names),
        "row_step": rows.nbytes,
        "data": rows.ravel().view(np.uint8),
        "is_dense": True,
    }
