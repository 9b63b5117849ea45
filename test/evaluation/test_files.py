import contextlib
import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

from dsr_ros import DsrError
from dsr_ros.files import read_color, read_depth, replacing, write_image

FORMATS = [
    (".png", "u2"),
    (".tif", "u2"),
    (".pgm", "u2"),
    (".tiff", "f4"),
    (".pfm", "f4"),
    (".npy", "f8"),
    (".npy", "u2"),
]
RAMP = np.arange(1, 49).reshape(6, 8) * 1000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


@given(st.sampled_from(FORMATS), st.data())
def test_depth_comes_back_as_it_was_written(folder, form, data):
    depth = data.draw(arrays(form[1], array_shapes(min_dims=2, max_dims=2)))
    write_image(folder / f"depth{form[0]}", depth)
    back = read_depth(folder / f"depth{form[0]}")
    assert back.dtype == depth.dtype
    np.testing.assert_array_equal(back, depth)


@given(st.sampled_from(FORMATS), st.integers(0, 200), st.binary(max_size=4), st.booleans())
@pytest.mark.filterwarnings("ignore")
def test_a_damaged_file_gives_an_image_or_an_error_with_its_name(folder, form, at, junk, cut):
    path = folder / f"damaged{form[0]}"
    write_image(path, RAMP.astype(form[1]))
    whole = path.read_bytes()
    path.write_bytes(whole[:at] + junk + (b"" if cut else whole[at + len(junk) :]))
    try:
        assert read_depth(path).ndim == 2
    except DsrError as error:
        assert path.name in str(error)


@pytest.mark.parametrize(("name", "dtype"), [("a.png", "u2"), ("a.tif", "f4")])
def test_opencv_files_are_read(tmp_path, name, dtype):
    cv2.imwrite(str(tmp_path / name), RAMP.astype(dtype))
    np.testing.assert_array_equal(read_depth(tmp_path / name), RAMP)


@pytest.mark.parametrize(("scale", "order"), [(b"-0.003922", "<f4"), (b"1.0", ">f4")])
def test_pfm_rows_run_upwards_and_its_scale_is_only_a_byte_order(tmp_path, scale, order):
    (tmp_path / "a.pfm").write_bytes(b"Pf\n1 2\n%s\n" % scale + np.array([1, 2], order).tobytes())
    assert read_depth(tmp_path / "a.pfm").tolist() == [[2], [1]]


@given(
    gap=st.sampled_from([b"\n", b"\r\n", b" ", b" \n", b"\n# made by hand\r\n"]),
    end=st.sampled_from([b"\n", b"\r\n", b" \n", b"\t \r\n", b" ", b"\r"]),
    tail=st.sampled_from([b"", b"\n", b"\r\n"]),
    form=st.sampled_from([(b"Pf", b"-1.000000000000", "<f4"), (b"P5", b"10000", ">u2")]),
    pixels=st.binary(min_size=24, max_size=24),
)
def test_white_space_in_a_header_shifts_no_pixel(folder, gap, end, tail, form, pixels):
    kind, last, dtype = form
    assume(end.endswith(b"\n") or not tail or not pixels[:1].isspace())  # or nobody can tell
    expected = np.frombuffer(pixels, dtype).reshape(1, -1)
    header = gap.join([kind, b"%d" % expected.size, b"1", last])
    (folder / "spaced").write_bytes(header + end + pixels + tail)
    np.testing.assert_array_equal(read_depth(folder / "spaced"), expected)


def test_netpbm_as_text_and_as_colour(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P2\n2 1\n4095\n7\n4000\n")
    assert read_depth(tmp_path / "a.pgm").tolist() == [[7, 4000]]
    (tmp_path / "a.ppm").write_bytes(b"P6\r\n1 1\r\n85\r\n\x0a\x00\x55")
    assert read_color(tmp_path / "a.ppm").tolist() == [[[30, 0, 255]]]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_a_tiff_is_not_turned_by_its_tag(tmp_path, orientation, compression):
    color = np.dstack([RAMP // 1000] * 3).astype("u1")
    for array, read in ((RAMP.astype("f4"), read_depth), (color, read_color)):
        tags = {0x0112: orientation}
        Image.fromarray(array).save(tmp_path / "a.tif", tiffinfo=tags, compression=compression)
        np.testing.assert_array_equal(read(tmp_path / "a.tif"), array)


def test_colour_is_rgb_and_not_turned_by_exif(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (16, 8), (250, 0, 0)).save(tmp_path / "a.jpg", exif=exif)
    color = read_color(tmp_path / "a.jpg")
    assert color.shape == (8, 16, 3)
    assert color[0, 0, 0] > 240


def test_swapped_arguments_are_refused(tmp_path):
    write_image(tmp_path / "depth.png", RAMP.astype("u2"))
    write_image(tmp_path / "color.png", np.zeros((6, 8, 3), "u1"))
    with pytest.raises(DsrError, match=r"depth\.png.*not colour"):
        read_color(tmp_path / "depth.png")
    with pytest.raises(DsrError, match=r"color\.png.*not depth"):
        read_depth(tmp_path / "color.png")


def test_arrays_of_objects_are_never_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[{}]]), allow_pickle=True)
    with pytest.raises(DsrError, match=r"a\.npy"):
        read_depth(tmp_path / "a.npy")


@pytest.mark.parametrize("side", [9000, 60000])
def test_an_oversized_image_is_refused_from_its_header(tmp_path, side):
    write_image(tmp_path / "a.png", RAMP.astype("u2"))
    file = bytearray((tmp_path / "a.png").read_bytes())
    file[16:24] = struct.pack(">II", side, side)
    file[29:33] = struct.pack(">I", zlib.crc32(file[12:29]))
    (tmp_path / "a.png").write_bytes(file)
    with pytest.raises(DsrError, match="limit"):
        read_depth(tmp_path / "a.png")


@pytest.mark.parametrize(("name", "dtype"), [("a.png", "f4"), ("a.jpg", "u2"), ("a.tif", "f8")])
def test_a_format_that_would_lose_values_is_refused(tmp_path, name, dtype):
    with pytest.raises(DsrError, match=r"\.npy"):
        write_image(tmp_path / name, RAMP.astype(dtype))
    assert not list(tmp_path.iterdir())


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with contextlib.suppress(KeyboardInterrupt), replacing(tmp_path / "a") as draft:
        draft.write_text("new")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
