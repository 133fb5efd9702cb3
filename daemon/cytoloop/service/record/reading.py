"""Reading a record, whether or not a daemon is writing it.

Journals are read before the database: one that vanishes meanwhile has been moved into it.
"""

import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from cytoloop.service.record import layout
from cytoloop.service.record.layout import Entry, Line, RunInfo
from cytoloop_client.messages import Positions

decode_positions = msgspec.json.Decoder(Positions).decode


def run_number(folder: Path) -> int:
    number = folder.name.partition("_")[0]
    return int(number) if number.isdecimal() else 0


def list_runs(data: Path) -> list[Path]:
    """The folders of a data folder's runs, oldest first."""
    found = (path.parent for path in (data / layout.RUNS).glob(f"*/{layout.DATABASE}"))
    return sorted(found, key=lambda folder: (run_number(folder), folder.name))


def find_run(path: Path, name: str | None = None) -> Path:
    """A run's own folder, or a data folder's latest run: of those with this id, number or name."""
    runs = [path] if (path / layout.DATABASE).is_file() else list_runs(path)
    if not runs:
        raise ValueError(f"{path} holds no recorded run")
    for folder in reversed(runs):
        if name in (None, folder.name, str(run_number(folder))) or name == read_info(folder).name:
            return folder
    raise ValueError(f"{path} has no run {name!r}; its latest is {runs[-1].name}")


def read_info(folder: Path) -> RunInfo:
    return read_latest(folder)[0]


def read_latest(folder: Path) -> tuple[RunInfo, list[Entry]]:
    """The run's description, and the last entry of each stream with the newest at the end."""
    journals = _read_journals(folder)
    with layout.database(folder) as database:
        database.execute("BEGIN")
        stored = [layout.decode_line(row[0]) for row in database.execute("SELECT line FROM latest")]
        (folded,) = database.execute("SELECT coalesce(max(number), 0) FROM batches").fetchone()
    for number, text in journals.items():
        if number > folded:
            stored.extend(layout.parse_lines(text))
    latest = {layout.subject(line): line for line in stored}
    info = latest.pop("", None)
    if not isinstance(info, RunInfo):
        raise ValueError(f"the record in {folder} does not say which run it holds")
    entries = [line for line in latest.values() if isinstance(line, Entry)]
    return info, sorted(entries, key=lambda entry: entry.sequence)


def read_positions(folder: Path, after: int = 0) -> Iterator[Positions]:
    """Everything published with a sequence number above `after`, in order."""
    for entry in read_entries(folder, after):
        yield decode_positions(entry.positions)


def read_entries(folder: Path, after: int = 0) -> Iterator[Entry]:
    for line in _read_lines(folder, after):
        if isinstance(line, Entry) and not line.amended and line.sequence > after:
            after = line.sequence
            yield line


def _read_lines(folder: Path, after: int) -> Iterator[Line]:
    """Each batch is a query of its own, so that a slow reader never locks the daemon out."""
    journals = _read_journals(folder)
    with layout.database(folder) as database:
        (end,) = database.execute("SELECT coalesce(max(sequence), 0) FROM batches").fetchone()
        while after < end:
            [(after, packed)] = database.execute(
                "SELECT sequence, lines FROM batches WHERE sequence > ? ORDER BY sequence LIMIT 1",
                (after,),
            ).fetchall()
            try:
                text = zlib.decompress(packed)
            except zlib.error:
                raise ValueError(f"the record in {folder} is damaged at sequence {after}") from None
            yield from layout.parse_lines(text)
    for text in journals.values():
        yield from layout.parse_lines(text)


def _read_journals(folder: Path) -> dict[int, bytes]:
    journals = {}
    for number in layout.journal_numbers(folder):
        with suppress(FileNotFoundError):
            journals[number] = layout.journal_path(folder, number).read_bytes()
    return journals
