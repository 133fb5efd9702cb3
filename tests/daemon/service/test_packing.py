"""How the record's bytes are packed, and what damage to them costs."""

import math
import sqlite3
from contextlib import closing

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cytoloop.service.record import columns, layout, read_positions, writing
from cytoloop.service.runs.experiment import Experiment
from cytoloop.service.settings import ServeSettings
from cytoloop.service.storage import Storage
from support.records import made_up_frame

SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**63), 2**63 - 1),
    st.floats(allow_nan=False, allow_infinity=False),
    st.integers(-99999, 99999).map(lambda number: number / 100),
    st.sampled_from(["", "a"]),
)
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from("xy"), inner)
)
TENTHS = st.integers(-99999, 99999).map(lambda number: number / 10)
PATHS = [st.lists(item) for item in (st.lists(TENTHS, min_size=2, max_size=2), st.integers(0, 9))]


@settings(derandomize=True, deadline=None, max_examples=90)
@given(st.one_of([st.lists(kind, max_size=12) for kind in (VALUES, *PATHS)]), st.integers(1, 9))
def test_any_values_come_back_as_they_were(values, times):
    assert columns.unpack(columns.pack(values * times)) == values * times


@pytest.fixture
def experiment(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "JOURNAL_SECONDS", math.inf)  # tests count on the open journal
    with Storage(tmp_path) as storage:
        yield Experiment(ServeSettings(), storage)


def record(experiment, frames, cells, **look):
    rng, run = np.random.default_rng(0), experiment.begin()
    sent = [made_up_frame(rng, frame, cells, **look) for frame in range(frames)]
    for positions in sent:
        run.add(positions, cells + 1, None)
        run.recorder.tidy()
    return sent


def read(experiment):
    findings = []
    return list(read_positions(experiment.folder, on_damage=findings.append)), findings


def test_a_row_with_its_outline_and_signals_takes_under_100_bytes(experiment):
    sent = record(experiment, frames=15, cells=200, channels=2)
    experiment.end()
    assert read(experiment) == (sent, [])
    assert sum(path.stat().st_size for path in experiment.folder.iterdir()) < 100 * 15 * 200


def test_a_packed_row_with_five_channels_takes_under_100_bytes():
    positions = made_up_frame(np.random.default_rng(0), 0, 700, channels=5, decimals=2)
    values = [msgspec.json.decode(msgspec.json.encode(positions))]
    packed = columns.pack(values)
    assert columns.unpack(packed) == values and len(packed) < 100 * 700


def test_no_one_byte_of_a_journal_costs_a_row(experiment):
    record(experiment, frames=2, cells=1)
    [journal] = experiment.folder.glob("*.journal")
    text = journal.read_bytes()
    lines = layout.parse_journal(text)
    for index in range(len(text)):
        for byte in {text[index] ^ 1, ord("\n")} - {text[index]}:
            found = layout.parse_journal(text[:index] + bytes([byte]) + text[index + 1 :])
            assert [line for line in found if not isinstance(line, layout.Damage)] == lines


@pytest.mark.parametrize("damaged", [1, 30])
def test_damage_costs_at_most_its_frame_and_is_reported_for_good(experiment, damaged):
    sent = record(experiment, frames=40, cells=1)
    [journal] = experiment.folder.glob("*.journal")
    text = journal.read_bytes()
    start = text.index(b'"frame":4,')
    journal.write_bytes(text[:start] + b"?" * damaged + text[start + damaged :])
    kept = sent if damaged == 1 else sent[:4] + sent[5:]
    resumed = Experiment(ServeSettings(), experiment.storage)
    assert resumed.run.sequence == 40 and "damaged" in experiment.storage.damage
    for _ in ("in the journal", "in the database"):
        frames, findings = read(resumed)
        assert frames == kept and "after sequence number 4" in findings[0]
        resumed.end()


@pytest.mark.parametrize("damaged", [1, 30])
def test_damage_in_the_database_costs_at_most_its_batch(experiment, damaged):
    sent = record(experiment, frames=3, cells=400)
    experiment.close()
    with closing(sqlite3.connect(experiment.folder / layout.DATABASE)) as database, database:
        query = "SELECT sequence, lines FROM batches WHERE number = 1"
        [(last, blob)] = database.execute(query).fetchall()
        blob = (
            blob[:900]
            + bytes(byte ^ 7 for byte in blob[900 : 900 + damaged])
            + blob[900 + damaged :]
        )
        database.execute("UPDATE batches SET lines = ? WHERE number = 1", (blob,))
        database.execute("UPDATE latest SET line = ? WHERE stream != ''", (b"\0" * 99,))
    frames, findings = read(experiment)
    assert last < 3 and findings and frames == (sent if damaged == 1 else sent[last:])
    with Experiment(ServeSettings(), experiment.storage) as resumed:
        assert msgspec.json.encode(resumed.last("default")) == msgspec.json.encode(sent[-1])


def test_no_damaged_page_of_the_database_loses_frames_in_silence(experiment, monkeypatch):
    monkeypatch.setattr(writing, "JOURNAL_BYTES", 1)
    sent = record(experiment, frames=5, cells=20)
    experiment.end()
    path = experiment.folder / layout.DATABASE
    whole, losses = path.read_bytes(), 0
    for index in (page + at for page in range(4096, len(whole), 4096) for at in (0, 4, 9)):
        path.write_bytes(whole[:index] + bytes([whole[index] ^ 4]) + whole[index + 1 :])
        frames, findings = read(experiment)
        assert findings or frames == sent
        losses += frames != sent
    assert losses
