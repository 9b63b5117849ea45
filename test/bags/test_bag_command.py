import sqlite3
import tracemalloc
from contextlib import closing

import cv2
import numpy as np
import pytest
from bagmaker import (
    BASELINE,
    COLOR,
    COLOR_INFO,
    DEPTH,
    DEPTH_INFO,
    MS,
    OUTPUT,
    OUTPUT_INFO,
    PERIOD,
    START,
    Take,
    dsr,
    edit_metadata,
    pixels,
    read,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from rosbags.highlevel import AnyReader

from dsr_ros import Camera, DsrError, Rig, Upsampler
from dsr_ros.bags import Bag, Playback, copying, upsample_bag
from dsr_ros.messages import Settings, nanoseconds

STAMPS = [START + number * PERIOD for number in range(4)]


@pytest.fixture(scope="module")
def upsampler():
    return Upsampler()


@pytest.fixture
def run(tmp_path):
    """Write a take, run the command on it, and return the output's images."""

    def run(take, *options):
        assert dsr("bag", take.write(tmp_path / "in"), tmp_path / "out", *options) == 0
        return read(tmp_path / "out", OUTPUT)

    return run


@pytest.fixture
def refusal(tmp_path, capsys):
    """Run the command, see that it fails and changes no file, and return its one line."""

    def refusal(source, *options, target="out"):
        source = source.write(tmp_path / "in") if isinstance(source, Take) else source
        before = {path: path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()}
        assert dsr("bag", source, tmp_path / target, *options) == 1
        assert before == {p: p.stat().st_size for p in tmp_path.rglob("*") if p.is_file()}
        assert not list(tmp_path.glob(".*"))
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return refusal


def others(path):
    with Bag(path) as bag:
        rows = [
            (c.topic, c.msgtype, c.digest, c.ext, time, data) for c, time, data in bag.records()
        ]
    return sorted((row for row in rows if "upsampled" not in row[0]), key=lambda r: (r[4], r[0]))


@pytest.mark.parametrize(
    ("source", "form", "target", "options"),
    [
        ("in", ("MCAP",), "out", []),
        ("in", ("MCAP", "STORAGE"), "out.mcap", ["--compress"]),
        ("in", ("MCAP", "FILE"), "out", ["--storage", "sqlite3"]),
        ("in", ("SQLITE3", "NONE", 8), "out", []),
        ("in", ("SQLITE3", "MESSAGE"), "out.db3", []),
        ("in.bag", (), "out.bag", ["--compress"]),
    ],
)
def test_every_other_message_is_kept_with_its_qos(tmp_path, source, form, target, options):
    source = Take(ros1=not form).write(tmp_path / source, *form)
    assert dsr("bag", source, tmp_path / target, *options) == 0
    kept, original = others(tmp_path / target), others(source)
    if target.endswith(".mcap"):  # rosbags leaves type hashes out of an MCAP file
        original = [(*row[:2], "", *row[3:]) for row in original]
    assert kept == original
    images, infos = (read(tmp_path / target, topic) for topic in (OUTPUT, OUTPUT_INFO))
    assert [nanoseconds(image) for image in images] == STAMPS
    assert [str(image.header) for image in images] == [str(info.header) for info in infos]
    assert (infos[0].width, infos[0].height, infos[0].header.frame_id) == (64, 48, "color")


@pytest.mark.parametrize("temporal", [True, False])
def test_the_pixels_are_those_of_one_stream(run, upsampler, temporal):
    take, stream = Take(), upsampler.stream(temporal)
    for seed, image in enumerate(take.on(DEPTH)):
        pixels(image)[:] += np.random.default_rng(seed).integers(0, 12, (24, 32), "u2")
    cameras = Camera(32, 24, 32, 32, 15.5, 11.5), Camera(64, 48, 64, 64, 31.5, 23.5)
    rig = Rig(*cameras, translation=(BASELINE, 0, 0))
    results = run(take, *["--no-temporal"] * (not temporal))
    for result, depth, color in zip(results, take.on(DEPTH), take.on(COLOR), strict=True):
        image, stamp = color.data.reshape(48, 64, 3), nanoseconds(depth) / 1e9
        expected = stream(pixels(depth), image, rig=rig, stamp=stamp).depth
        np.testing.assert_array_equal(pixels(result), expected)


def test_a_ros_1_bag_becomes_a_ros_2_bag(tmp_path):
    assert dsr("bag", Take(ros1=True).write(tmp_path / "in.bag"), tmp_path / "out") == 0
    assert [line.data for line in read(tmp_path / "out", "/chatter")][-1] == "line 3"
    assert read(tmp_path / "out", COLOR_INFO)[0].k[0] == read(tmp_path / "out", OUTPUT_INFO)[0].k[0]
    with AnyReader([tmp_path / "out"]) as reader:
        (qos,) = reader.topics["/tf_static"].connections[0].ext.offered_qos_profiles
    assert qos.durability.name == "TRANSIENT_LOCAL"


@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
def test_a_humble_bag_keeps_types_that_it_does_not_define(tmp_path, storage):
    def forget(info):
        info.update(version=5, custom_data={"robot": "7"})
        for entry in info["topics_with_message_count"]:
            topic = entry["topic_metadata"]
            del topic["type_description_hash"]
            topic["type"] = topic["type"].replace("std_msgs/msg/String", "my/msg/Own")

    source = Take().write(tmp_path / "in", "SQLITE3", version=8)
    edit_metadata(source, forget)
    with closing(sqlite3.connect(source / "in.db3")) as database:
        database.executescript(
            "UPDATE schema SET schema_version = 3; DROP TABLE message_definitions;"
            "ALTER TABLE topics DROP COLUMN type_description_hash;"
            "UPDATE topics SET type = 'my/msg/Own' WHERE name = '/chatter';"
        )
    assert dsr("bag", source, tmp_path / "out", "--storage", storage) == 0
    assert others(tmp_path / "out") == others(source)
    assert len(read(tmp_path / "out", "/tf_static")) == 1
    with Bag(tmp_path / "out") as bag:
        assert bag.custom_data == {"robot": "7"}


@pytest.mark.parametrize("target", ["out.bag", "out"])
def test_a_realsense_viewer_recording(shared_data, tmp_path, capsys, target):
    source = shared_data / "real/realsense_d435.bag"
    assert dsr("bag", source, tmp_path / target, "--max-skew", 0.11) == 0
    assert "1 depth frames had no colour partner" in capsys.readouterr().out
    depth = pixels(read(tmp_path / target, OUTPUT)[0])
    assert depth.shape == (480, 640)
    assert np.mean(depth > 0) > 0.5
    with Bag(source) as old, Bag(tmp_path / target) as new:
        assert new.count() == old.count() + 4


@pytest.mark.parametrize("topic", ["/tf_static", "/tf"])
def test_calibration_at_the_end_of_the_bag_serves_its_start(run, upsampler, topic):
    take = Take()
    take.drop(*take.on("/tf_static"), *take.on(DEPTH_INFO)[:-1])
    take.rows.append((topic, START + 999 * MS, take.tf()))
    images = run(take)
    assert len(images) == 4
    assert np.flatnonzero(pixels(images[0])[18] == 1000).mean() == pytest.approx(23.5 + 3.2, abs=1)


def test_identity_is_never_assumed(refusal, tmp_path):
    take = Take()
    take.drop(*take.on("/tf_static"))
    assert "no transform from 'depth' to 'color'" in refusal(take)
    assert dsr("bag", tmp_path / "in", tmp_path / "out", "--extrinsics=-0.05,0,0,0,0,0,1") == 0


def test_images_without_a_partner_are_counted(run, capsys):
    take = Take(6)
    take.drop(take.on(COLOR)[0], *take.on(DEPTH)[3:5])
    assert len(run(take)) == 4
    said = capsys.readouterr().out
    assert "1 depth frames had no colour" in said
    assert "2 colour frames had no depth" in said


def test_a_stamp_offset_restores_the_pairs(run, capsys):
    images = run(Take(lag=50 * MS, period=66 * MS), "--stamp-offset", 0.05)
    assert [nanoseconds(image) for image in images] == [START + n * 66 * MS for n in range(4)]
    assert "partner" not in capsys.readouterr().out


def test_an_uncalibrated_start_is_skipped_with_one_message(run, capsys):
    take = Take()
    take.on(COLOR_INFO)[0].k[:] = take.on(COLOR_INFO)[1].k[:] = 0
    assert [nanoseconds(image) for image in run(take)] == STAMPS[2:]
    assert capsys.readouterr().out.count(f"2 skipped: {COLOR_INFO} is unusable") == 1


def test_depth_that_shrinks_under_an_old_camera_info(run, capsys):
    take = Take()
    for image, shape in zip(take.on(DEPTH)[2:], [(12, 16), (12, 12)], strict=True):
        vars(image).update(
            vars(take.image(np.full(shape, 2000, "u2"), "16UC1", nanoseconds(image), "depth"))
        )
    assert [pixels(image)[40, 40] for image in run(take)] == [2000, 2001, 2000]
    assert "32x24, but the image is 12x12" in capsys.readouterr().out


def test_units(run, capsys):
    take = Take()
    walls = [
        ("16UC1", "u2", 2000),
        ("mono16", "u2", 2000),
        ("32FC1", "f4", 2),
        ("32FC1", "f4", 2000),
    ]
    for image, (encoding, dtype, value) in zip(take.on(DEPTH), walls, strict=True):
        wall = np.full((24, 32), value, dtype)
        vars(image).update(vars(take.image(wall, encoding, nanoseconds(image), "depth")))
    assert [pixels(image)[24, 32] for image in run(take)] == pytest.approx([2000, 2000, 2], 1e-4)
    assert "--depth-unit" in capsys.readouterr().out


def compressed(take, form, suffix, prefix=b""):
    for index, (topic, time, image) in enumerate(take.rows):
        if topic == DEPTH:
            depth = pixels(image) if suffix == ".png" else np.zeros((24, 32), "u1")
            data = np.frombuffer(prefix + cv2.imencode(suffix, depth)[1].tobytes(), "u1")
            message = take.new("sensor_msgs/CompressedImage", image.header, form, data)
            take.rows[index] = f"{DEPTH}/compressed{'Depth' if prefix else ''}", time, message
    return take


def test_compressed_depth_that_is_cut_short_is_skipped_and_counted(run, capsys):
    take = compressed(Take(), "16UC1; compressedDepth png", ".png", bytes(12))
    cut = take.on(f"{DEPTH}/compressedDepth")[0]
    cut.data = cut.data[:60]
    assert [pixels(image)[40, 40] for image in run(take)] == [2001, 2002, 2003]
    assert "1 skipped" in capsys.readouterr().out


def test_jpeg_depth_is_refused(refusal):
    assert "compressedDepth" in refusal(compressed(Take(), "16UC1; jpeg compressed mono8", ".jpg"))


def test_depth_alone_by_a_parameter_file(run, tmp_path):
    take = Take()
    take.drop(*take.on(COLOR), *take.on(COLOR_INFO), *take.on("/tf_static"))
    (tmp_path / "p.yaml").write_text("/**: {ros__parameters: {scale: 4, max_range: 1.5}}")
    depth = pixels(run(take, "--params-file", tmp_path / "p.yaml", "--scale", 2)[0])
    assert (depth.shape, set(np.unique(depth))) == ((48, 64), {0, 1000})


def test_two_cameras_are_listed_and_taken_in_turn(refusal, tmp_path):
    take, other = Take(), Take()
    other.rename("^/camera", "/rear")
    take.rows += other.rows
    assert f"--depth-topic {DEPTH} --color-topic {COLOR}, or " in refusal(take)
    assert dsr("bag", tmp_path / "in", tmp_path / "one", "--depth-topic", DEPTH) == 0
    rear = "--depth-topic", "/rear/depth/image_raw"
    assert "--output-namespace" in refusal(tmp_path / "one", *rear)
    more = "--output-namespace", "rear/sharp", "--with-color"
    assert dsr("bag", tmp_path / "one", tmp_path / "two", *rear, *more) == 0
    assert [image.encoding for image in read(tmp_path / "two", "/rear/sharp/color")] == ["rgb8"] * 4


def test_a_namespace_chooses_the_camera_and_holds_the_output(tmp_path):
    take, other = Take(), Take(2)
    other.rename("^/camera", "/wrist/camera")
    take.rows += other.rows
    assert dsr("bag", take.write(tmp_path / "in"), tmp_path / "out", "--namespace", "wrist") == 0
    assert len(read(tmp_path / "out", f"/wrist{OUTPUT}")) == 2


@pytest.mark.parametrize("ending", ["", ".bag"])
def test_points_sigma_and_mask_on_request(tmp_path, ending):
    source, target = (
        Take(ros1=bool(ending)).write(tmp_path / f"in{ending}"),
        tmp_path / f"out{ending}",
    )
    assert dsr("bag", source, target, "--with-points", "--with-sigma", "--with-mask") == 0
    depth, sigma, mask, cloud = (
        read(target, f"/depth_upsampled/{name}")[-1]
        for name in ("image", "sigma", "mask", "points")
    )
    valid = pixels(depth) > 0
    np.testing.assert_array_equal(mask.data.reshape(valid.shape), valid)
    assert (pixels(sigma)[valid] > 0).all() and np.median(pixels(sigma)[valid]) < 0.1
    z = cloud.data.view("f4").reshape(cloud.width, -1)[:, 2]
    np.testing.assert_allclose(z, pixels(depth)[valid] / 1000, atol=1e-3)
    assert not read(target, "/depth_upsampled/color")


def test_a_missing_camera_info_is_named_with_the_candidates(refusal):
    take = Take()
    take.rename(COLOR_INFO, "/elsewhere/info")
    line = refusal(take)
    assert f"no messages on {COLOR_INFO}" in line
    assert "/elsewhere/info" in line


def test_only_a_bag_is_replaced_and_only_by_force(refusal, tmp_path):
    source = Take().write(tmp_path / "in")
    Take(1).write(tmp_path / "out")
    assert "--force" in refusal(source)
    for target in ("in", "in/in.mcap", "."):
        assert "overlaps" in refusal(source, "--force", target=target)
    (tmp_path / "out/notes.txt").write_text("mine")
    assert "not just a bag" in refusal(source, "--force")
    assert "not just a bag" in refusal(source, "--force", target="out/notes.txt")
    (tmp_path / "out/notes.txt").unlink()
    assert "no_such_model" in refusal(source, "--force", "--model", "no_such_model")
    assert dsr("bag", source, tmp_path / "out", "--force") == 0
    assert len(read(tmp_path / "out", OUTPUT)) == 4


@pytest.mark.parametrize(("target", "cause"), [("out.bag", "QoS"), ("a/b", "no folder")])
def test_outputs_that_cannot_be_written(refusal, target, cause):
    assert cause in refusal(Take(), target=target)


@pytest.mark.parametrize("form", [("MCAP",), ("MCAP", "FILE"), ("SQLITE3",), ()])
def test_a_bag_that_is_cut_short(refusal, tmp_path, form):
    source = Take(ros1=not form).write(tmp_path / ("in" if form else "in.bag"), *form)
    file = next(source.glob("in.*")) if form else source
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    assert f"{source} is damaged" in refusal(source)


@pytest.mark.parametrize("name", ["in.bag", "in/in.mcap"])
@settings(max_examples=25)
@given(place=st.floats(0, 1), junk=st.binary(min_size=1, max_size=8))
def test_any_damage_gives_frames_or_a_plain_error(tmp_path_factory, name, place, junk):
    file = tmp_path_factory.mktemp("damage") / name
    Take(2, name == "in.bag", (3, 4)).write(file if name == "in.bag" else file.parent)
    whole = bytearray(file.read_bytes())
    at = int(place * (len(whole) - len(junk)))
    whole[at : at + len(junk)] = junk
    file.write_bytes(whole)
    try:
        with Bag(file) as bag:
            assert len(list(Playback(bag, Settings()).frames())) <= 2
    except DsrError as error:
        assert "\n" not in str(error)


def test_an_interruption_leaves_nothing(tmp_path):
    source, target = Take().write(tmp_path / "in"), tmp_path / "out"
    with pytest.raises(KeyboardInterrupt), Bag(source) as bag, copying(bag, target) as copy:
        copy.keep(next(bag.records()))
        assert not target.exists()
        raise KeyboardInterrupt
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_memory_is_flat_on_a_bag_ten_times_longer(tmp_path, upsampler, storage):
    def peak(name, frames):
        source = Take(frames, size=(120, 160)).write(tmp_path / name, storage)
        tracemalloc.start()
        try:
            with Bag(source) as bag, copying(bag, tmp_path / f"{name}_out") as copy:
                assert upsample_bag(Playback(bag, Settings()), copy, upsampler.stream()) == frames
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    short = peak("short", 12)
    assert peak("long", 120) < 1.3 * short
