"""Writing a record without holding up the frame loop, and without failing it."""

import io
import sqlite3
import time
import zlib
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from cytoloop.formats.atomic import replacing
from cytoloop.service.record import layout
from cytoloop.service.record.layout import Entry, Line, RunInfo
from cytoloop.service.storage import Storage

JOURNAL_BYTES = 2**18
JOURNAL_SECONDS = 5.0  # about what a power cut can cost
MAX_UNWRITTEN_BYTES = 2**26  # held in memory while the disk is full
RETRY_SECONDS = 1.0

_ENCODER = msgspec.json.Encoder()


class Recorder:
    """Appends lines to a run's record. Failures go to `storage`, and are never raised."""

    def __init__(self, folder: Path, info: RunInfo, storage: Storage) -> None:
        self._folder = folder
        self._info = info
        self._storage = storage
        self._journal: io.FileIO | None = None
        self._number: int | None = None  # of the journal being written, or next to be
        self._bytes = 0
        self._opened = 0.0
        self._unwritten = bytearray()
        self._retry_at = 0.0
        self.append(info)

    def append(self, line: Line) -> None:
        """On return the line survives a kill, unless the disk is failing."""
        waiting = len(self._unwritten)
        if waiting > MAX_UNWRITTEN_BYTES and isinstance(line, Entry):
            self._storage.failed("record", "the disk has failed for so long that frames are lost")
            return
        _ENCODER.encode_into(line, self._unwritten, -1)
        self._unwritten += b"\n"
        if not waiting:
            self._write()

    def tidy(self) -> None:
        """Do what need not be done before an answer: retry writes, and fold a full journal."""
        if self._unwritten:
            if time.monotonic() >= self._retry_at:
                self._write()
        elif self._journal and (
            self._bytes > JOURNAL_BYTES or time.monotonic() - self._opened > JOURNAL_SECONDS
        ):
            self._turn_over()

    def close(self) -> None:
        if self._unwritten:
            self._write()
        self._turn_over()

    def _write(self) -> None:
        try:
            journal = self._journal or self._open_journal()
            while self._unwritten:
                written = journal.write(self._unwritten)
                self._bytes += written
                del self._unwritten[:written]
        except OSError as error:
            self._retry_at = time.monotonic() + RETRY_SECONDS
            self._storage.failed("record", error)
        else:
            if self._retry_at:
                self._retry_at = 0.0
                self._storage.recovered("record")

    def _open_journal(self) -> io.FileIO:
        if self._number is None:
            if not (self._folder / layout.DATABASE).exists():
                _create(self._folder, self._info)
            with layout.database(self._folder) as database:
                (folded,) = database.execute("SELECT max(number) FROM batches").fetchone()
            self._number = max([folded or 0, *layout.journal_numbers(self._folder)]) + 1
        self._journal = io.FileIO(layout.journal_path(self._folder, self._number), "a")
        self._bytes, self._opened = 0, time.monotonic()
        return self._journal

    def _turn_over(self) -> None:
        if self._journal and self._number:
            with suppress(OSError):
                self._journal.close()
            self._storage.later("database", fold, self._folder, self._number)
            self._journal = None
            self._number += 1


def _create(folder: Path, info: RunInfo) -> None:
    try:
        with (
            replacing(folder / layout.DATABASE) as draft,
            closing(sqlite3.connect(draft)) as database,
            database,
        ):
            database.executescript("PRAGMA synchronous = OFF;" + layout.SCHEMA)
            _keep_latest(database, [info])
    except sqlite3.Error as error:
        raise OSError(f"could not begin the record in {folder}: {error}") from None


def fold(folder: Path, up_to: int) -> None:
    """Move closed journals into the database. Doing it twice, after a crash, is harmless."""
    numbers = [number for number in layout.journal_numbers(folder) if number <= up_to]
    if not numbers:
        return
    # A writer that waits for another program to let go shuts out readers, so give up soon.
    with layout.database(folder, patience=1.0) as database:
        database.execute("PRAGMA synchronous = EXTRA")  # on the disk before the journal goes
        for number in numbers:
            path = layout.journal_path(folder, number)
            _store(database, number, path.read_bytes())
            with suppress(PermissionError):  # on Windows a reader has it open; it goes next time
                path.unlink()


def _store(database: sqlite3.Connection, number: int, text: bytes) -> None:
    lines = list(layout.parse_lines(text))
    frames = (line for line in reversed(lines) if isinstance(line, Entry) and not line.amended)
    batch = number, next((entry.sequence for entry in frames), 0), zlib.compress(text, level=1)
    with database:
        if database.execute("INSERT OR IGNORE INTO batches VALUES (?, ?, ?)", batch).rowcount:
            _keep_latest(database, lines)


def _keep_latest(database: sqlite3.Connection, lines: list[Line]) -> None:
    latest = {layout.subject(line): line for line in lines}
    rows = [(subject, _ENCODER.encode(line).decode()) for subject, line in latest.items()]
    database.executemany("INSERT OR REPLACE INTO latest VALUES (?, ?)", rows)
