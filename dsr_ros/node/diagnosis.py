"""How the node is doing, in one line and in figures."""

from collections.abc import Iterator

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from dsr_ros.node.health import BAD_IMAGE, BUSY, FAILED, NO_CALIBRATION, TOO_OLD, Health, Rate
from dsr_ros.node.inputs import Inputs

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR

_LOSS = 0.2  # the share of frames that may go missing with no warning
_DELAY = 0.25  # seconds that a frame may spend in the node, or on its way there
_OTHER_CLOCK = 10.0  # seconds; a stamp that is older tells of another clock, not of a delay
_FASTER = "lower output_fraction or the camera's rate, or use a GPU"


def judge(inputs: Inputs, health: Health) -> tuple[bytes, str]:
    """The level, and the most important thing to say. OK means that a consumer is well served."""
    depth = inputs.followers["depth"]
    if inputs.resting:
        idle = "idle, since nobody subscribes to depth_upsampled/*"
        return (ERROR, depth.absence) if depth.absence else (OK, idle)
    if inputs.woken.active and not health.published.active:
        return WARN, "waking up, since somebody has subscribed"
    if not depth.rate.active:
        return ERROR, depth.silence
    problem = next(_Examination(inputs, health).problems(), None)
    if not health.published.active:
        return ERROR, problem or "a frame is taking long; a new size has to be prepared once"
    return (WARN, problem) if problem else (OK, "publishing")


class _Examination:
    """Each method yields the problems of one kind, with their remedies."""

    def __init__(self, inputs: Inputs, health: Health) -> None:
        self._inputs, self._health, self._settings = inputs, health, inputs.source.settings
        self._depth, self._color = inputs.followers["depth"], inputs.followers.get("color")

    def problems(self) -> Iterator[str]:
        """The worst first."""
        for kind in self._faults, self._values, self._transport, self._pace, self._guidance:
            yield from kind()

    def _current(self, rate: Rate) -> bool:
        return rate.total > 0 and rate.idle < self._depth.rate.idle + 1

    def _faults(self) -> Iterator[str]:
        drops = self._health.drops
        for cause in sorted((BAD_IMAGE, NO_CALIBRATION, FAILED), key=lambda c: drops[c].idle):
            if self._current(drops[cause]):
                yield self._health.reasons[cause]

    def _values(self) -> Iterator[str]:
        if self._health.range_problem:
            yield self._health.range_problem
        if self._health.valid.median == 0:
            yield "no pixel is valid; check depth_unit, min_range, max_range and the extrinsics"

    def _transport(self) -> Iterator[str]:
        # A driver sends a camera_info with each image, and those are too small to get lost.
        followers = self._inputs.followers
        for name in filter(followers.get, ("depth", "color")):
            images, infos = followers[name], followers[f"{name} info"]
            if images.rate.active and (
                lost := _share_missing(images.rate.recent, infos.rate.recent)
            ):
                yield (
                    f"{lost:.0%} of the frames on {images.topic} do not arrive, to judge by its "
                    "camera_info; if the driver sends them, give it the transport profile"
                )
        if _DELAY < (age := self._inputs.age.median) < _OTHER_CLOCK:
            yield (
                f"frames are {age * 1e3:.0f} ms old when they arrive; check the driver, the "
                "network, and that the camera's clock is this machine's"
            )

    def _pace(self) -> Iterator[str]:
        health, settings = self._health, self._settings
        compute, delay = health.compute.median, health.published.median
        cause = f"each takes {compute * 1e3:.0f} ms to compute; {_FASTER}"
        late = "they wait for their colour; lower color_wait, or make the colour come sooner"
        dropped = health.drops[BUSY].recent + health.drops[TOO_OLD].recent
        share = _share_missing(health.published.recent, health.published.recent + dropped)
        if self._current(health.drops[TOO_OLD]):
            why = late if health.held.median > settings.max_age / 2 else _FASTER
            yield f"frames are dropped for being older than max_age: {why}"
        if share and self._current(health.drops[BUSY]) and health.compute.active:
            yield f"{share:.0%} of the frames are dropped: {cause}"
        if delay > _DELAY:
            why = late if health.held.median > compute else cause
            yield f"frames spend {delay * 1e3:.0f} ms in the node: {why}"

    def _guidance(self) -> Iterator[str]:
        health, color = self._health, self._color
        unguided = color is not None and self._current(health.self_guided)
        if color and unguided and not self._current(color.rate):
            yield f"running self-guided: {color.silence}"
        if self._current(health.by_arrival):
            yield "the stamps stand still, so frames are paired by arrival; check the driver"
        if not (color and unguided):
            return
        if self._inputs.calibration.color_problem:
            yield f"running self-guided: {self._inputs.calibration.color_problem}"
        if color.rate.hertz < (1 - _LOSS) * self._depth.rate.hertz:
            yield (
                f"some frames run self-guided: colour comes at {color.rate.hertz:.0f} Hz and depth "
                f"at {self._depth.rate.hertz:.0f} Hz; raise the colour's rate, or shorten its "
                "exposure"
            )
        if abs(health.skew.median) > self._settings.max_skew:
            yield (
                f"running self-guided: depth is stamped {health.skew.median * 1e3:+.0f} ms from "
                "the nearest colour; see max_skew, stamp_offset and color_wait"
            )
        yield "some frames run self-guided: their colour is lost or misses color_wait"


def _share_missing(count: int, expected: int) -> float:
    """0 unless it is too large a share, of more frames than a window's ends can account for."""
    missing = expected - count
    return missing / expected if missing > max(2, _LOSS * expected) else 0.0


def figures(inputs: Inputs | None, health: Health, path: str) -> list[KeyValue]:
    followers = inputs.followers if inputs else {}
    values = {
        "path": path,
        **{f"{name} rate (Hz)": f"{each.rate.hertz:.1f}" for name, each in followers.items()},
        "stamp skew (ms)": f"{health.skew.median * 1e3:.1f}",
        "output rate (Hz)": f"{health.published.hertz:.1f}",
        "delay (ms)": f"{health.published.median * 1e3:.1f}",
        "compute (ms)": f"{health.compute.median * 1e3:.1f}",
        "valid pixels (%)": f"{health.valid.median * 100:.1f}",
        "published": health.published.total,
        "self-guided": health.self_guided.total,
        **{f"dropped: {cause}": rate.total for cause, rate in health.drops.items()},
    }
    return [KeyValue(key=key, value=str(value)) for key, value in values.items()]
