import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cytoloop_client import Calibration, Event
from cytoloop_client.stage import Limits, Steering, Stopped
from support.rig import FIELD, PLAIN, SCALE, Loop, seen, wander

FAR = Limits(travel=math.inf)
TURNED = Calibration(matrix=((0.3, 0.4), (0.4, -0.3)))
WRONG = {
    "x flipped": [[-1, 0], [0, 1]],
    "y flipped": [[1, 0], [0, -1]],
    "both flipped": [[-1, 0], [0, -1]],
    "axes swapped": [[0, 1], [1, 0]],
    "turned": [[0, -1], [1, 0]],
    "stronger objective": [[0.25, 0], [0, 0.25]],
}


def answer(steering, positions, now=0, here=None):
    steering.observe(positions, now)
    return steering.propose(lambda: here or (positions.stage_x, positions.stage_y))


@pytest.fixture
def steering():
    return Steering("a", PLAIN)


def test_the_target_is_absolute_and_from_the_frames_own_position():
    target = answer(Steering("a", TURNED), seen((10, 20), stage=(100, 200)), here=(101, 200))
    assert target == pytest.approx((111, 198))
    assert {type(value) for value in target} == {float}


def test_a_cell_within_the_dead_band_is_left_alone(steering):
    assert answer(steering, seen((4, 0))) is None
    assert answer(Steering("a", PLAIN, Limits(dead_band=1)), seen((4, 0))) == (2, 0)


def test_a_step_is_at_most_half_a_field(steering):
    assert math.hypot(*answer(steering, seen((120, 120)))) == pytest.approx(SCALE * FIELD / 2)


def test_a_fast_cell_stays_central_though_moves_come_two_frames_late():
    loop = Loop(TURNED.matrix, TURNED, FAR, backlash=1).run(wander(0, 500))
    assert max(loop.offsets) < FIELD / 4
    assert loop.steering.flight.delay == pytest.approx(3, abs=0.5)


def test_the_loop_settles():
    loop = Loop(start=(60, -40)).run(np.zeros((60, 2)))
    assert len(loop.moves) == 1
    assert loop.offsets[-1] < 0.1


def test_the_lead_makes_up_for_the_delay():
    loop = Loop(limits=FAR).run(np.tile([8, 0], (60, 1)))
    assert max(loop.offsets[40:]) < 3  # unled, it would trail by 24


def test_frames_exposed_during_a_move_do_not_mislead(steering):
    target = answer(steering, seen((40, 0)))
    steering.commit(target)
    assert answer(steering, seen((-90, 70), stage=(3, 0), frame=1, flaw="moving")) is None
    assert answer(steering, seen((0, 0), stage=target, frame=2)) is None
    assert steering.state == "following"


@pytest.mark.parametrize(
    ("stage", "walk"),
    [
        ({"delay": 0.5, "backlash": 4}, {"speed": 8, "persistence": 0.5}),
        ({"delay": 0.5, "backlash": 8}, {"speed": 1}),
        ({"delay": 5, "speed": 2, "backlash": 2}, {"speed": 1, "persistence": 60}),
    ],
    ids=["erratic time-lapse", "worn gears", "slow stage"],
)
def test_a_poor_stage_is_no_reason_to_stop(stage, walk):
    for seed in range(3):
        assert max(Loop(limits=FAR, **stage).run(wander(seed, 200, **walk)).offsets) < FIELD / 6


def test_a_jolt_is_corrected_and_not_taken_for_a_fault():
    steps = wander(0, 60, speed=2)
    steps[30] += 50
    assert max(Loop().run(steps).offsets[40:]) < 15


@pytest.mark.parametrize("speed", [0.5, 8])
@pytest.mark.parametrize("fault", WRONG)
def test_a_wrong_calibration_stops_within_five_moves(fault, speed):
    for seed in range(10):
        loop = Loop(SCALE * np.array(WRONG[fault]))
        with pytest.raises(Stopped, match="error grow"):
            loop.run(wander(seed, 500, speed))
        assert len(loop.moves) <= 5


def test_a_calibration_that_goes_wrong_midway_stops():
    loop = Loop().run(wander(0, 100, speed=2))
    here = np.array(loop.stage.true_position())
    loop.matrix, loop.place, before = -loop.matrix, 2 * here - loop.place, len(loop.moves)
    with pytest.raises(Stopped, match="error grow"):
        loop.run(wander(1, 100, speed=2))
    assert len(loop.moves) - before <= 10


def test_a_speck_on_the_camera_is_not_chased(steering):
    stage = (0, 0)
    with pytest.raises(Stopped, match="error grow"):
        for frame in range(5):
            stage = answer(steering, seen((40, 0), stage, frame))
            steering.commit(stage)


def test_it_stops_if_each_of_the_first_moves_throws_the_tracker(steering):
    stage = (0, 0)
    with pytest.raises(Stopped, match="error grow"):
        for frame in range(0, 400, 100):
            stage = answer(steering, seen((8, 0), stage, frame))
            steering.commit(stage)
            steering.observe(seen(stage=stage, frame=frame + 1, state="uncertain"), 0)


def test_a_stage_that_does_not_arrive_is_sent_no_more_orders():
    loop = Loop(start=(40, 0), delay=1e9)
    with pytest.raises(Stopped, match="stuck"):
        loop.run(wander(0, 50, speed=1))
    assert len(loop.moves) == 1


def test_the_travel_range_is_never_left():
    loop = Loop()
    with pytest.raises(Stopped, match="travel range of 2000 um"):
        loop.run(np.tile([12, 0], (400, 1)))
    assert 1950 < max(x for x, _ in loop.moves) - loop.moves[0][0] <= 2000


@pytest.mark.parametrize(
    "trouble", [{"state": "uncertain"}, {"flaw": "dark"}, {"flaw": "defocused"}], ids=str
)
def test_it_pauses_for_as_long_as_there_is_doubt(steering, trouble):
    for frame in range(100):
        assert answer(steering, seen((40, 0), frame=frame, **trouble), now=frame) is None
    assert steering.state == "paused"
    assert answer(steering, seen((40, 0), frame=100), now=100) == (20, 0)


@pytest.mark.parametrize(("interval", "last_frame"), [(0.5, 21), (300, 5)])
def test_a_lost_cell_is_waited_for_in_both_seconds_and_frames(steering, interval, last_frame):
    for frame in range(last_frame):
        assert answer(steering, seen((40, 0), state="lost"), now=frame * interval) is None
    assert steering.state == "lost"
    with pytest.raises(Stopped, match="lost for over 10 s"):
        steering.observe(seen(state="lost"), now=last_frame * interval)


def test_a_cell_that_is_found_again_has_its_full_time_next_time(steering):
    for frame in range(60):
        steering.observe(seen(frame=frame, state="lost" if frame % 9 else "tracking"), now=frame)
    assert steering.state == "lost"


def test_the_jump_to_a_daughter_is_not_taken_for_speed(steering):
    for frame in range(3):
        assert answer(steering, seen(frame=frame)) is None
    assert answer(steering, seen((12, 0), frame=3, cell=2)) == (6, 0)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"optics": "40x"}, "objective"),
        ({"pixel_size": 0.25}, "objective"),
        ({"shape": (128, 128)}, "size"),
        ({"run": "next"}, "another run"),
        ({"stage_x": None}, "stage_x"),
        ({"stage_x": math.nan}, "stage_x"),
        ({"stage_x": 500}, "something else has moved"),
        ({"cells": [], "events": [Event("left", 1)]}, "left the field"),
        ({"cells": [], "events": [Event("died", 1)]}, "died"),
        ({"label": "b"}, "no longer tracked"),
    ],
    ids=str,
)
def test_it_stops_for_good_and_says_why(steering, change, reason):
    steering.commit(answer(steering, seen((40, 0))))
    for positions in (seen((40, 0), frame=1, **change), seen((40, 0), frame=2)):
        with pytest.raises(Stopped, match=reason):
            answer(steering, positions)


@pytest.mark.parametrize("here", [(5000, 0), (math.nan, 0)])
def test_no_move_is_made_while_stage_and_frames_disagree(steering, here):
    with pytest.raises(Stopped, match="the frames say"):
        for frame in range(20):
            assert answer(steering, seen((40, 0), frame=frame), frame, here) is None


@pytest.mark.parametrize("matrix", [((0, 0), (0, 0)), ((1, 1), (1, 1)), ((math.nan, 0), (0, 1))])
def test_an_impossible_calibration_is_refused(matrix):
    with pytest.raises(ValueError, match="calibrate"):
        Steering("a", Calibration(matrix=matrix))


@pytest.mark.parametrize("value", [0, -1, math.nan])
def test_a_limit_must_be_positive(value):
    with pytest.raises(ValueError, match="max step must be above 0"):
        Limits(max_step=value)


offsets = st.floats(-300, 300) | st.sampled_from([math.nan, math.inf])
frames = st.fixed_dictionaries(
    {
        "offset": st.tuples(offsets, offsets),
        "frame": st.integers(0, 50),
        "state": st.sampled_from(["tracking"] * 4 + ["uncertain", "lost"]),
        "flaw": st.sampled_from([None] * 4 + ["moving", "dark"]),
        "cell": st.integers(1, 2),
    }
)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(frames, min_size=8, max_size=20), st.integers(0, 3))
def test_whatever_the_tracker_says_every_move_is_within_the_limits(reports, late):
    steering = Steering("a", TURNED, Limits(max_step=30, travel=70))
    targets = [(0.0, 0.0)] * (late + 1)
    for report in reports:
        stage = targets[-1 - late]
        try:
            target = answer(steering, seen(stage=stage, **report))
        except Stopped:
            return
        if target:
            steering.commit(target)
            assert (report["state"], report["flaw"]) == ("tracking", None)
            assert max(math.dist(target, stage), math.dist(target, targets[-1])) < 30.001
            assert math.hypot(*target) <= 70
        targets.append(target or targets[-1])
