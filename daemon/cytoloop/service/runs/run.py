"""One experiment: its numbering, its streams' latest positions, and its record."""

import itertools
import re
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from cytoloop.service.record.layout import RUNS, Entry, RunInfo
from cytoloop.service.record.reading import decode_positions, run_number
from cytoloop.service.record.writing import Recorder
from cytoloop.service.storage import Storage
from cytoloop_client.messages import Cell, Positions
from cytoloop_client.wire import encode

INTERVAL_DECAY = 0.8  # a long gap is believed at once, and forgotten over a few short ones
STALLED_INTERVALS, STALLED_SECONDS = 3, 10.0
IDLE_INTERVALS = 10
RECENT_BYTES = 2**20  # of positions stay in memory, for clients that keep up by asking


def new_run_id(data: Path, name: str | None) -> str:
    """A number first, so that runs keep their order whatever the clock does."""
    number = max(map(run_number, (data / RUNS).glob("*")), default=0) + 1
    slug = re.sub(r"[^A-Za-z0-9]+", "-", name or "")[:40].strip("-")
    return f"{number:04}_{time.strftime('%Y-%m-%d_%H%M%S')}_{slug}".rstrip("_")


@dataclass(slots=True)
class Latest:
    """A stream's newest positions, and their entry in the record."""

    positions: Positions
    entry: Entry


class Run:
    """Begins a record, or carries one on from the last `entries` of its streams."""

    def __init__(self, folder: Path, info: RunInfo, entries: list[Entry], storage: Storage) -> None:
        self.folder = folder
        self.info = info
        self.streams = {e.stream: Latest(decode_positions(e.positions), e) for e in entries}
        self.sequence = entries[-1].sequence if entries else 0
        self.interval = entries[-1].interval if entries else None
        self.last_frame_at = entries[-1].at if entries else None
        self.recorder = Recorder(folder, info, storage)
        self._recent: deque[Entry] = deque()
        self._recent_bytes = 0

    def add(self, positions: Positions, next_cell: int, identity: str | None) -> bytes:
        """Number and record a frame's positions, and give them as they are to be sent."""
        now = self.last_frame_at = time.time()
        if before := self.streams.get(positions.stream):
            self.interval = max(now - before.entry.at, INTERVAL_DECAY * (self.interval or 0.0))
        positions.run = self.info.run
        positions.sequence = self.sequence + 1
        text = encode(positions)
        self.sequence += 1
        entry = Entry(
            stream=positions.stream,
            sequence=self.sequence,
            at=int(now * 1e4) / 1e4,
            interval=self.interval and int(self.interval * 1e4) / 1e4,
            next_cell=next_cell,
            identity=identity,
            positions=msgspec.Raw(text),
        )
        self.streams[positions.stream] = Latest(positions, entry)
        self.recorder.append(entry)
        self._recent.append(entry)
        self._recent_bytes += len(text)
        while self._recent_bytes > RECENT_BYTES:
            self._recent_bytes -= len(self._recent.popleft().positions)
        return text

    def since(self, after: int) -> Iterator[Entry] | None:
        """The entries after a sequence number, if they are all still in memory."""
        first = len(self._recent) - max(self.sequence - after, 0)
        return itertools.islice(self._recent, first, None) if first >= 0 else None

    def amend(self, stream: str, cells: list[Cell], next_cell: int) -> None:
        """Record a change made between frames, which may be minutes apart."""
        latest = self.streams[stream]
        latest.positions = msgspec.structs.replace(latest.positions, cells=cells)
        text = msgspec.Raw(encode(latest.positions))
        latest.entry = msgspec.structs.replace(
            latest.entry, positions=text, next_cell=next_cell, amended=True
        )
        self.recorder.append(latest.entry)

    @property
    def stalled(self) -> bool:
        return self.interval is not None and self._silent(STALLED_SECONDS, STALLED_INTERVALS)

    def abandoned(self, hours: float) -> bool:
        return self._silent(3600 * hours, IDLE_INTERVALS)

    def _silent(self, seconds: float, intervals: int) -> bool:
        if self.last_frame_at is None:
            return False
        return time.time() - self.last_frame_at > max(seconds, intervals * (self.interval or 0.0))
