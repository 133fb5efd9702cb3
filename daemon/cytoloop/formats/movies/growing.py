"""Following a folder while a microscope saves into it."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from cytoloop.formats.movies.discovery import Discovery
from cytoloop.formats.movies.micromanager import STACK_NAME
from cytoloop.formats.movies.movie import Frame, Reading, Unreadable
from cytoloop.formats.movies.planes import Channel, Moment, Plane, Timeline

# Seconds without a change, after which...
SETTLED = 0.1  # a whole time point is read
STRAGGLERS = 2.0  # it is read although a later one came first, or a number is missing before it
ZEROS = 5.0  # a file that ends in zeros is taken to be dark there, not allocated ahead
FIRST = 10.0  # a first time point is taken to have all the channels and slices it will get
CUT_SHORT = 60.0  # the newest time point is read with fewer images than earlier ones had
DAMAGED, DAMAGED_NEWEST = 10.0, 30.0  # a file that cannot be read is given up
RETRY = 1.0  # it is tried again meanwhile


class Bookmark(NamedTuple):
    """The last frame that was tracked of a stream, and its file within the watched folder."""

    frame: int
    file: str


class GrowingMovie:
    """Call `scan` and `finished` by turns. Each time point comes once, in its stream's order."""

    def __init__(
        self,
        folder: Path,
        reading: Reading,
        bookmark: Callable[[str], Bookmark | None],
        on_skip: Callable[[str], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._folder, self._bookmark, self._on_skip, self._clock = folder, bookmark, on_skip, clock
        self._discovery = Discovery(folder, reading, self._bookmarked_file)
        self._streams: dict[str, _Stream] = {}
        self._scanned = self._grew = clock()

    @property
    def streams(self) -> list[str]:
        return list(self._streams)

    def scan(self) -> None:
        """Look for new images. Waits are judged as of this moment, however long tracking takes."""
        self._scanned = self._clock()
        planes = self._discovery.new_planes()
        if planes:
            self._grew = self._clock()
        new = {plane.stream for plane in planes} - set(self._streams)
        for plane in planes:
            if plane.stream not in self._streams:
                self._streams[plane.stream] = _Stream(plane.stream, self._on_skip, self._clock)
            self._streams[plane.stream].add(plane)
        for name in new:
            if bookmark := self._bookmark(name):
                moment = self._discovery.moment(self._folder / bookmark.file)
                self._streams[name].resume(bookmark.frame, moment)

    def finished(self) -> Iterator[Frame]:
        """The streams take turns, so that a backlog is worked off in time order."""
        active = deque(self._streams.values())
        while active:
            stream = active.popleft()
            if taken := stream.take(self._scanned, self._scanned - self._grew):
                (pixels, header), file = taken
                header.file = file.relative_to(self._folder).as_posix()
                yield pixels, header
                active.append(stream)

    def _bookmarked_file(self, stream: str) -> Path | None:
        return self._folder / bookmark.file if (bookmark := self._bookmark(stream)) else None


class _Stream:
    """Decides when a stream's earliest time point is whole."""

    def __init__(
        self, name: str, on_skip: Callable[[str], None], clock: Callable[[], float]
    ) -> None:
        self.timeline = Timeline(name)
        self._file: Path | None = None  # of the last time point
        self._on_skip, self._clock = on_skip, clock
        self._changed: dict[Moment, float] = {}
        self._stamps: dict[Path, tuple[int, int] | None] = {}
        self._layers: set[tuple[Channel | None, int | None]] = set()  # channels and slices so far
        self._ends_in_zeros = False
        self._retry_at = 0.0

    def add(self, plane: Plane) -> None:
        if self.timeline.moment is not None and plane.moment <= self.timeline.moment:
            if self._file and self._file.exists():
                self._reject(plane)
                return
            self.timeline.moment = None  # the folder was emptied for a new acquisition
        self.timeline.add(plane)
        self._changed[plane.moment] = self._clock()
        if not STACK_NAME.fullmatch(plane.path.name):  # a stack's planes come only when whole
            self._stamps[plane.path] = _stamp(plane.path)

    def resume(self, frame: int, moment: Moment | None) -> None:
        """Pass over what was tracked before, and number on from there."""
        last = frame if moment is None else moment
        while self.timeline and self.timeline.earliest()[0].moment <= last:
            self._pop()
        self.timeline.frame, self.timeline.moment = frame, last

    def take(self, now: float, folder_quiet: float) -> tuple[Frame, Path] | None:
        """The next time point and its file, if it is ready."""
        while self.timeline:
            quiet = now - self._last_change()
            if now < self._retry_at or not self._is_due(quiet, folder_quiet):
                break
            try:
                frame = self.timeline.peek().read()
            except ValueError as flaw:
                patience = DAMAGED if len(self.timeline) > 1 else DAMAGED_NEWEST
                if isinstance(flaw, Unreadable) and quiet < patience:
                    self._retry_at = now + RETRY
                    break
                self._on_skip(str(flaw))
                self._pop()
                continue
            if self._last_change() > now or self._may_be_hollow(quiet):
                break
            return frame, self._pop()
        return None

    def _last_change(self) -> float:
        planes = self.timeline.earliest()
        for path in (plane.path for plane in planes if plane.path in self._stamps):
            if (stamp := _stamp(path)) != self._stamps[path]:
                self._stamps[path], self._retry_at = stamp, 0.0
                self._changed[planes[0].moment] = self._clock()
        return self._changed[planes[0].moment]

    def _is_due(self, quiet: float, folder_quiet: float) -> bool:
        planes = self.timeline.earliest()
        single = planes[0].channel is None and planes[0].z is None
        expected = 1 if single else len(self._layers) or planes[0].planned
        if expected and len(planes) >= expected:
            return quiet >= (STRAGGLERS if self.timeline.missing() else SETTLED)
        if len(self.timeline) > 1:
            return quiet >= STRAGGLERS
        return min(quiet, folder_quiet) >= (CUT_SHORT if expected else FIRST)

    def _may_be_hollow(self, quiet: float) -> bool:
        """Some programs give a file its full size first. It then reads without error."""
        paths = [plane.path for plane in self.timeline.earliest() if plane.path in self._stamps]
        zeros = any(map(_ends_in_zeros, paths))
        if zeros and not self._ends_in_zeros and quiet < ZEROS:
            return True
        self._ends_in_zeros = zeros
        return False

    def _pop(self) -> Path:
        planes = self.timeline.earliest()
        self.timeline.pop()
        self._file = planes[0].path
        self._layers.update((plane.channel, plane.z) for plane in planes)
        del self._changed[planes[0].moment]
        for plane in planes:
            self._stamps.pop(plane.path, None)
        return self._file

    def _reject(self, plane: Plane) -> None:
        if plane.moment == self.timeline.moment:
            self._layers.add((plane.channel, plane.z))  # wait for it next time
        self._on_skip(f"an image of {plane.path} came after its time point had been tracked")


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _ends_in_zeros(path: Path, length: int = 64) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - length, 0))
        return not any(file.read())
