"""Where one stream's cells have been lately."""

from collections import deque
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from cytoloop_client.messages import Positions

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
    ]
)
_FRAME_OVERHEAD = 500  # bytes of Python objects


class _Moment(NamedTuple):
    sequence: int
    frame: int
    time: float | None
    drift: tuple[float, float]  # how far the field has moved since the first frame
    rows: np.ndarray  # sorted by cell

    @property
    def size(self) -> int:
        return self.rows.nbytes + _FRAME_OVERHEAD


class Sample(Struct, gc=False):
    """One cell on one frame, placed as if the field had never moved."""

    frame: int
    time: float | None
    x: float
    y: float
    confidence: float
    seen: bool
    updated: bool


class Speed(Struct):
    pixels_per_frame: float
    pixels_per_second: float | None


class Trails:
    """The newest frames of a stream, oldest first. `size` is the memory they take."""

    def __init__(self) -> None:
        self.size = 0
        self._moments: deque[_Moment] = deque()

    @property
    def sequence(self) -> int:
        return self._moments[-1].sequence

    def add(self, positions: Positions, room: int) -> None:
        """Append a frame, and drop the oldest until the rest fit in `room` bytes."""
        x, y = self._moments[-1].drift if self._moments else (0.0, 0.0)
        drift = x + positions.shift[0], y + positions.shift[1]
        rows = [
            (c.cell, c.x, c.y, c.confidence, c.state != "lost", c.updated) for c in positions.cells
        ]
        moment = _Moment(
            positions.sequence, positions.frame, positions.time, drift, np.array(sorted(rows), _ROW)
        )
        self._moments.append(moment)
        self.size += moment.size
        while len(self._moments) > 1 and (self.size > room or len(self._moments) > MAX_FRAMES):
            self.size -= self._moments.popleft().size

    def counts(self) -> list[int]:
        return [len(moment.rows) for moment in self._moments]

    def behind(self, positions: Positions) -> list[list[float]]:
        """For each cell, x, y, x, y... of its earlier places in this frame's pixels, newest first.

        A value is NaN where the cell was not seen.
        """
        past = [moment for moment in self._moments if moment.sequence <= positions.sequence]
        if not past or past[-1].sequence != positions.sequence:
            return []
        now = past.pop()
        cells = np.array([cell.cell for cell in positions.cells])
        stride = len(cells) * TRAIL_FRAMES // TRAIL_POINTS + 1
        # Choosing by frame number keeps a coarse trail from shimmering.
        chosen = [m for m in reversed(past[-TRAIL_FRAMES:]) if m.frame % stride == 0]
        chosen = chosen or past[::-stride][: TRAIL_FRAMES // stride]
        points = np.full((len(cells), len(chosen), 2), np.nan)
        for column, moment in enumerate(chosen):
            seen = moment.rows[moment.rows["seen"]]
            _, here, there = np.intersect1d(cells, seen["cell"], True, return_indices=True)
            points[here, column, 0] = seen["x"][there] + now.drift[0] - moment.drift[0]
            points[here, column, 1] = seen["y"][there] + now.drift[1] - moment.drift[1]
        return points.round(1).reshape(len(cells), 2 * len(chosen)).tolist()

    def samples(self, cell: int) -> list[Sample]:
        samples = []
        for _, frame, time, drift, rows in self._moments:
            index = rows["cell"].searchsorted(cell)
            if index < len(rows) and (row := rows.item(index))[0] == cell:
                _, x, y, confidence, seen, updated = row
                samples.append(
                    Sample(frame, time, x - drift[0], y - drift[1], confidence, seen, updated)
                )
        return samples


def speed(samples: list[Sample]) -> Speed | None:
    """The straight distance over the last few frames, which jitter inflates less than a sum."""
    recent = [sample for sample in samples[-SPEED_FRAMES - 1 :] if sample.seen]
    if not recent or recent[-1].frame <= recent[0].frame:
        return None
    first, last = recent[0], recent[-1]
    distance = float(np.hypot(last.x - first.x, last.y - first.y))
    seconds = 0.0 if first.time is None or last.time is None else last.time - first.time
    return Speed(distance / (last.frame - first.frame), distance / seconds if seconds > 0 else None)
