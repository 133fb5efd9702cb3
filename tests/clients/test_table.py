import csv
import io
import re

from hypothesis import given, settings
from hypothesis import strategies as st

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
    [row], _ = written([positions(7, [cell(3, 1.25, 2, 1, "a", stage_x=-4.5)], flaw="dark")])
    assert list(row.values()) == [
        *("default", "7", "1700000420.0", "3", "1", "a", "1.25", "2.0", "8.0", "6.0"),
        *("-4.5", "", "0.95", "tracking", "", "7", "0.5", "0.0", "0.0", "80", "60", "dark"),
    ]


def test_an_empty_run_is_a_header():
    assert written([positions(0, [])]) == ([], list(COLUMNS))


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
