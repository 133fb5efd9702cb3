"""How a run is stored.

A record is a series of JSON lines, each sealed with checksums. The daemon appends each to a journal
file before it answers, which costs one system call. Full journals are then packed into rows of an
SQLite database and deleted. The database and the journals that remain are together the record.

Format 1 has no seals and no `notes`; its batches are zlib streams, and its `latest` lines are text.
Such rows stay as they are when a run of that format is carried on.
"""

import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct

from cytoloop.service.record import columns, seals
from cytoloop_client.messages import FollowerReport

FORMAT_VERSION = 2
RUNS = "runs"
DATABASE = "record.sqlite"
RUN_SUBJECT = ""  # no stream has this name
_LINES_AT_ONCE = 16

UPGRADE = f"""
CREATE TABLE IF NOT EXISTS notes (
    kind TEXT,                   -- 'edit' or 'follower'
    batch INTEGER,               -- one that holds such a line
    PRIMARY KEY (kind, batch)
) WITHOUT ROWID;
PRAGMA user_version = {FORMAT_VERSION};
"""
SCHEMA = f"""
CREATE TABLE batches (
    number INTEGER PRIMARY KEY,  -- of the journal that this was
    sequence INTEGER NOT NULL,   -- of its last frame, or 0
    lines BLOB NOT NULL          -- packed and sealed
);
CREATE INDEX by_sequence ON batches (sequence);
CREATE TABLE latest (
    stream TEXT PRIMARY KEY,     -- empty for the run itself
    line BLOB NOT NULL           -- a batch of one
);
{UPGRADE}
"""


class RunInfo(Struct, tag="run", kw_only=True):
    """Written when a run begins, resumes, changes its diameter or ends. Times are Unix times."""

    run: str
    name: str | None = None
    started: float
    ended: float | None = None
    software: str
    model: str
    settings: dict[str, Any]
    diameter: float | Literal["auto"] | None = None  # in force, which a request can change


class Entry(Struct, tag="frame", kw_only=True, omit_defaults=True, gc=False):
    """A frame's positions exactly as published, and what a restart needs to know beside them."""

    stream: str
    sequence: int
    at: float
    interval: float | None = None
    next_cell: int
    identity: str | None = None  # of the frame's request, to recognise it if it comes again
    flawed_frames: int = 0  # in a row, up to this one
    dead: tuple[str, ...] = ()  # labels
    amended: bool = False  # not a new frame, but its stream's last one after an edit
    edit: int = 0  # that edit's number; format 1 has none
    request: str | None = None  # the id of that edit's request
    positions: Raw


class FollowerChange(Struct, tag="follower", kw_only=True):
    """A stage follower's report, when its state, cell or reason has changed."""

    at: float
    sequence: int  # of the run's last frame before it
    report: FollowerReport


class Damage(Struct, tag="damage"):
    """What was wrong with the journal that a batch was made from."""

    finding: str


Line = RunInfo | Entry | FollowerChange | Damage
NoteKind = Literal["edit", "follower"]

_decode_line = msgspec.json.Decoder(Line).decode


def journal_line(line: Line) -> bytes:
    return seals.seal(msgspec.json.encode(line))


def parse_journal(text: bytes, pause: Callable[[], None] = lambda: None) -> list[Line]:
    """The lines of a journal, with a `Damage` wherever there is any."""
    lines: list[Line] = []
    for line in seals.unseal_lines(text, lambda finding: lines.append(Damage(finding))):
        if len(lines) % (2 * _LINES_AT_ONCE) == 0:
            pause()
        try:
            lines.append(_decode_line(line))
        except ValueError:
            lines.append(Damage("a damaged line is lost"))
    return lines


def pack_batch(lines: Sequence[Line], pause: Callable[[], None] = lambda: None) -> bytes:
    values = []
    for start in range(0, len(lines), _LINES_AT_ONCE):
        pause()
        values += msgspec.json.decode(msgspec.json.encode(lines[start : start + _LINES_AT_ONCE]))
    return seals.seal(columns.pack(values, pause))


def parse_batch(stored: bytes, outlines: bool = True) -> list[Line]:
    """The lines of a row of `batches` or `latest`, in either format."""
    lines: list[Line] = []
    if (packed := seals.unseal(stored, lambda text: lines.append(Damage(text)))) is not None:
        values = columns.unpack(packed, without=() if outlines else ("outline",))
        return lines + [_decode_line(msgspec.json.encode(value)) for value in values]
    if stored.startswith(b"{"):
        return parse_journal(stored + b"\n")
    try:
        return parse_journal(zlib.decompress(stored))
    except zlib.error:
        return [Damage("a damaged batch is lost")]


def newest_lines(lines: Iterable[Line]) -> dict[str, RunInfo | Entry]:
    """The last of these for each stream, and for the run itself."""
    return {
        line.stream if isinstance(line, Entry) else RUN_SUBJECT: line
        for line in lines
        if isinstance(line, RunInfo | Entry)
    }


def note_kind(line: Line) -> NoteKind | None:
    if isinstance(line, FollowerChange):
        return "follower"
    return "edit" if isinstance(line, Entry) and line.edit else None


def last_sequence(lines: Iterable[Line]) -> int:
    frames = (line for line in lines if isinstance(line, Entry) and not line.amended)
    return max((entry.sequence for entry in frames), default=0)


def journal_path(folder: Path, number: int) -> Path:
    return folder / f"{number:08}.journal"


def journal_numbers(folder: Path) -> list[int]:
    return sorted(int(path.stem) for path in folder.glob("*.journal") if path.stem.isdecimal())


def format_of(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]


@contextmanager
def database(folder: Path, patience: float = 10.0) -> Iterator[sqlite3.Connection]:
    """Open a run's database. What SQLite cannot do is raised as an OSError."""
    path = folder / DATABASE
    try:
        if not path.is_file():
            raise FileNotFoundError(f"{path} is missing")
        with closing(sqlite3.connect(path, timeout=patience)) as connection:
            if not 1 <= (version := format_of(connection)) <= FORMAT_VERSION:
                raise ValueError(f"{path} has format {version}; this reads 1 to {FORMAT_VERSION}")
            yield connection
    except sqlite3.Error as error:
        raise OSError(f"{path}: {error}") from None
