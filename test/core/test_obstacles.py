"""What a robot must still see: rendered scenes, read by point samples with a little white noise."""

import cv2
import numpy as np
import pytest
from references.neighbours import spread
from scipy.spatial.transform import Rotation

from dsr_ros import Upsampler
from dsr_ros.simulation.rendering import BOX, CYLINDER, ROOM, Solid, render
from dsr_ros.simulation.sequences import registered_rig

ROWS, COLUMNS, NOISE = 64, 112, 0.002
CELL = 1 / (0.9 * COLUMNS)  # metres, at a range of one
LOOKS = "dark", "alike", None
pytestmark = pytest.mark.parametrize("scale", [1, 2, 4, 8])


@pytest.fixture(scope="module")
def up():
    return Upsampler(device="cpu")


def solid(kind, centre, halves, turn=(0, 0, 0)):
    axes = Rotation.from_rotvec(turn).as_matrix() * halves
    return Solid(kind, np.array(centre, float), axes, np.ones(3), np.ones((1, 1, 3), "f4"), 1.0)


def hall(ahead, floor=9.0):
    """Seen from the origin, with x to the right, y down and z ahead."""
    return solid(ROOM, (0, floor - 20, ahead - 20), (20, 20, 20))


class Scene:
    def __init__(self, up, scale, pitch=0.0):
        self.up, self.scale, self.rng = up, scale, np.random.default_rng(scale)
        self.rig, self.pose = registered_rig(COLUMNS * scale, ROWS * scale, scale), np.eye(4)
        self.pose[:3, :3] = Rotation.from_euler("XZ", (-pitch, 0.03)).as_matrix()

    def depth(self, solids, fine=False):
        camera = self.rig.color if fine else self.rig.depth
        return render(solids, camera, self.pose, np.zeros(3))[0]

    def picture(self, grey):
        grey = cv2.GaussianBlur(grey.astype(float), (0, 0), 0.6) + self.rng.normal(0, 2, grey.shape)
        return grey.clip(0, 255).astype(np.uint8)

    def frame(self, ground, things, look):
        depth = self.depth([ground, *things]) * self.rng.normal(1, NOISE, (ROWS, COLUMNS))
        covered = self.depth([ground, *things], True) < self.depth([ground], True)
        return depth, look and self.picture(160 - 120 * covered * (look == "dark"))

    def run(self, frames):
        stream = self.up.stream()
        return [stream(*frame, rig=self.rig).depth for frame in frames][-1]

    def lost(self, ground, things, result):
        """The share of clear readings near which no pixel keeps 70 % of their height."""
        height = 1 - self.depth([ground, *things]) / self.depth([ground])
        rise = cv2.dilate(1 - result / self.depth([ground], True), np.ones((3, 3)))
        highest = rise.reshape(ROWS, self.scale, COLUMNS, self.scale).max((1, 3))
        clear = height > 6 * NOISE
        assert clear.sum() > 30
        return np.mean((highest < 0.7 * height)[clear])


@pytest.mark.parametrize("lean", [0.04, 0.7])
def test_poles_just_before_a_wall_stay(up, scale, lean):
    scene, wall = Scene(up, scale), hall(2.1)
    upright = (Rotation.from_euler("z", lean) * Rotation.from_euler("x", np.pi / 2)).as_rotvec()
    poles = [solid(CYLINDER, (x, 0, 2), (CELL, CELL, 2), upright) for x in (-0.5, 0.03, 0.41)]
    for look in LOOKS:
        assert scene.lost(wall, poles, scene.run([scene.frame(wall, poles, look)])) <= 0.03


@pytest.mark.parametrize("frames", [1, 14])
def test_cables_on_a_bare_floor_stay_while_driving_at_them(up, scale, frames):
    scene, floor = Scene(up, scale, pitch=0.4), hall(15, floor=1)
    cables = [solid(CYLINDER, (0, 0.987, z), (0.013, 0.013, 3), (0, 1.5, 0)) for z in (1.9, 2.4, 3)]
    for look in LOOKS:
        seen = []
        for scene.pose[2, 3] in 0.02 * np.arange(frames):
            seen.append(scene.frame(floor, cables, look))
        assert scene.lost(floor, cables, scene.run(seen)) <= 0.05


@pytest.mark.parametrize("pitch", [2.5, 3.9, 6.3])
def test_a_mesh_keeps_its_area_and_leaves_nothing_flying(up, scale, pitch):
    scene, places = Scene(up, scale), np.arange(-1.3, 1.3, 2 * CELL * pitch)
    wires = [solid(BOX, (at, 0, 2), (CELL, 2, 1e-4)) for at in places]
    wires += [solid(BOX, (0, at, 2), (2, CELL, 1e-4)) for at in places]
    for look in LOOKS:
        frame = scene.frame(hall(3.5), wires, look)
        near, far = (np.abs(scene.run([frame]) / z - 1) < 0.03 for z in (2, 3.5))
        assert near.mean() > 0.8 * np.mean(frame[0] < 3)
        assert np.mean(~near & ~far) <= 0.001


def test_paint_on_a_floor_seen_from_low_down_stays_flat(up, scale):
    scene, floor = Scene(up, scale, pitch=0.1), hall(19, floor=0.2)
    truth = scene.depth([floor], True)
    result = scene.run([(scene.depth([floor]), scene.picture(40 + 150 * (truth % 0.4 < 0.15)))])
    assert (0.2 * np.abs(result / truth - 1))[truth < 3].max() < 0.001  # metres of height


def test_what_is_too_close_never_becomes_free_space(up, scale):
    scene = Scene(up, scale)
    depth, color = scene.frame(hall(3), [], "alike")
    depth[20, 30] = depth[40, 50:52] = -np.inf
    assert np.isnan(scene.run([(depth, color)])[spread(depth < 0, scale)]).all()


def test_far_speckles_do_not_grow(up, scale):
    scene = Scene(up, scale)
    depth, _ = scene.frame(hall(1), [], None)
    depth[3::7, 2::9] = 6
    color = scene.picture(scene.rng.choice([20, 200], scene.rig.color.shape))
    assert not (scene.run([(depth, color)]) > 1.1)[spread(depth < 2, scale)].any()


@pytest.mark.parametrize("greys", [(220, 25, 130), (230, 130, 30)])
def test_a_pole_between_near_and_far_is_not_taken_for_a_mixed_pixel(up, scale, greys):
    scene = Scene(up, scale)
    part = np.sign(np.arange(COLUMNS) - 50)[None].repeat(ROWS, 0) + 1
    depth = scene.frame(hall(1), [], None)[0] * 2**part
    result = scene.run([(depth, spread(np.uint8(greys)[part], scale))])
    assert np.mean(result[spread(part == 1, scale)] > 2.1) <= 0.1


@pytest.mark.parametrize(
    "ranges",
    [[None] * 12 + [1.96], [1.96] * 12 + [None], np.linspace(1.8, 1.72, 17)],
    ids=["appears", "is taken away", "comes closer"],
)
def test_history_neither_delays_a_panel_nor_leaves_its_ghost(up, scale, ranges):
    scene, wall = Scene(up, scale), hall(2, floor=0.5)
    panels = [[solid(BOX, (0, 0, z), (0.25, 0.25, 1e-4))] if z else [] for z in ranges]
    result = scene.run([scene.frame(wall, panel, "alike") for panel in panels])
    middle = np.s_[24 * scale : 40 * scale, 48 * scale : 64 * scale]
    assert abs(np.mean((result / scene.depth([wall, *panels[-1]], True))[middle]) - 1) < 0.004
