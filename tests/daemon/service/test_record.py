import math
import sqlite3
import threading
import time
import tracemalloc
from contextlib import closing
from pathlib import Path

import pytest

from cytoloop.service.record import find_run, read_info, read_positions, writing
from cytoloop.service.runs.experiment import Experiment
from cytoloop.service.settings import ServeSettings
from cytoloop.service.storage import Storage
from cytoloop_client import Edit, Event, FrameHeader, Positions
from support.live import image, mark
from support.waiting import wait_until


@pytest.fixture
def experiment(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "JOURNAL_SECONDS", math.inf)  # tests count on the open journal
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


def test_a_long_run_holds_no_more_memory_than_a_short_one(experiment, monkeypatch):
    monkeypatch.setattr(
        "cytoloop.service.runs.run.RECENT_BYTES", 2**20
    )  # full within the short run

    def held_after(frames):
        add_frames(experiment.run, frames)
        experiment.run.recorder.close()
        settle(experiment)
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        short, long = held_after(3000), held_after(3000)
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
        database.execute("PRAGMA user_version = 3")
    with pytest.raises(ValueError, match="format 3"):
        read_info(experiment.folder)
    assert Experiment(ServeSettings(), experiment.storage).run is None
    assert "cannot be resumed" in experiment.storage.damage


def test_a_checkpoint_is_saved_although_its_rename_is_refused_twice(experiment, monkeypatch):
    refusals, replace = [PermissionError(), PermissionError()], Path.replace

    def busy(source, target):
        if refusals:
            raise refusals.pop()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", busy)
    experiment.record(experiment.track(image(0), FrameHeader(marks=(mark(),))), None)
    experiment.close()
    settle(experiment)
    assert not refusals and (experiment.folder / "checkpoint.npz").exists()
    assert experiment.storage.error is None


def test_the_loop_goes_on_while_a_checkpoint_copies_another_stream(experiment, monkeypatch):
    copying, tracked = threading.Event(), threading.Event()
    checkpoint = experiment.engine.checkpoint

    def slow(stream, models=True):
        if models and stream == "A1":
            copying.set()
            assert tracked.wait(30)
        return checkpoint(stream, models)

    monkeypatch.setattr(experiment.engine, "checkpoint", slow)
    for stream in ("A1", "A2"):
        experiment.record(experiment.track(image(0), FrameHeader(stream=stream)), None)
    monkeypatch.setattr(time, "monotonic", lambda now=time.monotonic: now() + 100)
    experiment.tidy()
    assert copying.wait(30)
    experiment.record(experiment.track(image(1), FrameHeader(stream="A2")), None)
    tracked.set()
    wait_until((experiment.folder / "checkpoint.npz").exists)


def test_one_pause_is_no_frame_interval_but_a_regular_one_is(experiment, monkeypatch):
    clock = [time.monotonic()]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])

    def interval_after(*gaps):
        for gap in gaps:
            clock[0] += gap
            add_frames(experiment.run, 1)
        return round(experiment.run.interval)

    assert interval_after(1, 1, 1, 1, 30, 1) == 1
    assert interval_after(1, 1, 30, 1) == 30


def test_a_named_cell_counts_as_dead_until_it_is_edited(experiment):
    run = experiment.run
    events = [Event("died", 1, "a"), Event("died", 2)]
    run.add(Positions(frame=0, cells=[], events=events, shape=(8, 8)), 3, None)
    add_frames(run, 2)
    assert run.newest.entry.dead == ("a",)
    edit = Edit(number=1, edit="marked", stream="default", frame=2, cell=3, label="a")
    run.amend(Positions(frame=2, cells=[], events=[], shape=(8, 8), edits=(edit,)), 4, None)
    assert run.newest.entry.dead == ()
