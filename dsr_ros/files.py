"""Reading and writing images and point clouds, with their values untouched."""

import os
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from dsr_ros.errors import DsrError
from dsr_ros.limits import check_size
from dsr_ros.netpbm import CHANNELS, read_netpbm

MAX_TEXT_BYTES = 1 << 26
DEPTH_SUFFIXES = (".png", ".tif", ".tiff", ".pgm", ".pfm", ".npy")
COLOR_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".ppm", ".pgm", ".tif", ".tiff")
CLOUD_SUFFIX = ".ply"

_DEPTH_MODES = {"L": np.uint8, "I;16": np.uint16, "I;16B": np.uint16, "F": np.float32}
_LOSSLESS = ("PNG", "TIFF")
_NOT_DEPTH = "is not depth: give a 16-bit PNG or PGM, a float TIFF, a PFM or a .npy file"
_UNDO_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}
_HOLDS = {  # what each kind of file stores; "colour" is RGB uint8
    ".png": ("uint8", "uint16", "colour"),
    ".tif": ("uint8", "uint16", "float32", "colour"),
    ".tiff": ("uint8", "uint16", "float32", "colour"),
    ".pgm": ("uint8", "uint16"),
    ".pfm": ("float32",),
    ".jpg": ("colour",),
    ".jpeg": ("colour",),
}


def read_depth(path: str | Path) -> np.ndarray:
    """One channel from a PNG, TIFF, PGM, PFM or .npy file, in its stored type and unit."""
    with reading(path):
        if Path(path).suffix.lower() == ".npy":
            return _read_array(path)
        if _is_netpbm(path):
            values, _ = read_netpbm(path)
            if values.ndim != 2:
                raise DsrError(f"a colour image {_NOT_DEPTH}")
            return values
        image, form = _read_image(path)
        if image.mode not in _DEPTH_MODES or form not in _LOSSLESS:
            raise DsrError(f"a {form} image of mode {image.mode} {_NOT_DEPTH} with one channel")
        return np.asarray(image).astype(_DEPTH_MODES[image.mode])


def read_color(path: str | Path) -> np.ndarray:
    """(H, W, 3) uint8 RGB."""
    with reading(path):
        if _is_netpbm(path):
            values, white = read_netpbm(path)
            if values.ndim == 3 or values.dtype == np.uint8:
                values = np.rint(values * np.float32(255 / white)).clip(0, 255).astype(np.uint8)
            image = Image.fromarray(values)
        else:
            image, _ = _read_image(path)
        if image.mode.startswith(("I", "F")):
            raise DsrError("one channel of over 8 bits is depth, not colour")
        return np.array(image.convert("RGB"))


def read_text(path: str | Path) -> str:
    """A calibration file, list or table, in UTF-8."""
    with reading(path):
        if Path(path).stat().st_size > MAX_TEXT_BYTES:
            raise DsrError(f"over the limit of {MAX_TEXT_BYTES >> 20} MiB for a text file")
        return Path(path).read_text(encoding="utf-8-sig")


def suffixes_for(kind: str) -> list[str]:
    """Those of the files that hold "colour", or values of the type with this name, unchanged."""
    return [suffix for suffix, kinds in _HOLDS.items() if kind in kinds] + [".npy"]


def check_suffix(path: str | Path, kind: str) -> None:
    if Path(path).suffix.lower() not in (fitting := suffixes_for(kind)):
        raise DsrError(f"{path}: {kind} values need a name that ends in {', '.join(fitting)}")


def write_image(path: str | Path, array: np.ndarray) -> None:
    """Write depth or RGB in the format of the suffix, refusing one that would change the depth."""
    is_color = array.dtype == np.uint8 and array.shape[2:] == (3,)
    check_suffix(path, "colour" if is_color else array.dtype.name)
    with replacing(path) as draft, draft.open("wb") as file:
        if (suffix := Path(path).suffix.lower()) == ".npy":
            np.save(file, array, allow_pickle=False)
        else:  # PNG's default level takes several times as long, for a file a tenth smaller
            form = Image.registered_extensions()[suffix]
            Image.fromarray(array).save(file, form, quality=95, compress_level=2)


def write_cloud(path: str | Path, points: np.ndarray, colors: np.ndarray | None) -> None:
    """Write Nx3 points, and their Nx3 RGB if any, as binary PLY."""
    columns = dict(zip("xyz", points.astype("<f4", copy=False).T, strict=True))
    if colors is not None:
        columns.update(zip(("red", "green", "blue"), colors.T, strict=True))
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(points)}"]
    header += [f"property {'float' if name in 'xyz' else 'uchar'} {name}" for name in columns]
    with replacing(path) as draft, draft.open("wb") as file:
        file.write("\n".join([*header, "end_header", ""]).encode())
        np.rec.fromarrays(list(columns.values())).tofile(file)


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` only if the block ends well."""
    path = Path(path)
    if not path.parent.is_dir():
        raise DsrError(f"cannot write {path}: there is no folder {path.parent}")
    draft = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield draft
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def reading(path: str | Path) -> Iterator[None]:
    """Name the file in whatever goes wrong while it is read."""
    try:
        yield
    except Exception as error:  # a decoder fails in whichever way the bytes lead it
        cause = str(getattr(error, "strerror", None) or error).removeprefix(f"{path}: ")
        raise DsrError(f"{path}: {cause}") from error


def _is_netpbm(path: str | Path) -> bool:
    with Path(path).open("rb") as file:
        return file.read(2) in CHANNELS


def _read_image(path: str | Path) -> tuple[Image.Image, str | None]:
    """The pixels as the sensor saw them, since turning one image of a pair parts the two."""
    with Path(path).open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # our own limit is lower
        try:
            image = Image.open(file, formats=(*_LOSSLESS, "JPEG", "BMP", "WEBP"))
        except UnidentifiedImageError:
            raise DsrError(
                "not a readable PNG, JPEG, BMP, WebP, PPM, PFM or TIFF (of up to 32 bits) image"
            ) from None
        check_size("the image", *image.size)
        # Pillow obeys the tag in a TIFF, and in no other format.
        turned = image.getexif().get(ExifTags.Base.Orientation, 1) if image.format == "TIFF" else 1
        image.load()
    undo = _UNDO_ORIENTATION.get(turned)
    return image if undo is None else image.transpose(undo), image.format


def _read_array(path: str | Path) -> np.ndarray:
    array = np.lib.format.open_memmap(path, mode="r")  # reads the header alone; never unpickles
    if array.ndim != 2 or array.dtype.kind not in "fui":
        raise DsrError(f"an array of {array.dtype} with shape {array.shape} is not depth")
    check_size("the array", *array.shape[::-1])
    return np.array(array, array.dtype.newbyteorder("="), order="C")
