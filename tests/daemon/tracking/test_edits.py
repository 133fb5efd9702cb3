"""Edits between frames: each amends the newest positions, and can be undone."""

import gc
import weakref

import numpy as np
import pytest
from msgspec.structs import replace

from cytoloop.tracking import Engine, recent
from cytoloop.tracking.marks import CellGrid
from cytoloop_client import Cell, Mark
from support.blobs import draw, ids_at, mark, place

CENTRES = A, B, C = np.array([50 + 50j, 130 + 120j, 200 + 60j])


def click(at):
    return Mark(x=at.real, y=at.imag)


def begun(**settings):
    """An engine that follows cell 1 as "a" at A, and cell 2 as "b" at B."""
    engine = Engine(**settings)
    engine.track(draw(CENTRES), marks=[mark(A, "a"), mark(B, "b")])
    return engine


def step(engine, frames=1, centres=CENTRES):
    return [engine.track(draw(centres, seed + 1)) for seed in range(frames)][-1]


def told(positions):
    return [(edit.edit, edit.cell, edit.label) for edit in positions.edits]


def announced(positions):
    return [(event.event, event.cell, event.label) for event in positions.events]


def test_a_mark_amends_the_newest_frame_and_the_next_announces_it():
    engine = Engine()
    published = engine.track(np.stack([draw(CENTRES)] * 2), channels=["dic", "gfp"])
    [cell] = engine.mark([mark(A)])
    amended = engine.positions()
    assert (published.cells, published.edits) == ([], ())
    assert (amended.frame, amended.cells, told(amended)) == (0, [cell], [("marked", 1, "a")])
    assert cell.intensity["gfp"] > 600
    following = step(engine)
    assert (announced(following), following.edits) == ([("appeared", 1, "a")], ())


def test_a_name_is_changed_and_removed():
    engine = begun()
    with pytest.raises(ValueError, match="is called 'b'"):
        engine.rename("a", "b")
    assert engine.rename("a", "anna").cell == 1
    assert engine.rename(2, None).label is None
    assert told(engine.positions()) == [("renamed", 2, None)]
    assert {cell.cell: cell.label for cell in step(engine).cells} == {1: "anna", 2: None}


def test_a_forgotten_cell_keeps_its_last_row():
    engine = begun()
    row = engine.forget("a")
    assert ([cell.cell for cell in engine.cells()], engine.positions().dropped) == ([2], (row,))
    assert announced(step(engine)) == [("ended", 1, "a")]
    with pytest.raises(ValueError, match="cell 'a' has ended"):
        engine.rename(1, "again")


@pytest.mark.parametrize("by_label", [True, False])
def test_a_correction_is_flagged_on_its_frame_alone(by_label):
    engine = begun()
    cell = engine.mark([mark(C, "a")])[0] if by_label else engine.correct(1, click(C))
    assert (cell.cell, cell.label, cell.corrected) == (1, "a", True)
    assert told(engine.positions()) == [("corrected", 1, "a")]
    following = step(engine)
    assert ids_at(following, [C, B]) == [1, 2]
    assert not any(cell.corrected for cell in following.cells)


def test_a_correction_within_the_own_box_moves_it():
    assert abs(place(begun().correct("a", click(A + 5))) - (A + 5)) < 1


def test_an_unnamed_lost_cell_is_corrected():
    engine = begun()
    engine.rename("a", None)
    assert {c.cell: c.state for c in step(engine, 3, [B, C]).cells}[1] == "lost"
    engine.correct(1, click(C))
    following = step(engine, 1, [B, C])
    assert (ids_at(following, [C]), announced(following)) == ([1], [("found", 1, None)])


def test_a_correction_onto_a_named_cell_swaps_the_two():
    engine = begun()
    engine.correct("a", click(B))
    assert [(edit.cell, edit.swapped) for edit in engine.positions().edits] == [(1, 2), (2, 1)]
    following = step(engine, 2)
    assert ids_at(following, [B, A]) == [1, 2]
    assert {cell.cell: cell.label for cell in following.cells} == {1: "a", 2: "b"}


def test_a_swap_with_a_lost_cell_leaves_the_other_lost():
    engine = begun()
    step(engine, 3, [B, C])
    engine.correct("a", click(B))
    assert {cell.label: cell.state for cell in engine.cells()} == {"a": "tracking", "b": "lost"}


def test_a_track_goes_on_with_its_lineage_on_a_found_cell():
    first = begun(diameter=20)
    last = step(first, 3)
    last.cells = [replace(cell, parent=77 * (cell.label == "a")) for cell in last.cells]
    engine = Engine(diameter=20)
    engine.resume([last], first.next_cell)
    step(engine)
    engine.correct("a", click(C))
    following = step(engine, 2)
    [cell] = [cell for cell in following.cells if abs(place(cell) - C) < 4]
    assert (cell.label, cell.parent, len(following.cells)) == ("a", 77, 3)
    assert [cell.cell] == ids_at(last, [A])


EDITS = {
    "mark": lambda engine: engine.mark([mark(C, "c")]),
    "take a name": lambda engine: engine.mark([mark(B, "a")]),
    "rename": lambda engine: engine.rename("a", "anna"),
    "correct": lambda engine: engine.correct("a", click(C)),
    "swap": lambda engine: engine.correct("a", click(B)),
    "forget": lambda engine: engine.forget("a"),
}


@pytest.mark.parametrize("frames", [0, 3])
@pytest.mark.parametrize("edit", EDITS)
def test_every_edit_is_undone(edit, frames):
    engine = begun()
    before = engine.cells()
    EDITS[edit](engine)
    for frame in range(1, frames + 1):
        engine.track(draw(CENTRES + 3 * frame, frame))
    engine.undo()
    if not frames:
        assert sorted(engine.cells(), key=lambda cell: cell.cell) == before
        assert engine.positions().dropped == ()
    following = step(engine, 1, CENTRES + 3 * frames)
    assert ids_at(following, CENTRES[:2] + 3 * frames) == [1, 2]
    assert {cell.cell: cell.label for cell in following.cells} == {1: "a", 2: "b"}
    with pytest.raises(ValueError, match="undone already"):
        engine.undo(1)
    with pytest.raises(ValueError, match="no edit to undo"):
        engine.undo()


def test_an_undo_that_would_double_a_label_is_refused():
    engine = begun()
    engine.rename("a", "anna")
    engine.rename("b", "a")
    with pytest.raises(ValueError, match="since gone to cell 2"):
        engine.undo(1)


@pytest.mark.parametrize("edit", EDITS)
def test_edits_work_after_a_restart_as_before_it(edit):
    first, second = begun(), Engine()
    second.resume([first.positions()], first.next_cell)
    outcomes = []
    for engine in (first, second):
        EDITS[edit](engine)
        last = step(engine, 2)
        outcomes.append(
            {(c.cell, c.label, np.abs(CENTRES - place(c)).argmin()) for c in last.cells}
        )
    assert outcomes[0] == outcomes[1]


def test_an_edit_is_announced_and_undone_after_a_restart():
    first, second = begun(), Engine()
    first.forget("a")
    second.resume([first.positions()], first.next_cell, edits=first.positions().edits)
    assert announced(step(second)) == [("ended", 1, "a")]
    assert [(cell.cell, cell.label) for cell in second.undo()] == [(1, "a")]
    assert second.positions().edits[0].number == 2


def test_the_grid_finds_each_cell_whatever_its_size():
    rng = np.random.default_rng(0)
    sizes = rng.choice([3, 20, 900], 100, p=[0.5, 0.45, 0.05])
    cells = [
        Cell(i + 1, 0, None, 1000.0 * (i % 10), 1000.0 * (i // 10), size, size, 1, "tracking")
        for i, size in enumerate(sizes.tolist())
    ]
    grid = CellGrid(cells)
    for cell in cells:
        way = np.exp(2j * np.pi * rng.random()) * cell.width
        assert grid.under(click(place(cell) + 0.49 * way)) is cell
        assert grid.under(click(place(cell) + 0.51 * way)) is None


def test_frames_are_kept_only_as_far_as_they_fit(monkeypatch):
    frame = np.stack([draw(CENTRES)] * 2)
    monkeypatch.setattr(recent, "NEWEST_BYTES", 3 * frame.nbytes)
    monkeypatch.setattr(recent, "EARLIER_BYTES", frame.nbytes)
    engine, sent = Engine(), []
    for well in [*range(10)] * 2:
        pixels = frame.copy()
        sent.append(weakref.ref(pixels))
        engine.track(pixels, stream=str(well), axes="CYX")
    del pixels
    gc.collect()
    assert sum(each() is not None for each in sent) <= 5
    assert engine.picture("0", 256).image.size
    engine.mark([click(A)], stream="0")
    assert ids_at(engine.track(frame, stream="0", axes="CYX"), [A]) == [1]
