from pathlib import Path

import pytest

from cytoloop.formats import atomic
from cytoloop.formats.atomic import replacing
from cytoloop.formats.table import stream_paths


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "tracks.csv"
    path.write_text("old")
    return path


def refuse_renames(monkeypatch, times):
    """As Windows does while another program has the target open."""
    real, refusals = Path.replace, iter(range(times))

    def replace(source, target):
        if next(refusals, None) is not None:
            raise PermissionError
        return real(source, target)

    monkeypatch.setattr(Path, "replace", replace)
    monkeypatch.setattr(atomic, "BUSY_WAITS", (0,) * 5)


def test_an_interruption_leaves_the_old_file_and_no_litter(old):
    with pytest.raises(KeyboardInterrupt), replacing(old) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert old.read_text() == "old"
    assert list(old.parent.iterdir()) == [old]


def test_a_refused_rename_is_tried_again(old, monkeypatch):
    refuse_renames(monkeypatch, 2)
    with replacing(old) as draft:
        draft.write_text("new")
    assert old.read_text() == "new"


def test_a_file_that_stays_busy_is_kept(old, monkeypatch):
    refuse_renames(monkeypatch, 100)
    with pytest.raises(PermissionError, match="close any program"), replacing(old) as draft:
        draft.write_text("new")
    assert old.read_text() == "old"


def test_an_earlier_output_folder_is_replaced_whole(tmp_path):
    for name in ("a.tif", "b.tif"):
        with replacing(tmp_path / "masks", ["*.tif"]) as draft:
            draft.mkdir()
            (draft / name).touch()
    assert [path.name for path in tmp_path.rglob("*")] == ["masks", "b.tif"]


def test_a_folder_with_other_files_is_never_replaced(old):
    with pytest.raises(ValueError, match=r"such as tracks\.csv"), replacing(old.parent, ["*.tif"]):
        pass
    assert old.read_text() == "old"


def test_any_stream_names_give_distinct_files_in_the_same_folder():
    streams = ["A1", "a1", "../A1", "A/1", "A:1", "A_1"]
    paths = stream_paths(Path("out/tracks.xml"), streams).values()
    assert len({str(path).casefold() for path in paths}) == len(streams)
    assert {path.parent for path in paths} == {Path("out")}
