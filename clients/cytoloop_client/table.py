"""The tracks table: positions as CSV, one row for each cell on each frame."""

import csv
import re
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from typing import IO

import msgspec
from msgspec.structs import replace

from cytoloop_client.messages import Positions

COLUMNS = (
    *("stream", "frame", "time", "cell", "parent", "label", "x", "y", "width", "height"),
    *("stage_x", "stage_y", "confidence", "state", "fate"),
    *("step", "pixel_size", "drift_x", "drift_y", "frame_width", "frame_height", "flaw", "ground"),
    *("area", "major_axis", "minor_axis", "orientation", "mitosis", "stage_z", "stack_edge"),
    *("corrected", "empty_frames", "outline"),
)
SIGNALS = ("intensity", "ring", "background")  # each has a column for each channel: ring_GFP
FATES = ("divided", "died", "left", "ended")

_PLACE = attrgetter(*COLUMNS[COLUMNS.index("x") : COLUMNS.index("state")])
_SHAPE = attrgetter(*COLUMNS[COLUMNS.index("area") : COLUMNS.index("empty_frames")])

# A spreadsheet may start a cell after a semicolon or a tab too, depending on its locale.
_CELL_START = r"(?:^|(?<=[;\t\r\n]))"
_FORMULA = r"""(?=[' "]*[-=+@\t\r])"""
_NEEDS_GUARD = re.compile(_CELL_START + _FORMULA)
_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_GUARDED = re.compile(f"{_CELL_START}'{_FORMULA}")


def guard(text: str) -> str:
    """Put an apostrophe wherever a spreadsheet could see the start of a formula."""
    return _NEEDS_GUARD.sub("'", text)


def unguard(text: str) -> str:
    return _GUARDED.sub("", text)


class EmptyFrames(msgspec.Struct, array_like=True):
    """An unbroken run of one stream's frames that hold no cell, and so have no row."""

    stream: str
    first_step: int
    last_step: int
    first_time: float | None
    last_time: float | None
    whole_stream: bool = False


@dataclass(slots=True)
class TableFrame:
    """A frame's positions, and what its rows need from the frames around it."""

    positions: Positions
    step: int
    drift: tuple[float, float] = (0.0, 0.0)
    fates: dict[int, str] = field(default_factory=dict)
    empty_frames: list[EmptyFrames] = field(default_factory=list)

    def notes(self) -> list[str | None]:
        """The column `empty_frames`, as JSON, spread over the rows so that no entry is long."""
        rows = len(self.positions.cells)
        shares = (self.empty_frames[row::rows] for row in range(min(rows, len(self.empty_frames))))
        notes = [msgspec.json.encode(share).decode() for share in shares]
        return [*notes, *[None] * (rows - len(notes))]

    def outlines(self) -> list[str | None]:
        encode = msgspec.json.encode
        return [encode(c.outline).decode() if c.outline else None for c in self.positions.cells]

    def signals(self) -> dict[str, list[float | None]]:
        """The columns of the channels that were measured on this frame."""
        columns = {}
        for signal in SIGNALS:
            means = [getattr(cell, signal) or {} for cell in self.positions.cells]
            for channel in dict.fromkeys(chain.from_iterable(means)):
                columns[f"{signal}_{channel}"] = [mean.get(channel) for mean in means]
        return columns


class Tabulator:
    """Takes positions in order, and gives the frames with cells once their rows are known.

    A cell's fate is announced on the frame after its last row, so each stream's newest frame
    is held back. One more is held, on which to note any empty frames that end the run.
    """

    def __init__(self) -> None:
        self._newest: dict[str, TableFrame] = {}
        self._held: list[TableFrame] = []
        self._empty: dict[str, EmptyFrames] = {}
        self._with_cells: set[str] = set()

    def add(self, positions: Positions) -> list[TableFrame]:
        if positions.dropped:
            positions = replace(positions, cells=[*positions.cells, *positions.dropped])
        before = self._newest.get(positions.stream)
        if before and positions.edits and positions.frame == before.positions.frame:
            before.positions = positions
            return []
        frame = self._newest[positions.stream] = TableFrame(positions, positions.frame)
        if before:
            frame.step = before.step + max(positions.frame - before.positions.frame, 1)
            (x, y), (dx, dy) = before.drift, positions.shift
            frame.drift = round(x + dx, 2), round(y + dy, 2)
            self._close(before, positions)
        done, self._held = self._held[:-1], self._held[-1:]
        return done

    def finish(self) -> list[TableFrame]:
        while self._newest:
            self._close(self._newest.pop(next(iter(self._newest))), None)
        while self._held and self._empty:
            stream, run = self._empty.popitem()
            run.whole_stream = stream not in self._with_cells
            self._held[-1].empty_frames.append(run)
        done, self._held = self._held, []
        return done

    def _close(self, frame: TableFrame, following: Positions | None) -> None:
        stream, time = frame.positions.stream, frame.positions.time
        if not frame.positions.cells:
            begun = EmptyFrames(stream, frame.step, frame.step, time, time)
            run = self._empty.setdefault(stream, begun)
            run.last_step, run.last_time = frame.step, time
            return
        frame.fates = _fates(frame.positions, following)
        if stream in self._empty:
            frame.empty_frames.append(self._empty.pop(stream))
        self._with_cells.add(stream)
        self._held.append(frame)


class TableWriter:
    """Writes CSV to an empty text file opened with mode "w+" and `newline=""`.

    It uses no Arrow, which a rig's Python lacks and which is slow to import.
    """

    def __init__(self, file: IO[str]) -> None:
        self.rows = 0
        self._file = file
        self._csv = csv.writer(file)
        self._tabulator = Tabulator()
        self._signals: dict[str, None] = {}
        self._headings: list[str] = []

    def write(self, positions: Positions) -> None:
        for frame in self._tabulator.add(positions):
            self._write_rows(frame)

    def finish(self) -> None:
        for frame in self._tabulator.finish():
            self._write_rows(frame)
        if not self._headings:
            self._write_headings()
        elif len(self._headings) < len(COLUMNS) + len(self._signals):
            self._widen()
        self._file.flush()

    def _write_headings(self) -> None:
        self._headings = [*COLUMNS, *map(guard, self._signals)]
        self._csv.writerow(self._headings)

    def _write_rows(self, frame: TableFrame) -> None:
        at, signals = frame.positions, frame.signals()
        self._signals |= dict.fromkeys(signals)
        if not self._headings:
            self._write_headings()
        when, view, *places = _numbers(
            (at.frame, at.time),
            (frame.step, at.pixel_size, *frame.drift, at.shape[1], at.shape[0]),
            *map(_PLACE, at.cells),
        )
        before, after = f"{_text(at.stream)},{when}", f"{view},{at.flaw or ''},{at.ground or ''}"
        columns: list[Iterable[str]] = [
            [
                f"{before},{c.cell},{c.parent},{_text(c.label)},{place},{c.state},"
                f"{frame.fates.get(c.cell, '')},{after}"
                for c, place in zip(at.cells, places, strict=True)
            ],
            _numbers(*map(_SHAPE, at.cells)),
            map(_text, frame.notes()),
            [f'"{outline}"' if outline else "" for outline in frame.outlines()],
        ]
        if self._signals:
            blank = [None] * len(at.cells)
            means = (signals.get(name, blank) for name in self._signals)
            columns.append(_numbers(*zip(*means, strict=True)))
        self._file.write("\r\n".join(map(",".join, zip(*columns, strict=True))) + "\r\n")
        self.rows += len(at.cells)

    def _widen(self) -> None:
        """Write the table again, with columns for the channels that turned up part-way."""
        with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as narrow:
            self._file.seek(0)
            shutil.copyfileobj(self._file, narrow)
            narrow.seek(0)
            self._file.seek(0)
            rows = csv.reader(narrow)
            next(rows)
            self._write_headings()
            self._csv.writerows(row + [""] * (len(self._headings) - len(row)) for row in rows)


def _numbers(*rows: Sequence[float | None]) -> list[str]:
    """Join each row with commas. The JSON encoder does so several times faster than `csv`."""
    return msgspec.json.encode(rows).decode()[2:-2].replace("null", "").split("],[")


@lru_cache(maxsize=4096)
def _text(text: str | None) -> str:
    text = guard(text or "")
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _fates(at: Positions, following: Positions | None) -> dict[int, str]:
    """Why each cell that has its last row on this frame ends."""
    events = at.events + following.events if following else at.events
    fates: dict[int, str] = {e.cell: e.event for e in reversed(events) if e.event in FATES}
    fates |= {cell.cell: "ended" for cell in at.dropped}
    if fates and following:
        for cell in following.cells:
            fates.pop(cell.cell, None)
    return fates
