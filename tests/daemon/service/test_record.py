import sqlite3
import tracemalloc
from contextlib import closing
from pathlib import Path

import pytest

from cytoloop.service.record import find_run, read_info, read_positions, writing
from cytoloop.service.runs.experiment import Experiment
from cytoloop.service.settings import ServeSettings
from cytoloop.service.storage import Storage
from cytoloop_client import Positions
from support.live import image, mark


@pytest.fixture
def experiment(tmp_path):
    with Storage(tmp_path) as storage:
        opened = Experiment(ServeSettings(seed=5), storage)
        opened.begin("first try")
        yield opened
        opened.end()


def add_frames(run, count):
    for _ in range(count):
        run.add(Positions(frame=run.sequence, cells=[], events=[], shape=(8, 8)), 1, None)
        run.recorder.tidy()


def settle(experiment):
    experiment.storage.later("nothing", lambda: None).result()


def sequences(folder, after=0):
    return [positions.sequence for positions in read_positions(folder, after)]


def test_a_record_reads_whole_while_journals_are_folded(experiment, monkeypatch):
    monkeypatch.setattr(writing, "JOURNAL_BYTES", 3000)
    for total in range(7, 150, 7):
        add_frames(experiment.run, 7)
        assert sequences(experiment.folder) == list(range(1, total + 1))
        assert sequences(experiment.folder, total - 5) == list(range(total - 4, total + 1))
    experiment.end()
    settle(experiment)
    assert [path.name for path in experiment.folder.iterdir()] == ["record.sqlite"]


def test_a_long_run_holds_no_more_memory_than_a_short_one(experiment):
    def held_after(frames):
        add_frames(experiment.run, frames)
        settle(experiment)
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        short, long = held_after(5000), held_after(10_000)
    finally:
        tracemalloc.stop()
    assert long < 1.05 * short


def test_cells_that_have_gone_leave_nothing_to_checkpoint(experiment):
    engine, sizes = experiment.engine, []
    for _ in range(40):
        engine.track(image(0), marks=[mark()])
        sizes.append(sum(array.nbytes for array in engine.checkpoint().values()))
        engine.forget("a")
    assert engine.next_cell == 41 and max(sizes) == sizes[0]


def test_a_record_says_how_it_was_made(experiment, tmp_path):
    info = read_info(find_run(tmp_path, "first try"))
    assert (info.settings["seed"], info.model, info.ended) == (5, experiment.engine.model_id, None)
    with pytest.raises(ValueError, match="no run 'second'"):
        find_run(tmp_path, "second")


@pytest.mark.parametrize("tail", [b'{"type":"frame","str', b"\0" * 50 + b"\n"])
def test_a_torn_journal_costs_only_its_end(experiment, tail):
    add_frames(experiment.run, 3)
    [journal] = experiment.folder.glob("*.journal")
    journal.write_bytes(journal.read_bytes() + tail)
    assert sequences(experiment.folder) == [1, 2, 3]


def test_a_journal_left_behind_by_a_crash_is_not_counted_twice(experiment):
    add_frames(experiment.run, 3)
    [journal] = experiment.folder.glob("*.journal")
    text = journal.read_bytes()
    experiment.run.recorder.close()
    settle(experiment)
    journal.write_bytes(text)
    add_frames(experiment.run, 1)
    assert sequences(experiment.folder) == [1, 2, 3, 4]
    experiment.end()
    settle(experiment)
    assert sequences(experiment.folder) == [1, 2, 3, 4]


def test_a_record_of_another_format_is_refused_and_left_alone(experiment):
    with closing(sqlite3.connect(experiment.folder / "record.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(ValueError, match="format 2"):
        read_info(experiment.folder)
    assert Experiment(ServeSettings(), experiment.storage).run is None


def test_a_checkpoint_is_saved_although_its_rename_is_refused_twice(experiment, monkeypatch):
    refusals, replace = [PermissionError(), PermissionError()], Path.replace

    def busy(source, target):
        if refusals:
            raise refusals.pop()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", busy)
    experiment.run.add(experiment.engine.track(image(0), marks=[mark()]), 2, None)
    experiment.close()
    settle(experiment)
    assert not refusals and (experiment.folder / "checkpoint.npz").exists()
    assert experiment.storage.error is None
