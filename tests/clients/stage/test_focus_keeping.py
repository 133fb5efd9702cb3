import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cytoloop_client.stage import Limits, Steering
from support.rig import PLAIN, seen


def visit(steering, sharpest, middle=100.0, locked=False, **fields):
    """What is proposed after five slices, 2 um apart, of a cell that is sharpest at this z."""
    slices = tuple(middle + 2 * step for step in range(-2, 3))
    positions = seen(**{"slices": slices} | fields)
    [cell] = positions.cells
    cell.stage_z = min(max(sharpest, slices[0]), slices[-1])
    cell.stack_edge = cell.stage_z != sharpest
    steering.observe(positions, 0)
    return steering.propose_focus(lambda: locked)


def keeping(**limits):
    return Steering("a", PLAIN, Limits(**limits), keep_focus=True)


def test_the_focus_is_left_alone_unless_asked_for():
    assert visit(Steering("a", PLAIN), 101.5) is None
    assert visit(keeping(), 101.5) == 101.5


def test_a_frame_prompts_one_move_and_a_sharp_cell_none():
    steering = keeping()
    assert visit(steering, 100.1) is None
    assert visit(steering, 97) == 97
    assert steering.propose_focus(lambda: False) is None


@pytest.mark.parametrize(
    "trouble",
    [
        {"state": "uncertain"},
        {"state": "lost"},
        {"flaw": "defocused"},
        {"slices": ()},
        {"label": "b", "cell": 2},
    ],
    ids=str,
)
def test_no_move_follows_a_doubtful_cell_or_frame(trouble):
    assert visit(keeping(), 103, **trouble) is None


def test_no_move_is_made_against_a_focus_lock():
    steering = keeping()
    assert visit(steering, 103, locked=True) is None
    assert "lock" in steering.focus_note
    assert visit(steering, 103) == 103
    assert steering.focus_note == ""


def test_a_cell_at_the_edge_is_reported_and_not_chased_for_ever():
    steering, middle = keeping(), 100
    while target := visit(steering, 900, middle):
        assert "edge" in steering.focus_note
        middle = target
    assert middle == 120
    assert "still at the edge" in steering.focus_note
    assert visit(steering, 121, middle) == 121


def test_beyond_the_focus_range_only_the_focus_waits():
    steering = keeping(focus_travel=4)
    assert visit(steering, 103) == 103
    assert visit(steering, 105, 103) is None
    assert (steering.state, steering.focus_note) == (
        "following",
        "the cell is beyond the focus range of 4 um",
    )


@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(st.lists(st.floats(80, 120) | st.just(math.nan), min_size=10, max_size=20))
def test_whatever_the_heights_every_move_is_within_the_limits(heights):
    steering, middle = keeping(focus_step=1.5, focus_travel=4), 100
    for height in heights:
        target = visit(steering, height, middle) or middle
        assert abs(target - middle) < 1.5001 and abs(target - 100) <= 4
        middle = target
