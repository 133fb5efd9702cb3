"""The tracks table: positions as CSV, one row for each cell on each frame."""

import csv
import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import IO

import msgspec

from cytoloop_client.messages import Positions

COLUMNS = (
    *("stream", "frame", "time", "cell", "parent", "label", "x", "y", "width", "height"),
    *("stage_x", "stage_y", "confidence", "state", "fate"),
    *("step", "pixel_size", "drift_x", "drift_y", "frame_width", "frame_height", "flaw"),
)
INTENSITY = "intensity_"  # with a channel's name, the heading of a further column
FATES = ("divided", "died", "left", "ended")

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


@dataclass(slots=True)
class _Pending:
    positions: Positions
    step: int
    drift_x: float = 0.0
    drift_y: float = 0.0


class TableWriter:
    """Writes to an empty text file opened with mode "w+" and `newline=""`.

    A cell's fate is announced on the frame after its last row, so each stream's newest frame
    is held back until the next one comes, or until `finish`.
    """

    def __init__(self, file: IO[str]) -> None:
        self.rows = 0
        self._file = file
        self._csv = csv.writer(file)
        self._pending: dict[str, _Pending] = {}
        self._channels: dict[str, None] = {}
        self._headings: list[str] = []

    def write(self, positions: Positions) -> None:
        newest = _Pending(positions, positions.frame)
        if before := self._pending.pop(positions.stream, None):
            self._write_rows(before, positions)
            newest.step = before.step + max(positions.frame - before.positions.frame, 1)
            newest.drift_x = before.drift_x + positions.shift[0]
            newest.drift_y = before.drift_y + positions.shift[1]
        self._pending[positions.stream] = newest

    def finish(self) -> None:
        for pending in self._pending.values():
            self._write_rows(pending, None)
        self._pending.clear()
        if not self._headings:
            self._write_headings()
        elif len(self._headings) < len(COLUMNS) + len(self._channels):
            self._widen()
        self._file.flush()

    def _write_headings(self) -> None:
        self._headings = [*COLUMNS, *(guard(INTENSITY + name) for name in self._channels)]
        self._csv.writerow(self._headings)

    def _write_rows(self, pending: _Pending, following: Positions | None) -> None:
        at = pending.positions
        if not at.cells:
            return
        self._channels.update((name, None) for c in at.cells for name in c.intensity or ())
        if not self._headings:
            self._write_headings()
        fates = _fates(at, following)
        drift = round(pending.drift_x, 2), round(pending.drift_y, 2)
        when, field, *measures = _numbers(
            (at.frame, at.time),
            (pending.step, at.pixel_size, *drift, at.shape[1], at.shape[0]),
            *((c.x, c.y, c.width, c.height, c.stage_x, c.stage_y, c.confidence) for c in at.cells),
        )
        before, after = f"{_text(at.stream)},{when}", f"{field},{at.flaw or ''}"
        lines = [
            f"{before},{c.cell},{c.parent},{_text(c.label)},{measured},{c.state},"
            f"{fates.get(c.cell, '')},{after}"
            for c, measured in zip(at.cells, measures, strict=True)
        ]
        if self._channels:
            means = _numbers(*([*map((c.intensity or {}).get, self._channels)] for c in at.cells))
            lines = list(map(",".join, zip(lines, means, strict=True)))
        self._file.write("\r\n".join(lines) + "\r\n")
        self.rows += len(lines)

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
    if fates and following:
        for cell in following.cells:
            fates.pop(cell.cell, None)
    return fates
