"""Reading a record, whether or not a daemon is writing it.

Journals are read before the database: one that vanishes meanwhile has been moved into it. Each
batch is a query of its own, so that a slow reader never locks the daemon out.
"""

import logging
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

import msgspec

from cytoloop.service.record import layout
from cytoloop.service.record.layout import Damage, Entry, FollowerChange, Line, NoteKind, RunInfo
from cytoloop.service.record.seals import Report
from cytoloop_client.messages import Positions
from cytoloop_client.wire import without_outlines

log = logging.getLogger(__name__)

decode_positions = msgspec.json.Decoder(Positions).decode
_parse_batch = lru_cache(maxsize=1)(layout.parse_batch)  # the next page often starts in it


def read_positions(
    folder: Path, after: int = 0, *, outlines: bool = True, on_damage: Report = log.warning
) -> Iterator[Positions]:
    """Every frame with a sequence number above `after`, and again after each edit of it."""
    for entry in read_entries(folder, after, 0, outlines, on_damage):
        if entry.sequence > after:
            text = entry.positions
            yield decode_positions(text if outlines else without_outlines(bytes(text)))


def read_entries(
    folder: Path, after: int, edits_after: int | None, outlines: bool, on_damage: Report
) -> Iterator[Entry]:
    """The frames after one, in order, and among them the amendments after an edit's number."""
    for line in _read_lines(folder, after, outlines):
        if isinstance(line, Damage):
            on_damage(f"run {folder.name}, after sequence number {after}: {line.finding}")
        elif isinstance(line, Entry) and line.amended:
            if edits_after is not None and line.edit > edits_after:
                edits_after = line.edit
                yield line
        elif isinstance(line, Entry) and line.sequence > after:
            if missing := line.sequence - after - 1:
                on_damage(f"run {folder.name} lacks {missing} frames after sequence number {after}")
            after = line.sequence
            yield line


def read_info(folder: Path) -> RunInfo:
    return read_summary(folder)[0]


def read_summary(folder: Path) -> tuple[RunInfo, int]:
    """The run's description, and how many frames it has."""
    lines = _read_newest(folder, "WHERE stream = ''")
    with layout.database(folder) as database:
        folded = _last_sequence(database)
    return _info_among(lines, folder), max(folded, layout.last_sequence(lines))


def read_latest(folder: Path, on_damage: Report) -> tuple[RunInfo, list[Entry]]:
    """The run's description, and the last entry of each stream with the newest at the end."""
    lines = _read_newest(folder)
    for line in lines:
        if isinstance(line, Damage):
            on_damage(f"run {folder.name}: {line.finding}")
    entries = [line for line in layout.newest_lines(lines).values() if isinstance(line, Entry)]
    return _info_among(lines, folder), sorted(entries, key=lambda entry: entry.sequence)


def read_followers(folder: Path) -> list[FollowerChange]:
    """Each change in what the run's stage followers were doing."""
    return [line for line in read_notes(folder, "follower") if isinstance(line, FollowerChange)]


def read_notes(folder: Path, kind: NoteKind, batches: int = -1) -> list[Line]:
    """The lines of one kind, oldest first: all, or those of the last `batches` that have any."""
    journals = _read_journals(folder)
    notes: list[Line] = []
    with layout.database(folder) as database:
        database.execute("BEGIN")
        folded = _last_batch(database)
        query = "SELECT batch FROM notes WHERE kind = ? ORDER BY batch DESC LIMIT ?"
        has_notes = layout.format_of(database) > 1
        numbers = database.execute(query, (kind, batches)).fetchall() if has_notes else []
        database.execute("END")
        for (number,) in reversed(numbers):
            notes += [line for line in _batch(database, number) if layout.note_kind(line) == kind]
    return notes + [line for line in _unfolded(journals, folded) if layout.note_kind(line) == kind]


def _read_newest(folder: Path, which: str = "") -> list[Line]:
    """Lines that include the newest of each subject."""
    journals = _read_journals(folder)
    with layout.database(folder) as database:
        database.execute("BEGIN")
        folded = _last_batch(database)
        rows = []
        with _despite_damage():
            rows = database.execute(f"SELECT CAST(line AS BLOB) FROM latest {which}").fetchall()
    stored = [layout.parse_batch(row or b"") for (row,) in rows]
    lines = [line for batch in stored for line in batch]
    if not (stored and all(map(layout.newest_lines, stored))):
        lines.append(Damage("its index of the newest frames is damaged, but not needed"))
        lines += layout.newest_lines(_read_lines(folder, 0, outlines=True)).values()
    return lines + list(_unfolded(journals, folded))


def _info_among(lines: Iterable[Line], folder: Path) -> RunInfo:
    info = layout.newest_lines(lines).get(layout.RUN_SUBJECT)
    if not isinstance(info, RunInfo):
        raise ValueError(f"the record in {folder} does not say which run it holds")
    return info


def _read_lines(folder: Path, after: int, outlines: bool) -> Iterator[Line]:
    """All lines from the batch that holds a frame, or from the start for 0."""
    journals = _read_journals(folder)
    with layout.database(folder) as database:
        first, last = 1, _last_sequence(database)
        folded = _last_batch(database)
        if after:
            query = "SELECT number FROM batches WHERE sequence >= ? ORDER BY sequence LIMIT 1"
            [(first,)] = database.execute(query, (after,)).fetchall() or [(folded + 1,)]
        reached = after
        while first <= folded:
            lines = _batch(database, first, outlines)
            yield from lines
            reached = max(reached, layout.last_sequence(lines))
            first = _next_batch(database, first)
    if reached < last:
        yield Damage(f"{last - reached} frames are lost")
    yield from _unfolded(journals, folded)


def _batch(database: sqlite3.Connection, number: int, outlines: bool = True) -> list[Line]:
    query = "SELECT CAST(lines AS BLOB) FROM batches WHERE number = ?"
    with _despite_damage():
        rows = database.execute(query, (number,)).fetchall()
        return _parse_batch(rows[0][0] or b"", outlines) if rows else []
    return [Damage("a damaged batch is lost")]


def _next_batch(database: sqlite3.Connection, number: int) -> int:
    with _despite_damage():
        query = "SELECT min(number) FROM batches WHERE number > ?"
        return max(database.execute(query, (number,)).fetchall()[0][0] or 0, number + 1)
    return number + 1


def _last_batch(database: sqlite3.Connection) -> int:
    """By the table and by its index, as either may be damaged."""
    numbers = []
    for order in ("number DESC", "sequence DESC"):
        with _despite_damage():
            query = f"SELECT number FROM batches ORDER BY {order} LIMIT 1"
            numbers += [number for (number,) in database.execute(query).fetchall()]
    return max(numbers, default=0)


def _last_sequence(database: sqlite3.Connection) -> int:
    with _despite_damage():
        return database.execute("SELECT max(sequence) FROM batches").fetchall()[0][0] or 0
    return 0


@contextmanager
def _despite_damage() -> Iterator[None]:
    """Leave the block if SQLite's own pages are damaged."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_CORRUPT:
            raise


def _unfolded(journals: dict[int, bytes], folded: int) -> Iterator[Line]:
    for number, text in journals.items():
        if number > folded:
            yield from layout.parse_journal(text)


def _read_journals(folder: Path) -> dict[int, bytes]:
    journals = {}
    for number in layout.journal_numbers(folder):
        with suppress(FileNotFoundError):
            journals[number] = layout.journal_path(folder, number).read_bytes()
    return journals
