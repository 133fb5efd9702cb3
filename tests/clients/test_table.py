import csv
import io
import json
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from cytoloop_client.messages import Edit
from cytoloop_client.table import COLUMNS, TableWriter, guard, unguard
from support.lineages import cell, family_run, positions

TRICKY_TEXT = st.text("=+-@'\" ;,\t\r\na", min_size=1, max_size=8)


def written(run):
    file = io.StringIO(newline="")
    writer = TableWriter(file)
    for frame in run:
        writer.write(frame)
    writer.finish()
    reader = csv.DictReader(io.StringIO(file.getvalue(), newline=""))
    return list(reader), reader.fieldnames


def test_a_fate_stands_on_the_cells_last_row():
    rows, _ = written(family_run())
    fates = {(row["cell"], row["frame"]): row["fate"] for row in rows if row["fate"]}
    assert fates == {("3", "1"): "died", ("1", "2"): "divided"}


def test_every_value_is_in_its_column():
    shape = {"area": 30.5, "major_axis": 8, "minor_axis": 5, "orientation": -20, "mitosis": 0.1}
    signals = {"intensity": {"GFP": 9}, "ring": {"GFP": 4}, "background": {"GFP": 2}}
    one = cell(
        3, 1.25, 2, 1, "a", stage_x=-4.5, outline=[[0, 0.5], [4, 0], [0, 4]], **shape | signals
    )
    [row], headings = written([positions(7, [one], flaw="dark")])
    assert headings[-3:] == ["intensity_GFP", "ring_GFP", "background_GFP"]
    assert list(row.values()) == [
        *("default", "7", "1700000420.0", "3", "1", "a", "1.25", "2.0", "8.0", "6.0"),
        *("-4.5", "", "0.95", "tracking", "", "7", "0.5", "0.0", "0.0", "80", "60", "dark"),
        "",
        *("30.5", "8", "5", "-20", "0.1", "", "", "false", "", "[[0,0.5],[4,0],[0,4]]"),
        *("9", "4", "2"),
    ]


def test_an_empty_run_is_a_header():
    assert written([positions(0, [])]) == ([], list(COLUMNS))


def test_frames_without_cells_add_no_row_but_are_noted():
    cells = {("A", 2): [cell(1, 0, 0)]}
    run = [positions(f, cells.get((s, f), []), stream=s, time=f) for f in range(5) for s in "AB"]
    [row], _ = written(run)
    assert sorted(json.loads(row["empty_frames"])) == [
        ["A", 0, 1, 0, 1, False],
        ["A", 3, 4, 3, 4, False],
        ["B", 0, 4, 0, 4, True],
    ]


def test_an_edit_replaces_its_frame_and_a_forgotten_cell_keeps_its_row():
    edit = Edit(number=1, edit="corrected", stream="default", frame=1, cell=1)
    both = [cell(1, 0, 0), cell(2, 9, 9)]
    amended = positions(1, [cell(1, 5, 0, corrected=True)], edits=(edit,), dropped=(both[1],))
    rows, _ = written([positions(0, both), positions(1, both), amended])
    found = [(row["step"], row["x"], row["corrected"], row["fate"]) for row in rows[2:]]
    assert found == [("1", "5.0", "true", ""), ("1", "9.0", "false", "ended")]


def test_steps_go_on_when_frame_numbers_start_again():
    rows, _ = written(positions(frame, [cell(1, 0, 0)], shift=(1, 0)) for frame in (4, 7, 0, 1))
    assert [row["step"] for row in rows] == ["4", "7", "8", "9"]
    assert [row["drift_x"] for row in rows] == ["0.0", "1.0", "2.0", "3.0"]


def test_a_channel_that_turns_up_late_gets_a_column():
    means = [None, {"GFP": 5.0}, {"RFP": 7.0}]
    rows, _ = written(positions(i, [cell(1, 0, 0, intensity=m)]) for i, m in enumerate(means))
    found = [(row["intensity_GFP"], row["intensity_RFP"]) for row in rows]
    assert found == [("", ""), ("5.0", ""), ("", "7.0")]


@settings(derandomize=True, deadline=None, database=None)
@given(TRICKY_TEXT)
def test_text_never_becomes_a_formula_and_comes_back_whole(text):
    [row], _ = written([positions(0, [cell(1, 0, 0, label=text)], stream=text)])
    assert unguard(row["label"]) == unguard(row["stream"]) == text
    for piece in re.split(r"[;\t\r\n]", guard(text)):
        assert not piece.lstrip(' "').startswith(tuple("=+-@"))
