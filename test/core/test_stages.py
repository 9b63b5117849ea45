"""Each stage against the plain reference that says what it means."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from references import cleaning, edges, filling, history
from references.neighbours import spread
from worlds import clutter, share_differing

from dsr_ros import Upsampler
from dsr_ros.compute.backend import TILE
from dsr_ros.compute.cpu import CpuBackend
from dsr_ros.pipeline.bands import Bands
from dsr_ros.simulation.sequences import registered_rig, sequence

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(scope="module")
def up():
    return Upsampler(device="cpu")


def run_until(stream, stage):
    """Run the last frame's stages again, up to and without one. Returns its planes and steps."""
    program = stream.pipeline.program(stream.options())
    for name, steps in program.stages.items():
        if name == stage:
            return program.frame, stream.upsampler.runtime.capture(steps)
        stream.upsampler.runtime.capture(steps)()


def room(seed, noise="stereo", frames=1, scale=1, speed=1):
    rig = registered_rig(128, 96, scale)
    return rig, list(sequence(rig, frames, noise, seed, speed))


@settings(max_examples=12)
@given(st.integers(0, 99), st.sampled_from(["stereo", "structured light"]), st.integers(1, 70))
def test_the_bands_are_the_references(seed, noise, width):
    depth = room(seed, noise)[1][0].depth[:50, :width].copy()
    depth[np.random.default_rng(seed).random(depth.shape) < 0.05] = np.nan
    bands = Bands(CpuBackend(), depth.shape)
    bands.levels.read[...] = 1 / depth
    for step in bands.steps:
        step()
    assert share_differing(bands.levels, cleaning.levels(1 / depth)[0], 1e-4) < 0.01


@given(st.tuples(*[st.floats(-0.004, 0.004)] * 2))
def test_the_bands_leave_a_plane_with_holes_as_it_is(slopes):
    plane = 1 + np.tensordot(slopes, np.indices((40, 70)), 1)
    plane[10:20, 30:45] = np.nan
    bands = Bands(CpuBackend(), plane.shape)
    bands.levels.read[...] = plane
    for step in bands.steps:
        step()
    np.testing.assert_allclose(bands.levels.after_32, plane, rtol=2e-6)


@pytest.mark.parametrize("seed", range(3))
def test_the_motion_is_the_cameras(up, seed):
    rig, captures = room(seed, "time of flight", frames=3, speed=4)
    stream = up.stream()
    for capture in captures:
        stream(capture.depth, capture.color, rig=rig)
    found = stream.pipeline.program(stream.options()).frame.motion
    true = np.linalg.solve(captures[1].pose, captures[2].pose)[:3]
    x, y = rig.depth.rays()
    points = np.array([x, y, np.ones_like(x), 1 / captures[2].truth])
    misses = [np.abs(np.tensordot(true - pose, points, 1)).mean() for pose in (found, np.eye(3, 4))]
    assert misses[0] < 0.3 * misses[1]


@pytest.mark.parametrize("seed", range(3))
def test_history_is_the_references(up, seed):
    rig, captures = room(seed, frames=5)
    stream = up.stream()
    for capture in captures[:-1]:
        stream(capture.depth, capture.color, rig=rig)
    workspace = stream.pipeline.workspace
    workspace.transfer.put(captures[-1].depth, captures[-1].color)
    frame, fuse = run_until(stream, "fuse")
    past = [plane.copy() for plane in workspace.keep("history", None).past]
    now = frame.estimate.inverse.copy()
    fuse()
    expected = history.fused(now, frame.estimate.noise, frame.gentle, past, rig.depth, frame.motion)
    assert share_differing(frame.estimate.inverse, expected, 2e-5) < 0.002
    assert share_differing(now, expected, 1e-4) > 0.3


@pytest.mark.parametrize("scale", [1, 2, 4, 8])
def test_surfaces_are_interpolated_and_only_tiles_with_edges_are_active(up, scale):
    rig, [capture] = room(scale, scale=scale)
    stream = up.stream()
    result = stream(capture.depth, capture.color, rig=rig).depth
    frame = stream.pipeline.program(stream.options()).frame
    inverse, found = frame.estimate.inverse.astype(float), frame.edges.quadrics.edge > 0
    np.testing.assert_array_equal(found[1:-1, 1:-1], edges.at_edge(inverse)[1:-1, 1:-1])
    expected = np.where(spread(found, scale), np.nan, 1 / edges.interpolated(inverse, scale))
    assert np.nanmax(np.abs(result / expected - 1)) < 1e-6
    tiles = spread(found, scale).reshape(-1, TILE, rig.color.width // TILE, TILE).any((1, 3))
    np.testing.assert_array_equal(frame.tiles, tiles)
    assert stream.edge_share() == pytest.approx(tiles.mean())


@pytest.mark.parametrize("scale", [1, 2, 4])
@pytest.mark.parametrize("stage", ["snap", "guard"])
def test_the_last_rules_are_the_references_whatever_came_before(up, scale, stage):
    rig, [capture] = room(7 + scale, "time of flight", scale=scale)
    stream = up.stream(temporal=False)
    stream(capture.depth, capture.color, rig=rig)
    frame, run = run_until(stream, stage)
    frame.depth[...] += np.random.default_rng(0).normal(0, 8, frame.pixels)
    before, kept = frame.depth.copy(), stream.pipeline.workspace.keep
    run()
    if stage == "snap":
        findings = frame.thickness, kept("lost", None)
        expected = edges.snapped(before, frame.surface, *findings, scale)
    else:
        expected = edges.guarded(
            before, frame.surface, frame.thickness, kept("kinds", None), frame.color, scale
        )
    judged = spread(edges.at_edge(frame.estimate.inverse), scale)
    assert np.mean(np.abs(frame.depth - expected)[judged] > 1e-3) < 0.002
    assert np.mean((before != expected)[judged]) > 0.1


@pytest.mark.parametrize("scale", [1, 4])
def test_tiles_of_the_last_frame_leave_no_trace(up, scale):
    depth, color, _ = clutter(scale, 200 // scale, 280 // scale)
    stream = up.stream(temporal=False)
    first = stream(depth, color).depth
    stream(np.random.default_rng(0).uniform(1, 3, depth.shape).astype(depth.dtype), color[::-1])
    np.testing.assert_array_equal(stream(depth, color).depth, first)


@pytest.mark.parametrize("seed", range(3))
def test_filling_is_the_references(up, seed):
    rig, [capture] = room(seed, "time of flight")
    for y, x, height, width in np.random.default_rng(seed).integers(3, (90, 120, 12, 12), (9, 4)):
        capture.depth[y : y + height, x : x + width] = np.nan
    stream = up.stream(temporal=False)
    stream.fill_holes = True
    stream(capture.depth, capture.color, rig=rig)
    frame, fill = run_until(stream, "fill")
    before = frame.estimate.inverse.astype(float)
    fill()
    expected, holes = filling.filled(before, np.array(frame.color.cells)), np.isnan(before)
    assert np.isfinite(expected[holes]).mean() > 0.8
    assert share_differing(frame.estimate.inverse[holes], expected[holes], 1e-4) < 0.02
    np.testing.assert_array_equal(frame.estimate.inverse[~holes], before[~holes])
