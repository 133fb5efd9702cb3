"""Gathering images that were saved one by one into whole time points."""

import heapq
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cytoloop.formats.movies.movie import Frame, Loader, Movie, TimePoint, Unreadable
from cytoloop.formats.movies.pixels import not_taken
from cytoloop_client.messages import FrameHeader

LONGEST_GAP = 20  # missing file numbers; a longer jump is a change of numbering, not lost frames

# An acquisition's own time index (an int), or the natural sort key of a file's name (a tuple).
Moment = Any
Channel = tuple[int, str]  # its place among the channels, and its name


class Plane(NamedTuple):
    """One channel and slice of one time point. None means that there is no such axis."""

    path: Path
    stream: str
    moment: Moment
    channel: Channel | None
    z: int | None
    load: Loader
    planned: int | None = None  # how many planes its time point is meant to have


class Timeline:
    """One stream's planes go in, in any order, and its time points come out in time order."""

    def __init__(self, stream: str) -> None:
        self.stream = stream
        self.moment: Moment | None = None  # of the last time point given out
        self.frame = -1
        self._waiting: dict[Moment, list[Plane]] = {}
        self._order: list[Moment] = []
        self._channels: set[Channel | None] = set()
        self._counts_by_one = False

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, plane: Plane) -> None:
        if plane.moment not in self._waiting:
            heapq.heappush(self._order, plane.moment)
        self._waiting.setdefault(plane.moment, []).append(plane)
        self._channels.add(plane.channel)

    def earliest(self) -> list[Plane]:
        return self._waiting[self._order[0]]

    def missing(self) -> int:
        """How many time points seem to be absent just before the earliest one."""
        if isinstance(moment := self._order[0], int):
            return max(moment - self.frame - 1, 0)
        gap = _step(self.moment, moment) - 1
        return gap if self._counts_by_one and 0 < gap <= min(self.frame + 1, LONGEST_GAP) else 0

    def peek(self) -> TimePoint:
        moment = self._order[0]
        frame = moment if isinstance(moment, int) else self.frame + self.missing() + 1
        channels = sorted(self._channels, key=lambda channel: channel or (-1, ""))
        planes = self.earliest()
        files = tuple(dict.fromkeys(plane.path for plane in planes))
        return TimePoint(self.stream, frame, partial(_assemble, planes, channels), files)

    def pop(self) -> TimePoint:
        point = self.peek()
        moment = heapq.heappop(self._order)
        del self._waiting[moment]
        self._counts_by_one |= _step(self.moment, moment) == 1
        self.moment, self.frame = moment, point.frame
        return point


def gather(
    path: Path, kind: str, planes: Sequence[Plane], notes: Iterable[str] = (), certain: bool = False
) -> Movie:
    """Make a movie of an acquisition that has ended. Unless `certain`, slices may be its frames."""
    notes = list(notes)
    slices = {plane.z for plane in planes}
    if not certain and len(slices) > 1 and len({plane.moment for plane in planes}) == 1:
        frames = {z: frame for frame, z in enumerate(sorted(slices, key=lambda z: z or 0))}
        planes = [plane._replace(moment=frames[plane.z], z=None) for plane in planes]
        notes.append(f"its {len(slices):,} slices are read as frames")
    timelines = {stream: Timeline(stream) for stream in dict.fromkeys(p.stream for p in planes)}
    for plane in planes:
        timelines[plane.stream].add(plane)
    points = [timeline.pop() for timeline in timelines.values() for _ in range(len(timeline))]
    if gaps := sum(timeline.frame + 1 for timeline in timelines.values()) - len(points):
        notes.append(f"the numbering skips {gaps:,}, and so do the frames")
    return Movie(path, kind, points, tuple(notes))


def _step(before: Moment | None, after: Moment) -> int:
    """By how much a file's number grew, or 0 if more than one number changed."""
    if not (isinstance(before, tuple) and isinstance(after, tuple)):
        return 0
    match [(a, b) for a, b in zip(before, after, strict=False) if a != b]:
        case [(int(old), int(new))]:
            return new - old
    return 0


def _assemble(planes: list[Plane], channels: list[Channel | None]) -> Frame:
    """Stack a time point's planes. A channel that was not taken this time is NaN throughout."""
    loaded: dict[Channel | None, list[Frame]] = {channel: [] for channel in channels}
    for plane in sorted(planes, key=lambda plane: plane.z or 0):
        pixels, header = plane.load()
        axes = header.axes or "YX"
        if ("Z" in axes and plane.z is not None) or ("C" in axes and len(channels) > 1):
            raise ValueError(
                f"both the name and the contents of {plane.path} have that axis; give --names"
            )
        loaded[plane.channel].append((pixels, header))
    headers = [header for frames in loaded.values() for _, header in frames]
    header = next((header for header in headers if header.time is not None), headers[0])
    if "C" in (header.axes or ""):
        return _stack_within_channels(planes[0].path, loaded[channels[0]], header)
    header.channels = tuple(channel[1] for channel in channels if channel)
    stacks = [_slices(frames) for frames in loaded.values()]
    deepest, heights = max(stacks, key=lambda stack: len(stack[0]))
    shape, depth = deepest[0].shape, len(deepest)
    if any(pixels.shape != shape for stack, _ in stacks for pixels in stack):
        raise Unreadable(f"the images of {planes[0].path}'s time point differ in size")
    outer = {axis: size for axis, size in (("C", len(channels)), ("Z", depth)) if size > 1}
    header.axes = "".join(outer) + (header.axes or "YX").removeprefix("Z")
    header.slices = heights if len(set(heights)) == depth else ()
    if not outer:
        return deepest[0], header
    # A channel with fewer slices repeats its last, which leaves its projection as it was.
    filled = [stack or [not_taken(shape)] for stack, _ in stacks]
    block = np.array([stack + stack[-1:] * (depth - len(stack)) for stack in filled])
    return block.reshape(*outer.values(), *shape), header


def _slices(frames: list[Frame]) -> tuple[list[np.ndarray], tuple[float, ...]]:
    """One channel's slices and their z, whether they came in one file or in one each."""
    slices = [
        each
        for pixels, header in frames
        for each in (pixels if "Z" in (header.axes or "") else [pixels])
    ]
    return slices, tuple(z for _, header in frames for z in header.slices)


def _stack_within_channels(path: Path, frames: list[Frame], header: FrameHeader) -> Frame:
    """Join files that each hold all the channels of one slice."""
    if len(frames) == 1:
        return frames[0]
    if len({pixels.shape for pixels, _ in frames}) > 1:
        raise Unreadable(f"the images of {path}'s time point differ in size")
    header.axes, header.slices = "CZ" + (header.axes or "")[1:], ()
    return np.stack([pixels for pixels, _ in frames], axis=1), header
