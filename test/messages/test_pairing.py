import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_messages import Message, header

from dsr_ros.messages import Pairer, Settings, nanoseconds


def at(milliseconds):
    return Message(header=header(100 + milliseconds / 1000), ms=milliseconds)


def play(events, flush=True, **values):
    pairer, pairs = Pairer(Settings(**values)), []
    for kind, ms in events:
        pairs += (pairer.add_depth if kind == "d" else pairer.add_color)(at(ms))
    return pairs + (pairer.flush() if flush else [])


def partners(pairs):
    return [(pair.depth.ms, pair.color and pair.color.ms) for pair in pairs]


def streams(depths, colors, lateness=0):
    """In the order of arrival, with colour arriving this late."""
    events = [(ms, "d", ms) for ms in depths] + [(ms + lateness, "c", ms) for ms in colors]
    return [event[1:] for event in sorted(events)]


@pytest.mark.parametrize("lateness", [-80, 0, 5, 80])
def test_a_millisecond_apart_every_frame_pairs_and_takes_the_colour_stamp(lateness):
    pairs = play(streams(range(1, 330, 33), range(0, 330, 33), lateness), flush=False)
    assert partners(pairs) == [(ms + 1, ms) for ms in range(0, 330, 33)]
    assert all(pair.stamp is pair.color.header.stamp for pair in pairs)


def test_the_nearest_colour_wins_over_the_first_within_reach():
    assert partners(play(streams([51], [0, 33, 66], lateness=0)))[0] == (51, 66)


def test_an_offset_restores_the_pairs_and_the_skew_shows_the_need():
    events = streams(range(50, 700, 67), range(0, 700, 67))
    assert {pair.skew for pair in play(events)} == {-0.017}
    assert all(d - c == 50 for d, c in partners(play(events, stamp_offset=0.05)))


def test_depth_flows_without_waiting_once_colour_has_stopped_and_pairs_again():
    events = streams(range(0, 3000, 100), [0, 100])
    pairs = play(events, flush=False)
    assert [pair.color is None for pair in pairs] == [False] * 2 + [True] * 28
    assert pairs[-1].stamp is pairs[-1].depth.header.stamp
    events += [("c", 3000), ("d", 3100), ("c", 3100)]
    assert partners(play(events, flush=False))[-1] == (3100, 3100)


def test_live_depth_waits_only_so_long():
    pairer = Pairer(Settings())
    assert pairer.add_depth(at(0), arrival=5.0) == pairer.flush(arrived_before=4.9) == []
    assert partners(pairer.flush(arrived_before=5.1)) == [(0, None)]


@pytest.mark.parametrize("lateness", [-10, 10])
@pytest.mark.parametrize("start", [0, 60_000])
def test_jumps_in_time_lose_no_pair(start, lateness):
    before, after = range(5000, 5200, 33), range(start, start + 200, 33)
    pairs = play(streams(before, before, lateness) + streams(after, after, lateness))
    assert partners(pairs) == [(ms, ms) for ms in (*before, *after)]


def test_faster_depth_keeps_its_stamps_rising():
    pairs = play(streams(range(1, 330, 11), range(0, 340, 33)))
    stamps = [nanoseconds(Message(header=pair)) for pair in pairs]
    assert all(pair.color for pair in pairs)
    assert stamps == sorted(set(stamps))
    assert sum(pair.color_stamp for pair in pairs) == 10


def test_depth_may_keep_its_stamp():
    (pair,) = play([("c", 0), ("d", 1)], keep_depth_stamp=True)
    assert pair.color and pair.stamp is pair.depth.header.stamp


def test_a_camera_without_colour_never_waits():
    assert partners(play([("d", 0)], flush=False, scale=4)) == [(0, None)]


@given(st.lists(st.tuples(st.sampled_from("dc"), st.integers(0, 150) | st.integers(0, 9000))))
def test_in_any_order_each_depth_comes_out_once_and_never_with_far_colour(events):
    pairs = play(events)
    found = partners(pairs)
    assert [depth for depth, _ in found] == [ms for kind, ms in events if kind == "d"]
    stamped = partners(pair for pair in pairs if not pair.by_arrival)
    assert all(color is None or abs(depth - color) <= 20 for depth, color in stamped)


@given(st.sets(st.integers(0, 900)), st.sets(st.integers(0, 27)), st.integers(-99, 99))
def test_the_partner_is_the_nearest_colour_whatever_its_lateness(depths, frames, lateness):
    colors = [-66, -33, *(33 * frame for frame in frames)]
    for depth, color in partners(play(streams(depths, colors, lateness))):
        nearest = min(colors, key=lambda ms: abs(ms - depth))
        assert color == (nearest if abs(nearest - depth) <= 20 else None)


def arrivals(depths, colors, lateness, stamps=(None, None), **options):
    """Each pair with the millisecond at which it came out. A stream's stamp may stand still."""
    pairer, released = Pairer(Settings(), **options), []
    for kind, ms in streams(depths, colors, lateness):
        now, message = ms + lateness * (kind == "c"), at(ms)
        if (still := stamps[kind == "c"]) is not None:
            message.header = header(still)
        add = pairer.add_depth if kind == "d" else pairer.add_color
        released += [(pair, now) for pair in add(message, now / 1000)]
    return released + [(pair, None) for pair in pairer.flush()]


@pytest.mark.parametrize("every", [2, 3, 6])
def test_live_depth_does_not_wait_for_slower_colour_that_is_not_due(every):
    depths = range(0, 2000, 33)
    released = arrivals(depths, depths[::every], lateness=4, live=True)
    expected = [(ms, None if ms % (33 * every) else ms) for ms in depths]
    assert partners(pair for pair, _ in released) == expected
    assert max(now - pair.depth.ms for pair, now in released[4 * every :]) == 4


@pytest.mark.parametrize("stamps", [(0, 0), (7, 7), (0, None), (None, 0)])
@pytest.mark.parametrize(("period", "lateness"), [(33, -12), (33, 0), (33, 12), (200, 60)])
def test_stamps_that_stand_still_pair_by_arrival_until_the_colour_dies(stamps, period, lateness):
    depths = range(0, 60 * period, period)
    pairs = [pair for pair, _ in arrivals(depths, depths[:10], lateness, stamps)]
    assert partners(pairs)[2:] == [(ms, ms if ms in depths[:10] else None) for ms in depths[2:]]
    assert all(color in (None, depth) for depth, color in partners(pairs))
    assert all(pair.by_arrival for pair in pairs[2:])
    if None in stamps:
        assert all(pair.stamp.sec for pair in pairs[2:10])


def test_colour_that_is_sent_again_under_its_old_stamp_guides_nothing():
    depths = range(0, 330, 33)
    pairs = [pair for pair, _ in arrivals(depths, depths, 2, stamps=(None, 100))]
    assert [pair.color is not None for pair in pairs] == [True] + [False] * 9


def test_the_depth_view_keeps_the_depth_stamp():
    (pair,) = play([("c", 0), ("d", 1)], view="depth")
    assert pair.color and pair.stamp is pair.depth.header.stamp
