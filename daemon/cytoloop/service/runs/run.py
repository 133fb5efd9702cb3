"""One experiment: its numbering, its streams' latest positions, and its record."""

import time
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from cytoloop.service.record.layout import Entry, RunInfo
from cytoloop.service.record.reading import decode_positions
from cytoloop.service.record.writing import Recorder
from cytoloop.service.runs.ids import IdLimit
from cytoloop.service.storage import Storage
from cytoloop_client.messages import Positions
from cytoloop_client.wire import encode

GAPS = 32  # between a stream's latest frames, from which its usual interval is told
STALLED_INTERVALS, STALLED_SECONDS = 3, 10.0
IDLE_INTERVALS = 10
RECENT_BYTES = 2**23  # of positions stay in memory, for clients that keep up by asking
MAX_DEAD = 100  # labels kept for a stream


@dataclass(slots=True)
class Latest:
    """A stream's newest positions, and their entry in the record."""

    positions: Positions
    entry: Entry
    seen: float  # on the monotonic clock, which nobody sets
    gaps: deque[float] = field(default_factory=lambda: deque(maxlen=GAPS))

    @classmethod
    def resumed(cls, entry: Entry) -> "Latest":
        seen = time.monotonic() - max(time.time() - entry.at, 0)
        latest = cls(decode_positions(entry.positions), entry, seen)
        latest.gaps.extend([entry.interval] * 2 if entry.interval else [])
        return latest

    @property
    def age(self) -> float:
        return time.monotonic() - self.seen

    @property
    def interval(self) -> float | None:
        """The second longest gap: one pause is no interval, but that between bursts is."""
        gaps = sorted(self.gaps)
        return int(gaps[-2 if len(gaps) > 2 else -1] * 1e4) / 1e4 if gaps else None


class Run:
    """Begins a record, or carries one on from the last `entries` of its streams."""

    def __init__(self, folder: Path, info: RunInfo, entries: list[Entry], storage: Storage) -> None:
        self.folder = folder
        self.info = info
        self.streams = {entry.stream: Latest.resumed(entry) for entry in entries}
        self.newest = self.streams[entries[-1].stream] if entries else None
        self.sequence = entries[-1].sequence if entries else 0
        self.recorder = Recorder(folder, info, storage)
        self.ids = IdLimit(folder, storage)
        self._recent: deque[Entry] = deque()
        self._recent_bytes = 0

    def add(self, positions: Positions, next_cell: int, identity: str | None) -> bytes:
        """Number and record a frame's positions, and give them as they are to be sent."""
        positions.run = self.info.run
        positions.sequence = self.sequence + 1
        text = encode(positions)
        self.sequence += 1
        entry = Entry(
            stream=positions.stream,
            sequence=self.sequence,
            at=int(time.time() * 1e4) / 1e4,
            next_cell=next_cell,
            identity=identity,
            positions=msgspec.Raw(text),
        )
        latest = Latest(positions, entry, time.monotonic())
        if before := self.streams.get(positions.stream):
            latest.gaps = before.gaps
            latest.gaps.append(before.age)
            entry.interval, entry.dead = latest.interval, before.entry.dead
        if positions.flaw:
            entry.flawed_frames = 1 + (before.entry.flawed_frames if before else 0)
        for event in positions.events:
            if event.label and event.event in ("died", "appeared"):
                others = [label for label in entry.dead[-MAX_DEAD:] if label != event.label]
                entry.dead = (*others, event.label) if event.event == "died" else (*others,)
        self.newest = self.streams[positions.stream] = latest
        self._record(entry)
        return text

    def amend(self, positions: Positions, next_cell: int, request: str | None) -> bytes:
        """Record a stream's newest positions again after an edit, and give them to be sent."""
        latest, text = self.streams[positions.stream], encode(positions)
        edited = {cell.label for edit in positions.edits for cell in (edit, edit.before) if cell}
        latest.positions = positions
        latest.entry = msgspec.structs.replace(
            latest.entry,
            positions=msgspec.Raw(text),
            next_cell=next_cell,
            dead=tuple(label for label in latest.entry.dead if label not in edited),
            amended=True,
            edit=positions.edits[0].number,
            request=request,
        )
        self._record(latest.entry)
        return text

    def since(self, after: int, edits_after: int | None) -> list[Entry] | None:
        """What `read_entries` would give, if it is all still in memory."""
        entries: list[Entry] = []
        for entry in reversed(self._recent):
            if not entry.amended:
                if entry.sequence <= after:
                    return entries[::-1]
                entries.append(entry)
                if entry.sequence == 1:
                    return entries[::-1]
            elif edits_after is not None and entry.edit > edits_after:
                entries.append(entry)
        return None

    @property
    def interval(self) -> float | None:
        """The usual seconds between two frames of a stream."""
        return self.newest.entry.interval if self.newest else None

    @property
    def stalled(self) -> bool:
        return self.interval is not None and self._silent(STALLED_SECONDS, STALLED_INTERVALS)

    def abandoned(self, hours: float) -> bool:
        return self._silent(3600 * hours, IDLE_INTERVALS)

    def _silent(self, seconds: float, intervals: int) -> bool:
        limit = max(seconds, intervals * (self.interval or 0.0))
        return self.newest is not None and self.newest.age > limit

    def _record(self, entry: Entry) -> None:
        self.ids.cover(entry.next_cell)
        self.recorder.append(entry)
        self._recent.append(entry)
        self._recent_bytes += len(entry.positions)
        while self._recent_bytes > RECENT_BYTES and len(self._recent) > 1:
            self._recent_bytes -= len(self._recent.popleft().positions)
