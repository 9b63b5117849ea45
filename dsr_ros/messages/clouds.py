"""Points as the fields of a sensor_msgs/PointCloud2."""

from typing import Any

import numpy as np

_FLOAT32 = 7  # of sensor_msgs/PointField


def cloud_fields(rows: np.ndarray) -> dict[str, Any]:
    """All but the header, for a `packed_cloud`. `fields` holds each PointField's fields."""
    names = ["x", "y", "z", "rgb"][: rows.shape[1]]
    return {
        "height": 1,
        "width": len(rows),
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
