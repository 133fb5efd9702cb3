import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cytoloop_client import Calibration, Cell, Event
from cytoloop_client.messages import Edit
from cytoloop_client.stage import Limits, Steering, Stopped
from support.rig import FIELD, PLAIN, SCALE, Loop, answer, seen, wander

FAR = Limits(travel=math.inf)
TURNED = Calibration(matrix=((0.3, 0.4), (0.4, -0.3)))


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


def test_a_step_is_at_most_a_fifth_of_the_field_at_first_and_then_half(steering):
    assert math.hypot(*answer(steering, seen((120, 120)))) == pytest.approx(SCALE * FIELD / 5)
    loop = Loop(delay=0.5).run(wander(0, 20)).run([(120, 120)])
    assert math.dist(*loop.moves[-2:]) == pytest.approx(SCALE * FIELD / 2)


def test_a_fast_cell_stays_central_though_moves_come_two_frames_late():
    loop = Loop(TURNED.matrix, TURNED, FAR, backlash=1).run(wander(0, 500))
    assert max(loop.offsets) < FIELD / 4
    assert loop.steering.pending.delay == pytest.approx(3, abs=0.5)


def test_the_loop_settles():
    loop = Loop(start=(40, -30)).run(np.zeros((60, 2)))
    assert len(loop.moves) == 1
    assert loop.offsets[-1] < 0.1


def test_the_lead_makes_up_for_the_delay():
    loop = Loop(limits=FAR).run(np.tile([8, 0], (60, 1)))
    assert max(loop.offsets[40:]) < 3  # unled, it would trail by 24


def test_frames_exposed_during_a_move_do_not_mislead(steering):
    target = answer(steering, seen((40, 0)))
    steering.commit(target)
    assert answer(steering, seen((-90, 70), stage=(3, 0), frame=1, flaw="moving")) is None
    assert steering.state == "following"
    assert answer(steering, seen((0, 0), stage=target, frame=2)) is None
    assert steering.state == "following"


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
    "trouble",
    [{"state": "uncertain"}, *({"flaw": f} for f in ("dark", "defocused", "different_field"))],
    ids=str,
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


def test_the_jump_of_a_correction_is_not_taken_for_speed(steering):
    for frame in range(3):
        assert answer(steering, seen(frame=frame)) is None
    edit = Edit(number=1, edit="corrected", stream="default", frame=2, cell=1)
    amended = seen((12, 0), frame=2, edits=(edit,))
    amended.cells[0].corrected = True
    assert answer(steering, amended) is None
    assert answer(steering, seen((12, 0), frame=3)) == (6, 0)


@pytest.mark.parametrize("state", ["tracking", "uncertain", "lost"])
def test_a_renamed_cell_is_followed_on(steering, state):
    steering.observe(seen(state=state), 0)
    assert answer(steering, seen(frame=1, label="b")) is None
    assert (steering.state, steering.label) == ("following", "b")
    steering.observe(
        seen(
            frame=2,
            cells=[
                Cell(2, 1, None, 9, 9, 9, 9, 1, "tracking"),
                Cell(3, 1, "c", 99, 99, 9, 9, 1, "tracking"),
            ],
        ),
        0,
    )
    assert (steering.state, steering.label, steering.cell) == ("following", "c", 3)


def test_the_death_of_another_cell_is_no_reason_to_stop(steering):
    assert answer(steering, seen((40, 0), events=[Event("died", 7)])) == (20, 0)


def test_a_user_may_insist_on_a_papers_tracker():
    steering = Steering("a", PLAIN, Limits(any_method=True))
    assert answer(steering, seen((40, 0), method="zhong2016")) == (20, 0)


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
        ({"events": [Event("died", 1)]}, "died"),
        ({"label": "b", "cell": 2}, "no longer tracked"),
        ({"label": None}, "no longer tracked"),
        ({"method": "he2017"}, "never says that a cell is lost"),
    ],
    ids=str,
)
def test_it_stops_for_good_and_says_why(steering, change, reason):
    steering.commit(answer(steering, seen((40, 0))))
    for positions in (seen((40, 0), frame=1, **change), seen((40, 0), frame=2)):
        with pytest.raises(Stopped, match=reason):
            answer(steering, positions)
    assert steering.state == "stopped"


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
