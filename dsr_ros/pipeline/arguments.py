"""Check what a caller hands to `Upsampler`, and work out the rig that it implies."""

from collections.abc import Collection
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

from dsr_ros.compute.backend import Backend
from dsr_ros.compute.memory import Shape
from dsr_ros.errors import DsrError
from dsr_ros.geometry import Camera, Rig
from dsr_ros.geometry.alignment import check_color
from dsr_ros.geometry.rig import GuessedRig
from dsr_ros.limits import MAX_SIDE, check_size

_DLPACK_CUDA = 2, 13  # device memory and managed memory


def as_array(backend: Backend, image: Any) -> Any:
    """NumPy's view of an image, or the backend's if it lives on a GPU."""
    if isinstance(image, np.ma.MaskedArray):
        return image.filled(0)
    if isinstance(image, np.ndarray) or not hasattr(image, "__dlpack_device__"):
        return None if image is None else np.asarray(image)
    if image.__dlpack_device__()[0] not in _DLPACK_CUDA:
        return np.from_dlpack(image)
    if backend.xp is np:
        raise DsrError("the image is on a GPU, but this Upsampler runs on the CPU")
    return backend.xp.from_dlpack(image)


def _size(shape: tuple[int, ...]) -> str:
    return f"{shape[1]}x{shape[0]}"


def rig_for(depth: Any, color: Any, scale: Any, rig: Rig | None, scales: Collection[int]) -> Rig:
    """The rig of a call, once its images are found to be of the right kinds and sizes."""
    if depth is None or depth.ndim != 2:
        raise DsrError(f"depth must be HxW, not of shape {np.shape(depth)}")
    if depth.dtype.kind != "f" and depth.dtype.type != np.uint16:
        raise DsrError(f"depth must be uint16 or float, not {depth.dtype}")
    check_size("the depth image", *depth.shape[::-1])
    if color is not None:
        check_color(color)
        if isinstance(color, np.ndarray) != isinstance(depth, np.ndarray):
            raise DsrError("depth and colour must both be on the host, or both on the GPU")
        check_size("the colour image", *color.shape[1::-1])
    if scale is not None:
        if rig is not None:
            raise DsrError("give scale= or rig=, not both: a rig settles the output's size")
        if not (isinstance(scale, Real) and 1 <= float(scale) <= MAX_SIDE):
            raise DsrError(f"scale must be a number from 1 up, not {scale!r}")
        shape = round(depth.shape[0] * float(scale)), round(depth.shape[1] * float(scale))
        check_size("the output", *shape[::-1])
        rig = _registered(depth.shape, shape)
    elif rig is None:
        if color is None:
            raise DsrError("without a colour image, give scale= or rig=")
        rig = _registered(depth.shape, color.shape[:2])
    for name, image, camera in (("depth", depth, rig.depth), ("colour", color, rig.color)):
        if image is not None and image.shape[:2] != camera.shape:
            wanted = _size(camera.shape)
            raise DsrError(f"the {name} image is {_size(image.shape)}, where {wanted} is expected")
    if (least := min(scales)) > 1 and rig.scale([1, least]) == 1:
        raise DsrError(f"the output is under {least} times the depth's size: this model's least")
    return rig


@lru_cache(8)
def _registered(coarse: Shape, fine: Shape) -> Rig:
    """Two images of the same view."""
    (rows, columns), (height, width) = coarse, fine
    if abs(rows * width - columns * height) > max(height, width):
        raise DsrError(
            f"depth of {_size(coarse)} and colour of {_size(fine)} differ in aspect ratio, so they "
            "are not a registered pair: give their calibration as a rig"
        )
    color = Camera(width, height, width, width, (width - 1) / 2, (height - 1) / 2)
    return GuessedRig(color.resized(columns, rows), color)


def result_for(backend: Backend, depth: Any, rig: Rig, out: Any) -> Any:
    """The array to write the result to."""
    shape = rig.output.shape
    if out is None:
        return (np if isinstance(depth, np.ndarray) else backend.xp).empty(shape, depth.dtype)
    fits = isinstance(out, np.ndarray | backend.xp.ndarray)
    if not (fits and out.shape == shape and out.dtype.name == depth.dtype.name):
        raise DsrError(f"out must be an array of shape {shape} and dtype {depth.dtype}")
    if isinstance(out, np.ndarray) and not out.flags.writeable:
        raise DsrError("out is read-only")
    return out
