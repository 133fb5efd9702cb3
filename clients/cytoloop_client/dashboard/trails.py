"""Where one stream's cells have been lately, and what was measured of them."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from cytoloop_client.messages import Cell, Positions
from cytoloop_client.table import SIGNALS

MAX_FRAMES = 1000
TRAIL_FRAMES = 48
TRAIL_POINTS = 8000  # in one picture; a crowded field gets coarser trails
SPEED_FRAMES = 5

_ROW = np.dtype(
    [
        ("cell", "i8"),
        ("x", "f4"),
        ("y", "f4"),
        ("confidence", "f2"),
        ("seen", "?"),
        ("updated", "?"),
        ("area", "f4"),
        ("mitosis", "f2"),
        ("stage_z", "f4"),
    ]
)
_FRAME_OVERHEAD = 800  # bytes of Python objects


class _Frame(NamedTuple):
    version: tuple[int, int]
    frame: int
    time: float | None
    drift: tuple[float, float]  # how far the field has moved since the first frame
    rows: np.ndarray  # sorted by cell
    channels: tuple[str, ...]
    signals: np.ndarray  # (rows, channels, SIGNALS)

    @property
    def size(self) -> int:
        return self.rows.nbytes + self.signals.nbytes + _FRAME_OVERHEAD


class Sample(Struct, gc=False):
    """One cell on one frame, placed as if the field had never moved. NaN is unmeasured."""

    frame: int
    time: float | None
    x: float
    y: float
    confidence: float
    seen: bool
    updated: bool
    area: float
    mitosis: float
    stage_z: float
    signals: dict[str, list[float]]
    before_correction: bool  # the track has since been moved, so this may be another cell's


class Speed(Struct):
    pixels_per_frame: float
    pixels_per_second: float | None


def version_of(positions: Positions) -> tuple[int, int]:
    """The frame's sequence number, and the number of the edit that amended it, or 0."""
    return positions.sequence, positions.edits[0].number if positions.edits else 0


class Trails:
    """The newest frames of a stream, oldest first. `size` is the memory they take."""

    def __init__(self) -> None:
        self.size = 0
        self._frames: deque[_Frame] = deque()
        self._corrections: dict[int, int] = {}  # by cell, the sequence number of its latest

    @property
    def version(self) -> tuple[int, int]:
        return self._frames[-1].version if self._frames else (0, 0)

    def add(self, positions: Positions, room: int) -> None:
        """Append or amend a frame, and drop the oldest until the rest fit in `room` bytes."""
        x, y = self._frames[-1].drift if self._frames else (0.0, 0.0)
        if positions.sequence == self.version[0]:
            self.size -= self._frames.pop().size
        else:
            x, y = x + positions.shift[0], y + positions.shift[1]
        frame = _pack(positions, (x, y))
        self._corrections |= {c.cell: positions.sequence for c in positions.cells if c.corrected}
        self._frames.append(frame)
        self.size += frame.size
        while len(self._frames) > 1 and (self.size > room or len(self._frames) > MAX_FRAMES):
            self.size -= self._frames.popleft().size

    def counts(self) -> list[int]:
        return [len(frame.rows) for frame in self._frames]

    def behind(self, positions: Positions) -> list[list[float]]:
        """For each cell, x, y, x, y... of its earlier places in this frame's pixels, newest first.

        A value is NaN where the cell was not seen, and before its track was last corrected.
        """
        past = [frame for frame in self._frames if frame.version[0] <= positions.sequence]
        if not past or past[-1].version[0] != positions.sequence:
            return []
        now = past.pop()
        cells = np.array([cell.cell for cell in positions.cells])
        stride = len(cells) * TRAIL_FRAMES // TRAIL_POINTS + 1
        # Choosing by frame number keeps a coarse trail from shimmering.
        chosen = [old for old in reversed(past[-TRAIL_FRAMES:]) if old.frame % stride == 0]
        chosen = chosen or past[::-stride][: TRAIL_FRAMES // stride]
        points = np.full((len(cells), len(chosen), 2), np.nan)
        for column, frame in enumerate(chosen):
            seen = frame.rows[frame.rows["seen"]]
            _, here, there = np.intersect1d(cells, seen["cell"], True, return_indices=True)
            points[here, column, 0] = seen["x"][there] + now.drift[0] - frame.drift[0]
            points[here, column, 1] = seen["y"][there] + now.drift[1] - frame.drift[1]
        corrected = np.array([self._corrections.get(cell.cell, 0) for cell in positions.cells])
        points[corrected[:, None] > np.array([frame.version[0] for frame in chosen])] = np.nan
        return points.round(1).reshape(len(cells), 2 * len(chosen)).tolist()

    def samples(self, cell: int) -> list[Sample]:
        samples = []
        for version, frame, time, (dx, dy), rows, channels, signals in self._frames:
            index = rows["cell"].searchsorted(cell)
            if index < len(rows) and (row := rows.item(index))[0] == cell:
                _, x, y, confidence, seen, updated, area, mitosis, z = row
                means = zip(channels, signals[index].tolist(), strict=True)
                taken = {name: mean for name, mean in means if not math.isnan(mean[0])}
                is_earlier = version[0] < self._corrections.get(cell, 0)
                measured = confidence, seen, updated, area, mitosis, z, taken
                samples.append(Sample(frame, time, x - dx, y - dy, *measured, is_earlier))
        return samples


def speed(samples: list[Sample]) -> Speed | None:
    """The straight distance over the last few frames, which jitter inflates less than a sum."""
    recent = [s for s in samples[-SPEED_FRAMES - 1 :] if s.seen and not s.before_correction]
    if not recent or recent[-1].frame <= recent[0].frame:
        return None
    first, last = recent[0], recent[-1]
    distance = float(np.hypot(last.x - first.x, last.y - first.y))
    seconds = 0.0 if first.time is None or last.time is None else last.time - first.time
    return Speed(distance / (last.frame - first.frame), distance / seconds if seconds > 0 else None)


def _pack(positions: Positions, drift: tuple[float, float]) -> _Frame:
    cells = sorted(positions.cells, key=lambda cell: cell.cell)
    channels = tuple(dict.fromkeys(name for cell in cells for name in cell.intensity or ()))
    means = [getattr(cell, signal) or {} for cell in cells for signal in SIGNALS]
    signals = np.array([mean.get(name) for mean in means for name in channels], np.float32)
    signals = signals.reshape(len(cells), len(SIGNALS), len(channels)).swapaxes(1, 2)
    rows = np.array(list(map(_row, cells)), _ROW)
    when = version_of(positions), positions.frame, positions.time
    return _Frame(*when, drift, rows, channels, signals)


def _row(cell: Cell) -> tuple[float | None, ...]:
    judged = cell.confidence, cell.state != "lost", cell.updated
    return cell.cell, cell.x, cell.y, *judged, cell.area, cell.mitosis, cell.stage_z
