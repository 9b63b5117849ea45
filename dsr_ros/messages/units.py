"""Depth in the units of REP 118, and signs that a camera's depth is in another."""

import numpy as np

from dsr_ros.geometry import Rig
from dsr_ros.geometry.rig import default_unit
from dsr_ros.geometry.sensor import SATURATED
from dsr_ros.messages.errors import ImageError

_IMPLAUSIBLE = 100  # metres
_UNUSUAL = 10  # metres; few cameras with 16-bit depth see so far


def as_float(depth: np.ndarray, stated: float | None) -> np.ndarray:
    """16-bit depth as floats that mean the same under the same stated unit."""
    floats = np.multiply(depth, 1 if stated else default_unit(depth.dtype), dtype=np.float32)
    floats[depth == SATURATED] = np.nan
    return floats


def standard(depth: np.ndarray, unit: float, dtype: np.dtype) -> np.ndarray:
    """uint16 millimetres or float32 metres. What does not fit into 16 bits is invalid."""
    factor = unit / default_unit(dtype)
    if factor == 1 and depth.dtype == dtype:
        return depth
    with np.errstate(over="ignore", invalid="ignore"):
        converted = np.multiply(depth, factor, dtype=np.float32)
    if dtype != np.uint16:
        return converted
    np.rint(converted, out=converted)
    return np.where((converted > 0) & (converted < SATURATED), converted, 0).astype(np.uint16)


def check_metres(depth: np.ndarray, stated: float | None) -> None:
    """Refuse float depth of no stated unit that can hardly be metres."""
    if depth.dtype.kind == "f" and stated is None:
        readings = _readings(depth)
        if np.count_nonzero(readings > _IMPLAUSIBLE) > readings.size / 2:
            raise ImageError(
                f"most of the float depth is over {_IMPLAUSIBLE}, so its unit is hardly metres; "
                "give depth_unit:=0.001 for millimetres, or depth_unit:=1 if it is metres"
            )


def range_problem(depth: np.ndarray, rig: Rig) -> str:
    """What to tell the user if most readings are out of range; otherwise empty."""
    metres = _readings(depth) * rig.metres_per_unit(depth.dtype)
    unchecked = depth.dtype == np.uint16 and rig.unit is None and rig.max_range == np.inf
    if unchecked and np.count_nonzero(metres > _UNUSUAL) > metres.size / 2:
        return (
            f"most readings are out of range for a usual camera: they lie around "
            f"{np.median(metres):.2f} m; give depth_unit:=0.0001 if they are tenths of a "
            "millimetre, or depth_unit:=0.001 if they are right"
        )
    if np.count_nonzero((metres < rig.min_range) | (metres > rig.max_range)) <= metres.size / 2:
        return ""
    return (
        f"most readings are out of range: they lie around {np.median(metres):.2f} m, and only "
        f"{rig.min_range:g} to {rig.max_range:g} m is kept; check depth_unit, min_range and "
        "max_range"
    )


def _readings(depth: np.ndarray) -> np.ndarray:
    """An even sample of the valid values."""
    step = 1 + len(depth) // 32
    sample = depth[::step, ::step]
    return sample[(sample > 0) & (sample < (SATURATED if depth.dtype == np.uint16 else np.inf))]
