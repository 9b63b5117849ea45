import gc
import struct
import tracemalloc
import weakref
import zlib
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from plain_messages import Message, compressed, compressed_depth, file, image, raw

from dsr_ros.messages import ImageError, decode_color, decode_depth

SHAPES = array_shapes(min_dims=2, max_dims=2, max_side=9)
RGB = (200, 90, 30)
Y, U, V = 116, 84, 180  # that colour in BT.601's video range
DEPTH = np.random.default_rng(0).integers(500, 6000, (12, 16)).astype(np.uint16)
DEPTH[2:5, 3:] = 0
METRES = np.where(DEPTH, DEPTH / np.float32(1000), np.float32("nan"))


def filled(values, dtype=np.uint8, shape=(6, 8)):
    return np.tile(np.array(values, dtype), (*shape, 1))


@given(
    st.sampled_from([("16UC1", np.uint16), ("mono16", np.uint16), ("32FC1", np.float32)]),
    st.integers(0, 7),
    st.booleans(),
    st.data(),
)
def test_depth_survives_padding_and_byte_order(kind, padding, big, data):
    depth = data.draw(arrays(kind[1], SHAPES))
    decoded = decode_depth(raw(depth, kind[0], padding, big))
    np.testing.assert_array_equal(decoded, depth, strict=True)
    assert decoded.flags.aligned


@given(st.sampled_from([np.uint16, np.float32]).flatmap(lambda dtype: arrays(dtype, SHAPES)))
def test_depth_is_encoded_tightly_and_read_back(depth):
    message = image(depth.T)
    assert message.step * message.height == depth.nbytes
    np.testing.assert_array_equal(decode_depth(message), depth.T, strict=True)


def mosaic(order, dtype, gain):
    cell = np.array([RGB["rgb".index(letter)] * gain for letter in order], dtype)
    return np.tile(cell.reshape(2, 2), (3, 4))


COLORS = {
    "rgb8": filled(RGB),
    "bgr8": filled(RGB[::-1]),
    "8UC3": filled(RGB[::-1]),
    "rgba8": filled([*RGB, 9]),
    "bgra8": filled([*RGB[::-1], 9]),
    "rgb16": filled(np.multiply(RGB, 257), np.uint16),
    "bgra16": filled(np.multiply([*RGB[::-1], 9], 257), np.uint16),
    **dict.fromkeys(["yuv422", "uyvy"], filled([U, Y, V, Y], shape=(6, 4)).reshape(6, 8, 2)),
    **dict.fromkeys(["yuv422_yuy2", "yuyv"], filled([Y, U, Y, V], shape=(6, 4)).reshape(6, 8, 2)),
    "nv21": np.vstack([np.full((6, 8), Y), np.tile([V, U], (3, 4))]).astype(np.uint8),
    "nv24": np.vstack([np.full((6, 8), Y), np.tile([U, V], (12, 4))]).astype(np.uint8),
    **{
        f"bayer_{order}{bits}": mosaic(order, f"u{bits // 8}", gain)
        for order in ("rggb", "bggr", "gbrg", "grbg")
        for bits, gain in ((8, 1), (16, 257))
    },
}


@pytest.mark.parametrize("encoding", COLORS)
@pytest.mark.parametrize(("padding", "big"), [(0, False), (6, True)])
def test_every_colour_encoding_gives_rgb(encoding, padding, big):
    padding *= encoding != "nv24"  # whose chroma rows are twice as long
    color = decode_color(raw(COLORS[encoding], encoding, padding, big, height=6))
    assert color.dtype == np.uint8
    np.testing.assert_allclose(color, filled(RGB), atol=2)


def test_planar_step_may_count_the_chroma():
    message = raw(COLORS["nv21"], "nv21", height=6)
    message.step = 12
    np.testing.assert_allclose(decode_color(message), filled(RGB), atol=2)


def test_grey_stays_grey_and_infrared_is_stretched():
    grey = np.repeat([[0, 255]], 8, 0).repeat(8, 1).astype(np.uint8)
    for message in raw(grey, "mono8"), raw(grey, "8UC1"), raw(grey.astype("u2") * 4, "mono16"):
        np.testing.assert_array_equal(decode_color(message), grey, strict=True)


@pytest.mark.parametrize(
    ("form", "suffix", "stored"),
    [
        ("rgb8; jpeg compressed bgr8", ".jpg", RGB[::-1]),
        ("bgra8; jpeg compressed bgr8", ".jpg", RGB[::-1]),
        ("jpeg", ".jpg", RGB[::-1]),
        ("rgb8; png compressed bgr8", ".png", RGB[::-1]),
        ("rgb8; tiff compressed ", ".tiff", RGB),
    ],
)
def test_compressed_colour(form, suffix, stored):
    color = decode_color(compressed(form, file(suffix, filled(stored))))
    np.testing.assert_allclose(color, filled(RGB), atol=2)


def test_compressed_mosaic_is_developed():
    message = compressed("bayer_grbg8; png compressed ", file(".png", COLORS["bayer_grbg8"]))
    np.testing.assert_array_equal(decode_color(message), filled(RGB))


def test_a_mosaic_that_was_compressed_as_grey_stays_grey():
    message = compressed(
        "bayer_rggb8; jpeg compressed mono8", file(".jpg", np.full((6, 8), 90, "u1"))
    )
    assert decode_color(message).tolist() == [[90] * 8] * 6


@pytest.mark.parametrize("decode", [decode_depth, decode_color])
def test_a_bad_image_is_freed_without_the_garbage_collector(decode):
    message = compressed("png", np.ones(50, "u1"))
    data = weakref.ref(message.data)
    gc.disable()
    try:
        with suppress(ImageError):
            decode(message)
        del message
        assert data() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("codec", ["", " png", " rvl"])
@pytest.mark.parametrize("depth", [DEPTH, METRES], ids=["16UC1", "32FC1"])
def test_compressed_depth_decodes_and_no_cut_does(depth, codec):
    form, data = compressed_depth(depth, codec)
    decoded = decode_depth(compressed(form, data))
    assert decoded.dtype == depth.dtype
    np.testing.assert_allclose(decoded, depth, atol=0.004)
    for length in range(0, len(data) - 12, 7):
        with pytest.raises(ImageError):
            decode_depth(compressed(form, data[:length]))


@pytest.mark.parametrize(
    ("form", "data"),
    [
        ("16UC1; tiff compressed", file(".tiff", DEPTH)),
        ("16UC1; png compressed ", file(".png", DEPTH)),
        ("", compressed_depth(DEPTH, "")[1]),
    ],
    ids=["tiff", "png", "bare"],
)
def test_other_lossless_depth(form, data):
    np.testing.assert_array_equal(decode_depth(compressed(form, data)), DEPTH)


def test_rvl_reference_vector():
    data = bytes(12) + struct.pack("<2I", 3, 2) + bytes.fromhex("23f38a2300000010")
    decoded = decode_depth(compressed("16UC1; compressedDepth rvl", data))
    assert decoded.tolist() == [[0, 0, 1000], [1001, 999, 0]]


@given(arrays(np.uint16, SHAPES, elements=st.just(0) | st.integers(0, 65535)))
def test_rvl_round_trip(depth):
    np.testing.assert_array_equal(decode_depth(compressed(*compressed_depth(depth, " rvl"))), depth)


@pytest.mark.parametrize("form", ["16UC1; jpeg compressed mono8", "mono8; png compressed "])
def test_eight_bit_depth_is_refused(form):
    with pytest.raises(ImageError, match="compressedDepth"):
        decode_depth(compressed(form, file(".png", DEPTH.astype(np.uint8))))


def test_cut_jpeg_is_refused():
    data = file(".jpg", np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8))
    with pytest.raises(ImageError, match="cut short"):
        decode_color(compressed("jpeg", data[: len(data) // 2]))


@pytest.mark.parametrize(
    ("change", "text"),
    [
        ({"encoding": "rgb8"}, "'rgb8'"),
        ({"encoding": "", "data": b""}, "''"),
        ({"width": 0, "height": 0, "data": b""}, "empty"),
        ({"data": bytes(100)}, "100 bytes"),
        ({"data": bytes(1000)}, "1000 bytes"),
        ({"width": 17}, "17x12"),
        ({"width": 60000, "height": 60000}, "limit"),
    ],
)
def test_bad_images_name_their_fault(change, text):
    with pytest.raises(ImageError, match=text):
        decode_depth(image(DEPTH, **change))


def test_twelve_megapixels_pass():
    assert decode_depth(image(np.zeros((3072, 4096), np.uint16))).shape == (3072, 4096)


def png_of_size(side):
    data = bytearray(file(".png", DEPTH))
    data[16:24] = struct.pack(">2I", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return bytes(data)


@pytest.mark.parametrize("side", [5000, 10000, 60000])
@pytest.mark.parametrize("codec", ["png", "rvl"])
def test_declared_size_is_refused_before_memory_is_taken(codec, side):
    decode_depth(compressed(*compressed_depth(DEPTH, f" {codec}")))  # loads the decoder
    body = png_of_size(side) if codec == "png" else struct.pack("<2I", side, side) + bytes(8)
    tracemalloc.start()
    with pytest.raises(ImageError, match="limit"):
        decode_depth(compressed(f"16UC1; compressedDepth {codec}", bytes(12) + body))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < side * side / 4


def decodes_or_refuses(message):
    with suppress(ImageError):
        depth = decode_depth(message)
        assert depth.ndim == 2 and depth.dtype in (np.uint16, np.float32)
    with suppress(ImageError):
        color = decode_color(message)
        assert color.shape[2:] in ((), (3,)) and color.dtype == np.uint8


@settings(max_examples=400)
@given(
    st.sampled_from([*COLORS, "16UC1", "32FC1", "mono16", "what"]),
    st.tuples(st.integers(0, 5), st.integers(0, 5), st.integers(0, 24)),
    st.sampled_from([1, 1, 1.5, 3, 0.9]),
    st.booleans(),
)
def test_fuzzed_raw_images(encoding, size, factor, big):
    fields = dict(zip(("width", "height", "step"), size, strict=True))
    data = bytes(int(size[1] * size[2] * factor))
    decodes_or_refuses(Message(encoding=encoding, is_bigendian=big, data=data, **fields))


SAMPLES = [
    *(compressed_depth(depth, codec) for depth in (DEPTH, METRES) for codec in ("", " rvl")),
    ("16UC1; tiff compressed", file(".tiff", DEPTH)),
    ("rgb8; jpeg compressed bgr8", file(".jpg", filled(RGB))),
]


@settings(max_examples=400)
@given(st.sampled_from(SAMPLES), st.lists(st.tuples(st.integers(0, 700), st.binary(max_size=4))))
def test_fuzzed_compressed_images(sample, edits):
    data = bytearray(sample[1])
    for place, new in edits:
        place %= len(data)
        data[place : place + len(new)] = new
    decodes_or_refuses(compressed(sample[0], bytes(data)))
