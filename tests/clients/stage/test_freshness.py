import pytest

from cytoloop_client.stage.freshness import Freshness
from support.rig import seen

NOW = 1.8e9


def after_ten_frames(interval, stamp=lambda moment: None):
    freshness = Freshness()
    for moment in (interval * frame for frame in range(10)):
        freshness.note(seen(time=stamp(moment)), moment, NOW + moment)
    return freshness


@pytest.mark.parametrize("interval", [0.1, 300])
def test_a_position_is_good_for_three_frame_intervals(interval):
    freshness = after_ten_frames(interval)
    assert freshness.is_fresh(11.9 * interval)
    assert not freshness.is_fresh(12.1 * interval)


def test_time_spent_in_the_daemon_counts():
    freshness = after_ten_frames(1)
    freshness.note(seen(latency=4), 10, NOW + 10)
    assert not freshness.is_fresh(10)


def test_a_frame_that_was_held_up_on_its_way_is_stale():
    freshness = after_ten_frames(1, lambda moment: moment + 500)
    assert freshness.is_fresh(9)
    freshness.note(seen(time=510), 20, NOW + 20)
    assert not freshness.is_fresh(20)


def test_unix_stamps_show_even_a_steady_lag():
    assert after_ten_frames(1, lambda moment: NOW + moment).is_fresh(9)
    assert not after_ten_frames(1, lambda moment: NOW + moment - 60).is_fresh(9)


@pytest.mark.parametrize(
    "stamp",
    [lambda moment: 7, lambda moment: moment % 4, lambda moment: 300 * moment],
    ids=["stuck", "restarting", "simulated"],
)
def test_an_odd_camera_clock_does_not_make_frames_stale(stamp):
    assert after_ten_frames(1, stamp).is_fresh(9)


def test_a_camera_clock_may_drift_for_days():
    freshness = Freshness()
    for moment in range(0, 300_000, 300):
        freshness.note(seen(time=moment * 0.9999), moment, NOW + moment)
    assert freshness.age(moment) == pytest.approx(0, abs=0.01)
