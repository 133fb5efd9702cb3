"""How a run is stored.

A record is a series of JSON lines. The daemon appends each to a journal file before it answers,
which costs one system call. Full journals are then compressed into rows of an SQLite database
and deleted. The database and the journals that remain are together the record.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct

FORMAT_VERSION = 1
RUNS = "runs"
DATABASE = "record.sqlite"

SCHEMA = f"""
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE batches (
    number INTEGER PRIMARY KEY,  -- of the journal that this was
    sequence INTEGER NOT NULL,   -- of its last frame
    lines BLOB NOT NULL          -- JSON lines, compressed with zlib
);
CREATE INDEX by_sequence ON batches (sequence);
CREATE TABLE latest (
    stream TEXT PRIMARY KEY,     -- empty for the run itself
    line TEXT NOT NULL
);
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
    identity: str | None = None  # of the request, to recognise it if it comes again
    amended: bool = False  # not a new frame: cells were marked or forgotten on the last one
    positions: Raw


Line = RunInfo | Entry

decode_line = msgspec.json.Decoder(Line).decode


def subject(line: Line) -> str:
    """The key under which the newest line of its kind is kept."""
    return line.stream if isinstance(line, Entry) else ""


def parse_lines(text: bytes) -> Iterator[Line]:
    """The whole lines of a journal. A crash or a power cut may have torn its end."""
    for line in text.split(b"\n")[:-1]:
        try:
            yield decode_line(line)
        except ValueError:
            return


def journal_path(folder: Path, number: int) -> Path:
    return folder / f"{number:08}.journal"


def journal_numbers(folder: Path) -> list[int]:
    return sorted(int(path.stem) for path in folder.glob("*.journal") if path.stem.isdecimal())


@contextmanager
def database(folder: Path, patience: float = 10.0) -> Iterator[sqlite3.Connection]:
    """Open a run's database. What SQLite cannot do is raised as an OSError."""
    path = folder / DATABASE
    try:
        if not path.is_file():
            raise FileNotFoundError(f"{path} is missing")
        with closing(sqlite3.connect(path, timeout=patience)) as connection:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version != FORMAT_VERSION:
                raise ValueError(f"{path} has format {version}; only {FORMAT_VERSION} can be read")
            yield connection
    except sqlite3.Error as error:
        raise OSError(f"{path}: {error}") from None
