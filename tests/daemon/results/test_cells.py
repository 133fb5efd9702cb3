import numpy as np
import pandas as pd
import pytest

from cytoloop.results import cell_table
from cytoloop_client.messages import Event
from support.lineages import cell, family_run, positions


def only_cell(run):
    [row] = cell_table(run).itertuples()
    return row


def test_motion_is_in_micrometres_and_minutes():
    path = [(0, 0), (6, 0), (6, 8)]
    row = only_cell([positions(2 * i, [cell(1, *place)]) for i, place in enumerate(path)])
    assert (row.distance, row.displacement, row.speed) == (7, 5, 7 / 4)
    assert row.straightness == 5 / 7
    assert (row.length_unit, row.time_unit) == ("µm", "min")


def test_without_a_scale_it_is_in_pixels_and_frames():
    row = only_cell(pd.DataFrame({"frame": [0, 2], "cell": 1, "x": [0, 6], "y": 0}))
    assert (row.speed, row.length_unit, row.time_unit) == (3, "px", "frame")


def test_one_stream_without_a_scale_puts_all_in_pixels():
    run = [*family_run(), positions(0, [cell(9, 0, 0)], stream="B", pixel_size=None)]
    cells = cell_table(run).set_index("cell")
    assert (cells.speed[1], cells.length_unit[1], cells.time_unit[1]) == (2, "px", "min")


def test_a_lost_cells_guessed_places_add_no_distance():
    run = [[cell(1, 0, 0)], [cell(1, 50, 50, state="lost")], [cell(1, 4, 0)]]
    row = only_cell(positions(frame, cells) for frame, cells in enumerate(run))
    assert (row.distance, row.sure) == (2, 2 / 3)


def test_a_jolt_and_the_stages_jitter_are_not_the_cells_motion():
    field = np.random.default_rng(0).normal(0, 3, 200).round(2) + 40 * (np.arange(200) > 90)
    shifts = np.diff(field, prepend=field[0]).tolist()
    run = [positions(i, [cell(1, i + field[i], 0)], shift=(shifts[i], 0)) for i in range(200)]
    assert only_cell(run).speed == pytest.approx(0.5, rel=0.05)


def test_cells_that_move_together_keep_their_speed():
    run = [positions(i, [cell(1, 2 * i, 0), cell(2, 2 * i, 30)], shift=(2, 0)) for i in range(20)]
    assert cell_table(run).speed.tolist() == [1, 1]


@pytest.mark.parametrize("scale", [{"pixel_size": None}, {"shift": (-6, 0)}])
def test_a_cell_kept_centred_moves_with_the_stage(scale):
    run = [positions(i, [cell(1, 40, 30, stage_x=3 * i, stage_y=0)], **scale) for i in range(5)]
    row = only_cell(run)
    assert (row.speed, row.length_unit) == (3, "µm")


@pytest.mark.parametrize(
    ("stamps", "speed", "unit"),
    [([5, 5, 5, 5, 5, 5], 1, "frame"), ([0, 30, 60, -3510, 120, 150], 2, "min")],
)
def test_bad_time_stamps_do_not_spoil_speeds(stamps, speed, unit):
    row = only_cell([positions(i, [cell(1, 2 * i, 0)], time=t) for i, t in enumerate(stamps)])
    assert (row.speed, row.time_unit) == (speed, unit)


def test_fates_and_cycle_times():
    later = [cell(6, 16, 20, 4), cell(7, 16, 25, 4), cell(2, 60, 15, state="lost")]
    run = [*family_run(), positions(6, later, [Event("left", 5)])]
    cells = cell_table(run).set_index("cell")
    assert cells.fate.tolist() == ["divided", "lost", "died", "divided", "left", *["present"] * 2]
    assert cells.cycle_time.dropna().to_dict() == {4: 3}  # cell 1's birth was not seen
    assert cells.last_frame[2] == 5  # its last sighting, not the last guess
    assert cells.family.tolist() == [1, 2, 3, 1, 1, 1, 1]


def test_an_empty_run_has_an_empty_table():
    assert cell_table([]).empty
