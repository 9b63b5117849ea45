from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsr_ros import DsrError
from dsr_ros.messages import Settings, read_parameters, read_settings
from dsr_ros.settings.parameters import RULES

ROOT = Path(__file__).parents[2]
TEXT = "/**:\n  ros__parameters:\n    max_range: 4\n    radial: true\n"


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    path = tmp_path_factory.mktemp("parameters") / "node.yaml"

    def write(text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


def test_the_shipped_file_and_the_manual_have_every_parameter():
    path = ROOT / "config" / "default.yaml"
    assert list(read_parameters(path)) == list(RULES)
    assert read_settings(path) == Settings()
    manual = (ROOT / "docs" / "node.md").read_text()
    assert [name for name in RULES if f"`{name}`" not in manual] == []


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("4", "4e0").replace("true", "Yes"),
        TEXT.replace("4", "'4.0'  # metres") + "    use_sim_time: true\n    rounds: auto\n",
        TEXT.replace("/**", "depth_upsampler") + "other:\n  ros__parameters:\n    x: 1\n",
        "depth_upsampler: {ros__parameters: {max_range: 4}}\n" + TEXT.replace("4", "9"),
        "max_range: 4\nradial: on\n",
    ],
)
def test_spellings_of_one_file(write, text):
    assert read_settings(write(text)) == Settings(max_range=4.0, radial=True)


def test_sections_follow_the_namespace(write):
    path = write(
        "/left/depth_upsampler: {ros__parameters: {scale: 2}}\n"
        "right: {depth_upsampler: {ros__parameters: {scale: 4}}}\n"
        "depth_upsampler: {ros__parameters: {rounds: 3}}\n"
    )
    assert read_parameters(path, "/left/depth_upsampler") == {"scale": "2", "rounds": "3"}
    assert read_parameters(path, "/right/depth_upsampler") == {"scale": "4", "rounds": "3"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT.replace("4", "4,5"), "max_range takes a number.*'4,5'"),
        (TEXT.replace("4", ".nan"), "max_range takes"),
        (TEXT.replace("max_range", "maxrange"), "did you mean max_range"),
        (TEXT + "    min_range: 5\n", "not under"),
        (TEXT + "    rounds: 2.5\n", "whole number"),
        (TEXT + "    radial: false\n", "radial is given 2 times"),
        (TEXT + "    extrinsics: [0, 0, 0, 0, 0, 0, 2]\n", "unit quaternion"),
        (TEXT + "  scale: 2\n", "indentation"),
        (TEXT.replace("ros__", "ros_"), "ros__parameters"),
        (TEXT.replace("/**", "upsampler"), "none for /depth_upsampler"),
        (TEXT.replace("    ", "\t"), "line 3"),
        ("min_range: &a 1\nmax_range: *a", "alias"),
        ("", "name: value"),
        ("[" * 9999, "recursion"),
        ("#" * 2**21, "limit"),
    ],
    ids=lambda value: value[-20:],
)
def test_mistakes_are_named(write, text, message):
    with pytest.raises(DsrError, match=f"node.yaml: .*{message}"):
        read_settings(write(text))


PIECES = [*RULES, "ros__parameters", "/**", *":,[]{}-&*!?'", ": ", "\n", "\n  ", "1", "auto", "on"]


@given(st.lists(st.sampled_from(PIECES)).map("".join) | st.binary())
def test_any_file_is_read_or_refused(write, text):
    with suppress(DsrError):
        assert isinstance(read_settings(write(text)), Settings)


@given(st.sampled_from(list(RULES)), st.floats() | st.integers() | st.text() | st.booleans())
def test_a_value_is_refused_or_survives_as_text(name, value):
    with suppress(DsrError):
        settings = Settings().updated({name: value})
        assert Settings().updated({name: str(value)}) == settings
