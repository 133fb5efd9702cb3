"""The last frames, kept for marks that a user made on a picture which has since been replaced."""

import itertools
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from cytoloop.tracking.marks import check_marks
from cytoloop.tracking.stream import Stream
from cytoloop_client.messages import FrameHeader, Mark

MAX_BYTES = 128 << 20
FRAMES = 32  # few, since memory that is soon reused is much quicker to fill
WATCHED_FRAMES = 1000  # while somebody is looking at the pictures


class _Frame(NamedTuple):
    stream: str
    number: int
    image: np.ndarray


class RecentFrames:
    def __init__(self) -> None:
        self._frames: deque[_Frame] = deque()
        self._bytes = 0
        self._watched_for = 0

    def add(self, stream: str, number: int, image: np.ndarray) -> None:
        self._frames.append(_Frame(stream, number, image))
        self._bytes += image.nbytes
        self._watched_for -= 1
        limit = WATCHED_FRAMES if self._watched_for > 0 else FRAMES
        while self._bytes > MAX_BYTES or len(self._frames) > limit:
            self._bytes -= self._frames.popleft().image.nbytes

    def note_watcher(self) -> None:
        self._watched_for = WATCHED_FRAMES

    def bring_forward(
        self,
        marks: Sequence[Mark],
        stream: Stream,
        number: int,
        new_stream: Callable[[str, Callable[[], int]], Stream],
    ) -> list[Mark]:
        """Follow the cells marked on an earlier frame, on the side, to where they are now."""
        frames = [frame for frame in self._frames if frame.stream == stream.name]
        starts = [index for index, frame in enumerate(frames) if frame.number == number]
        if not starts:
            raise ValueError(f"frame {number} is not among the recent ones; mark on a newer frame")
        first, *later = frames[starts[-1] :]
        check_marks(marks, first.image.shape)
        named = tuple(
            replace(stream.sized(mark, first.image), label=str(index))
            for index, mark in enumerate(marks)
        )
        replay = new_stream(stream.name, itertools.count(1).__next__)
        replay.track(first.image, FrameHeader(frame=number, marks=named), None, None)
        for frame in later:
            replay.track(frame.image, FrameHeader(frame=frame.number), None, None)
        now = {cell.label: cell for cell in replay.cells if cell.state != "lost"}
        if not all(mark.label in now for mark in named):
            raise ValueError(f"a cell marked on frame {number} has since gone from view")
        return [
            replace(mark, x=cell.x, y=cell.y, width=cell.width, height=cell.height)
            for mark, cell in zip(marks, (now[each.label] for each in named), strict=True)
        ]
