"""The tracks table: positions as CSV, one row for each cell on each frame."""

import csv
import re
import shutil
import tempfile
from dataclasses import dataclass
from typing import IO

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
        fates = _fates(at, following)
        before = (guard(at.stream), at.frame, at.time)
        drift = round(pending.drift_x, 2), round(pending.drift_y, 2)
        after = (pending.step, at.pixel_size, *drift, at.shape[1], at.shape[0], at.flaw)
        rows = [
            [
                *before,
                *(c.cell, c.parent, c.label and guard(c.label), c.x, c.y, c.width, c.height),
                *(c.stage_x, c.stage_y, c.confidence, c.state, fates.get(c.cell)),
                *after,
            ]
            for c in at.cells
        ]
        self._channels.update((name, None) for c in at.cells for name in c.intensity or ())
        if self._channels:
            for row, cell in zip(rows, at.cells, strict=True):
                row.extend(map((cell.intensity or {}).get, self._channels))
        if not self._headings:
            self._write_headings()
        self._csv.writerows(rows)
        self.rows += len(rows)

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


def _fates(at: Positions, following: Positions | None) -> dict[int, str]:
    """Why each cell that has its last row on this frame ends."""
    events = at.events + following.events if following else at.events
    fates: dict[int, str] = {e.cell: e.event for e in reversed(events) if e.event in FATES}
    if fates and following:
        for cell in following.cells:
            fates.pop(cell.cell, None)
    return fates
