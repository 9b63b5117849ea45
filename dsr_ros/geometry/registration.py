"""Move depth into another camera.

Each reading is drawn as a small tilted patch, one source pixel wide, into three z-buffers:
the patch itself; a rim that closes cracks towards neighbours on the same surface; and missing
readings, which hide what is behind them because something may be there.
"""

import math

import numpy as np

from dsr_ros.compute.backend import Backend, Step, kernel
from dsr_ros.compute.common import NAN, exp, extremes, otherwise, slope
from dsr_ros.compute.cpu import CpuBackend
from dsr_ros.compute.lanes import (
    Plane,
    Vec,
    anywhere,
    floor,
    gather,
    known,
    load,
    load_one,
    maximum,
    minimum,
    scatter_min,
    splat,
    store,
    where,
)
from dsr_ros.errors import DsrError
from dsr_ros.geometry.camera import Camera
from dsr_ros.geometry.domain import Domain, reading
from dsr_ros.geometry.rig import IDENTITY, Rig

SAME_SURFACE = 3.0  # per cent
NEARER = 1 - SAME_SURFACE / 100
RIM = 0.7  # source pixels from a patch's centre
LENS_SAMPLES = 4096
FX, FY, CX, CY, TX, TY, TZ, P1, P2 = range(9)  # the target camera's numbers


@kernel
def calibrate(y: int, x: int, raw: Plane, gain: Plane, z: Plane, near: float, far: float) -> None:
    value = reading(raw, y, x) * load(gain, y, x)
    store(z, y, x, where((value >= near) & (value <= far), value, NAN))


@kernel
def project(
    rays: Plane, y: int, x: int, dy: int, dx: int, rows: int, z: Vec, camera: Plane, lens: Plane,
    distorted: int,
) -> tuple[Vec, Vec, Vec]:  # fmt: skip
    """Pixel and depth, in the target, of the point at depth z halfway to a neighbour's ray."""
    half = 0.5 * z
    px = half * (load(rays, y, x) + load(rays, y + dy, x + dx))
    py = half * (load(rays, y + rows, x) + load(rays, y + rows + dy, x + dx))
    pz = half * (load(rays, y + 2 * rows, x) + load(rays, y + 2 * rows + dy, x + dx))
    pz += load_one(camera, 0, TZ)
    inverse = where(pz > 0, 1 / pz, NAN)
    u = (px + load_one(camera, 0, TX)) * inverse
    v = (py + load_one(camera, 0, TY)) * inverse
    if distorted:
        square = u * u + v * v
        place = minimum(LENS_SAMPLES * square / (1 + square), LENS_SAMPLES - 1)
        index = floor(place)
        gain = gather(lens, splat(0), index) + gather(lens, splat(1), index) * (place - index)
        p1 = load_one(camera, 0, P1)
        p2 = load_one(camera, 0, P2)
        gain += 2 * (p1 * v + p2 * u)
        u = gain * u + p2 * square
        v = gain * v + p1 * square
    u = u * load_one(camera, 0, FX) + load_one(camera, 0, CX)
    return u, v * load_one(camera, 0, FY) + load_one(camera, 0, CY), pz


@kernel
def extent(depth: Plane, y: int, x: int, dy: int, dx: int, rise: Vec, free: float) -> Vec:
    """How far a patch reaches towards a neighbour."""
    step = load(depth, y + dy, x + dx) - load(depth, y, x) - rise
    return where(abs(step) < SAME_SURFACE, RIM, free)


@kernel
def draw(
    y: int,
    x: int,
    depth: Plane,
    rays: Plane,
    rows: int,
    camera: Plane,
    lens: Plane,
    distorted: int,
    layers: Plane,
    height: int,
    width: int,
    free: float,
    largest: float,
) -> None:
    centre = load(depth, y, x)
    level = centre
    if anywhere(~known(centre)):
        low, high = extremes(depth, y, x)
        level = otherwise(centre, where(low <= high, low, NAN))
    z = exp(level * 0.01)
    gx = slope(depth, y, x, 0, 1)
    gy = slope(depth, y, x, 1, 0)
    u, v, z0 = project(rays, y, x, 0, 0, rows, z, camera, lens, distorted)
    ua, va, za = project(rays, y, x, 0, 1, rows, z * (1 + gx * 0.005), camera, lens, distorted)
    ub, vb, zb = project(rays, y, x, 1, 0, rows, z * (1 + gy * 0.005), camera, lens, distorted)
    area = (ua - u) * (vb - v) - (ub - u) * (va - v)
    reach = 2 * maximum(RIM, free)
    across = reach * (abs(ua - u) + abs(ub - u))
    down = reach * (abs(va - v) + abs(vb - v))
    first = maximum(-floor(across - u), 0)
    last = where((area > 0) & (across + down < largest), minimum(u + across, width - 1), -1)
    row = maximum(-floor(down - v), 0)
    bottom = where(first <= last, minimum(v + down, height - 1), -1)
    left = -extent(depth, y, x, 0, -1, -gx, free)
    right = extent(depth, y, x, 0, 1, gx, free)
    above = -extent(depth, y, x, -1, 0, -gy, free)
    below = extent(depth, y, x, 1, 0, gy, free)
    inverse = 0.5 / area
    while anywhere(row <= bottom):
        column = first
        while anywhere((column <= last) & (row <= bottom)):
            a = ((column - u) * (vb - v) - (row - v) * (ub - u)) * inverse
            b = ((row - v) * (ua - u) - (column - u) * (va - v)) * inverse
            inside = (a >= left) & (a <= right) & (b >= above) & (b <= below)
            core = maximum(abs(a), abs(b)) <= 0.5
            layer = where(known(centre), where(core, 0, height), 2 * height)
            value = z0 + 2 * (a * (za - z0) + b * (zb - z0))
            drawn = inside & (column <= last) & (row <= bottom) & (value > 0)
            scatter_min(layers, row + layer, column, value, drawn)
            column += 1
        row += 1


@kernel
def resolve(y: int, x: int, layers: Plane, height: int, z: Plane) -> None:
    """Pick each pixel's depth, and clear the z-buffers for the next frame."""
    core = load(layers, y, x)
    rim = load(layers, y + height, x)
    value = where(rim < NEARER * core, rim, otherwise(core, rim))
    store(z, y, x, where(NEARER * load(layers, y + 2 * height, x) < value, NAN, value))
    for layer in range(3):
        store(layers, y + layer * height, x, NAN)


def registration(
    backend: Backend, rig: Rig, target: Camera, raw: Plane
) -> tuple[Plane, list[Step]]:
    """The depth `raw` as `target` sees it from the colour camera's pose, and the steps to it."""
    unit = rig.unit or (0.001 if raw.dtype == np.uint16 else 1.0)
    source, z, steps = rig.depth, raw, []
    if rig.radial or rig.min_range > 0 or rig.max_range < math.inf:
        gain = backend.plane(source.shape, 1)
        if rig.radial:
            gain = backend.constant(1 / np.hypot(1, np.hypot(*source.rays())))
        z, limits = backend.plane(source.shape), (rig.min_range / unit, rig.max_range / unit)
        steps.append(backend.bind(calibrate, source.shape, raw, gain, z, *limits))
    if _coincide(rig, target):
        return z, steps

    depth, entering = Domain(backend, logarithmic=True).enter(z)
    v, u = np.indices((source.height + 1, source.width + 1), np.float64)
    x, y = source.unproject(u, v)
    rays = np.einsum("ij,jyx->iyx", np.reshape(rig.rotation, (3, 3)), [x, y, np.ones_like(x)])
    shift = [metres / unit for metres in rig.translation]
    camera = [target.fx, target.fy, target.cx, target.cy, *shift, *target.tangential]
    place = np.arange(LENS_SAMPLES + 1) / LENS_SAMPLES
    lens = target.radial_gain(place / (1 - place + 1e-9))
    zoom = math.sqrt(target.fx * target.fy / (source.fx * source.fy))
    layers = backend.plane((3 * target.height, target.width), NAN)
    result = backend.plane(target.shape)
    drawing = backend.bind(
        draw,
        source.shape,
        depth,
        backend.constant(np.vstack(list(rays)), NAN),
        source.height + 1,
        backend.constant(np.array([camera])),
        backend.constant(np.array([lens[:-1], np.diff(lens)])),
        int(target != target.pinhole),
        layers,
        *target.shape,
        max(0.5, 0.51 / zoom),  # so that a thin pole or hole never slips between target pixels
        8 * max(zoom, 1.0),
    )
    resolving = backend.bind(resolve, target.shape, layers, target.height, result)
    return result, [*steps, *entering, drawing, resolving]


def register(depth: np.ndarray, rig: Rig) -> np.ndarray:
    """Plain registration: depth on `rig.output`'s grid, with no network and no refinement."""
    if depth.shape != rig.depth.shape:
        raise DsrError(f"the depth's shape is {depth.shape}, but the rig's is {rig.depth.shape}")
    backend, whole = CpuBackend(), depth.dtype == np.uint16
    raw = backend.plane(rig.depth.shape, 0, np.uint16 if whole else np.float32)
    raw[...] = depth
    z, steps = registration(backend, rig, rig.output, raw)
    for step in steps:
        step()
    valid = (z > 0) & (z < (65535.5 if whole else math.inf))
    return np.where(valid, z.round() if whole else z, 0 if whole else NAN).astype(depth.dtype)


def _coincide(rig: Rig, target: Camera) -> bool:
    a, b = rig.depth, target
    return (
        (a.shape, a.distortion, a.fisheye) == (b.shape, b.distortion, b.fisheye)
        and np.allclose([a.fx, a.fy, a.cx, a.cy], [b.fx, b.fy, b.cx, b.cy], rtol=0, atol=0.01)
        and np.allclose([*rig.rotation, *rig.translation], [*IDENTITY, 0, 0, 0], rtol=0, atol=1e-6)
    )
