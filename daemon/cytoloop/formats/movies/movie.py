"""A movie is a list of time points, each of which knows how to load itself."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cytoloop_client.messages import DEFAULT_STREAM, FrameHeader
from cytoloop_client.text import counted, listed

log = logging.getLogger(__name__)

MOST_WARNINGS = 5
FIRST_DATE = 1e8  # a time above this is a date, in seconds since 1970; no experiment lasts so long

Frame = tuple[np.ndarray, FrameHeader]
Loader = Callable[[], Frame]


class Unreadable(ValueError):
    """A file, or one image in it, is damaged or not completely written."""


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What the user says about a movie, which overrides its metadata.

    Attributes:
        axes: The order of each file's axes, such as `TCYX`.
        names: How a folder's files are named, such as `{position}_{channel}_t{time}.tif`.
        pixel_size: Micrometres to a pixel.
        interval: Seconds from one frame to the next.
        positions: The streams to read; all of them if empty.
    """

    axes: str | None = None
    names: str | None = None
    pixel_size: float | None = None
    interval: float | None = None
    positions: tuple[str, ...] = ()


class TimePoint(NamedTuple):
    stream: str
    frame: int
    load: Loader
    files: tuple[Path, ...]

    def read(self) -> Frame:
        pixels, header = self.load()
        header.stream, header.frame = self.stream, self.frame
        if "Z" not in (header.axes or ""):
            header.slices = ()
        return pixels, header


@dataclass(frozen=True)
class Movie:
    """Iterating gives `(pixels, header)` in time order, with two time points in memory at most."""

    path: Path
    kind: str
    points: list[TimePoint]
    notes: tuple[str, ...] = ()  # whatever had to be assumed, or was left out
    failures: tuple[str, ...] = ()  # why some of a folder's movies could not be opened
    reading: Reading = Reading()

    def __len__(self) -> int:
        return len(self.points)

    def __iter__(self) -> Iterator[Frame]:
        """Decode each time point while the caller works on the one before."""
        with ThreadPoolExecutor(1, thread_name_prefix="read-ahead") as reader:
            frames = self._as_stated(_readable(self.points, warn=True))
            ahead = reader.submit(next, frames, None)
            while frame := ahead.result():
                ahead = reader.submit(next, frames, None)
                yield frame

    @property
    def streams(self) -> list[str]:
        return list(self._by_stream)

    @property
    def files(self) -> set[Path]:
        shared = {id(point.files): point.files for point in self.points}  # a stack's are one tuple
        return {file for files in shared.values() for file in files}

    def numbers(self, stream: str) -> list[int]:
        return [point.frame for point in self._by_stream[stream]]

    def shape(self, stream: str) -> tuple[int, int]:
        """The height and width of a stream's first frame."""
        return frame_shape(*self.first_as_stored(stream))

    def first_as_stored(self, stream: str) -> Frame:
        """A stream's first frame, with the file's own pixel size and time."""
        return next(_readable(self._by_stream[stream]))

    def only(self, *streams: str) -> "Movie":
        if unknown := [stream for stream in streams if stream not in self._by_stream]:
            raise ValueError(
                f"{self.path} has no position {unknown[0]!r}; it has {listed(self.streams)}"
            )
        points = [point for stream in dict.fromkeys(streams) for point in self._by_stream[stream]]
        return replace(self, points=in_time_order(points))

    def renamed(self, stream: str) -> "Movie":
        """Give a movie of one stream another name for it."""
        return replace(self, points=[point._replace(stream=stream) for point in self.points])

    def describe(self) -> str:
        """Say how the movie is being read."""
        points = self._by_stream[self.streams[0]]
        frames = self._as_stated(_readable(points))
        pixels, header = next(frames)
        sizes = axis_sizes(pixels, header)
        colour = " colour" if "S" in sizes else ""
        picture = f"{sizes['X']}x{sizes['Y']}{colour} {pixels.dtype.name}"
        facts = [f"{counted(len(points), 'frame')} of {picture}"]
        if len(streams := self.streams) > 1:
            facts[0] = f"{len(streams)} positions ({listed(streams)}), the first with {facts[0]}"
        if "C" in sizes:
            names = header.channels or map(str, range(sizes["C"]))
            facts.append(f"{counted(sizes['C'], 'channel')} ({listed(names)})")
        if "Z" in sizes:
            facts.append(counted(sizes["Z"], "slice"))
        size, interval = header.pixel_size, _interval(header, frames)
        facts.append(f"{size:.4g} µm a pixel" if size else "no pixel size")
        facts.append(f"{interval:.6g} s a frame" if interval else "no frame interval")
        return "; ".join([f"{self.path}: {self.kind}, {', '.join(facts)}", *self.notes])

    @cached_property
    def _by_stream(self) -> dict[str, list[TimePoint]]:
        streams: dict[str, list[TimePoint]] = {}
        for point in self.points:
            streams.setdefault(point.stream, []).append(point)
        return streams

    def _as_stated(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        """Apply what the user stated. Dates become times since their stream's first frame."""
        starts: dict[str, float] = {}
        for pixels, header in frames:
            header.pixel_size = self.reading.pixel_size or header.pixel_size
            if self.reading.interval:
                header.time = round((header.frame or 0) * self.reading.interval, 6)
            elif header.time and header.time > FIRST_DATE:
                header.time = round(header.time - starts.setdefault(header.stream, header.time), 3)
            yield pixels, header


def _readable(points: list[TimePoint], warn: bool = False) -> Iterator[Frame]:
    """Pass over damaged time points, unless there is nothing else."""
    skipped = 0
    for point in points:
        try:
            yield point.read()
        except Unreadable as flaw:
            skipped += 1
            if skipped == len(points):
                raise
            if warn and skipped <= MOST_WARNINGS:
                log.warning("Skipping frame %d: %s", point.frame, flaw)
    if warn and skipped:
        log.warning("Skipped %d of %d frames, which could not be read.", skipped, len(points))


def in_time_order(points: list[TimePoint]) -> list[TimePoint]:
    rank = {stream: i for i, stream in enumerate(dict.fromkeys(p.stream for p in points))}
    return sorted(points, key=lambda point: (point.frame, rank[point.stream]))


def nested(outer: str, inner: str) -> str:
    """Name a stream that lies within a folder, or within one of several movies."""
    parts = [part for part in (outer, inner) if part and part.lower() != DEFAULT_STREAM]
    return "/".join(parts) or DEFAULT_STREAM


def distinct(names: Sequence[str], prefix: str, start: int = 0) -> tuple[str, ...]:
    """The names that a file gives to channels or positions, or numbers if they do not differ."""
    if all(names) and len({name.casefold() for name in names}) == len(names):
        return tuple(names)
    return tuple(f"{prefix}{number + start}" for number in range(len(names)))


def left_out(names: Sequence[str], why: str = "") -> tuple[str, ...]:
    """A note that lists the images that are not read, if there are any."""
    note = f"left out {counted(len(names), 'image')} {why}".strip()
    return (f"{note} ({listed(names, 3)})",) if names else ()


def joined(path: Path, movies: dict[str, Movie]) -> Movie:
    """Put movies side by side, with the names that they are given before their streams'."""
    points = [
        point._replace(stream=nested(name, point.stream))
        for name, movie in movies.items()
        for point in movie.points
    ]
    kinds = dict.fromkeys(movie.kind for movie in movies.values() if movie)
    notes = dict.fromkeys(note for movie in movies.values() for note in movie.notes)
    failures = tuple(failure for movie in movies.values() for failure in movie.failures)
    return Movie(path, " and ".join(kinds), points, tuple(notes), failures)


def axis_sizes(pixels: np.ndarray, header: FrameHeader) -> dict[str, int]:
    return dict(zip(header.axes or "YX", pixels.shape, strict=True))


def frame_shape(pixels: np.ndarray, header: FrameHeader) -> tuple[int, int]:
    sizes = axis_sizes(pixels, header)
    return sizes["Y"], sizes["X"]


def _interval(first: FrameHeader, later: Iterator[Frame]) -> float | None:
    if first.time is None or not (following := next(later, None)):
        return None
    second = following[1]
    return ((second.time or first.time) - first.time) / ((second.frame or 1) - (first.frame or 0))
