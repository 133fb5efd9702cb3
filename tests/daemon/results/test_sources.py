import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from cytoloop.formats.table import write_table
from cytoloop.results import cell_table, export, read_tracks
from cytoloop.results.readers import text_columns
from support.lineages import AWKWARD, cell, family_run, positions


@pytest.fixture
def table(tmp_path):
    write_table(family_run(), tmp_path / "tracks.csv")
    return tmp_path / "tracks.csv"


def test_positions_a_file_and_a_data_frame_give_the_same_table(table):
    tracks = read_tracks(family_run())
    assert len(tracks) == 17
    assert set(tracks.label.dropna()) == {AWKWARD}
    assert_frame_equal(read_tracks(str(table)), tracks)
    assert_frame_equal(read_tracks(tracks), tracks)


SAVED_AS = {
    "decimal commas": lambda rows: rows.to_csv(index=False, sep=";", decimal=","),
    "tabs": lambda rows: rows.to_csv(index=False, sep="\t"),
    "an index column": lambda rows: rows.to_csv(),
    "capitals": lambda rows: rows.rename(columns=str.upper).to_csv(index=False),
    "words": lambda rows: rows.rename(columns={"pixel_size": "Pixel size"}).to_csv(index=False),
    "a title": lambda rows: "\ufeffMy tracks,,\n\n" + rows.to_csv(index=False),
    "empty rows": lambda rows: rows.to_csv(index=False) + ",,,\n" + "," * 21,
    "ids as decimals": lambda rows: rows.astype({"parent": float}).to_csv(index=False),
    "R's NA": lambda rows: rows.assign(stage_x="NA").to_csv(index=False),
    "-1 for no parent": lambda rows: rows.replace({"parent": {0: -1}}).to_csv(index=False),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_a_table_that_another_program_saved_reads_the_same(table, save):
    expected = read_tracks(table)
    table.write_text(save(pd.read_csv(table)), encoding="utf-8", newline="")
    assert_frame_equal(read_tracks(table), expected)


def test_no_row_is_lost_or_doubled_where_a_table_turns_irregular(tmp_path, monkeypatch):
    monkeypatch.setattr(text_columns, "_BLOCK_BYTES", 256)
    lines = [f"{frame},1,2,3" for frame in range(200)]
    lines[150] += "\n,,,"
    lines[20] += "\n"
    for short_or_long in (0, 31, 32, 90, 199):
        lines[short_or_long] += ",,"
    (tmp_path / "a.csv").write_text("\n".join(["frame,cell,x,y", *lines]))
    assert read_tracks(tmp_path / "a.csv").frame.tolist() == list(range(200))


@pytest.mark.parametrize("label", ["007", "NA", "1e5", "-", "two\nlines"])
def test_a_label_stays_text(label):
    assert read_tracks([positions(0, [cell(1, 0, 0, label=label)])]).label[0] == label


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("frame,x,y\n0,1,1", "needs a header row with frame, cell"),
        ("frame,cell,x,y\n0,1,1,1\n1,1,oops,1", "line 3: x must be a number, not 'oops'"),
        ("frame,cell,x,y\n0,1,1,inf", "line 2: y must be a number"),
        ("frame,cell,x,y\n0.5,1,1,1", "line 2: frame must be a whole number"),
        ("frame,cell,x,y\n0,1e30,1,1", "line 2: cell must be under"),
        ("frame,cell,x,y,state\n0,1,1,1,gone", "line 2: state must be .* not 'gone'"),
        ("Title\nframe,cell,x,y\n\n0,1,1,1\n1,1,1", "line 5: y must be a number, not empty"),
        ("frame,cell,x,y\n0,1,1,1\n1,1,1,1,7", "line 3 has more values"),
        ("frame,cell,x,y,outline\n0,1,1,1,=1+1", "line 2: outline must be corners"),
        ("frame,cell,x,y\n0,1,1,1\n0,2,1,1\n0,1,5,5", "lines 2 and 4: cell 1 has two rows"),
        ("frame,cell,x,y,x\n0,1,1,1,2", "two columns headed 'x'"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        export(tmp_path / "a.csv", tmp_path / "a.xml")


def test_one_stream_can_be_picked():
    run = family_run("A1") + family_run("A2", base=10)
    assert read_tracks(run, stream="A2").cell.min() == 11
    with pytest.raises(ValueError, match="A1, A2"):
        read_tracks(run, stream="B1")


def test_a_table_without_the_newer_columns_reads_with_them_empty(table):
    pd.read_csv(table).loc[:, :"flaw"].assign(intensity_GFP=3).to_csv(table, index=False)
    tracks = read_tracks(table)
    assert tracks.outline.isna().all() and tracks.area.isna().all()
    assert tracks.intensity_GFP.tolist() == [3] * 17


@pytest.mark.parametrize("none", [-1, None, 0])
def test_ids_may_start_at_0(none):
    rows = [(0, 0, none, 0), (1, 0, none, 0), (2, 1, 0, -4), (2, 2, 0, 4), (2, 3, none, 90)]
    table = pd.DataFrame(rows, columns=["frame", "cell", "parent", "x"]).assign(y=0)
    cells = cell_table(table)
    assert cells.family.tolist() == [0, 0, 0, 3]
    assert cells.fate[0] == "divided"
