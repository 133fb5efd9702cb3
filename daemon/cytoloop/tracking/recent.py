"""The only place where frames are kept, for marks and previews. It is bounded in bytes."""

import math
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np

NEWEST_BYTES = 768 << 20  # for each stream's newest frame
THUMBNAIL_BYTES = 256 << 20  # for what is left of those that do not fit
THUMBNAIL_SIDE = 512
EARLIER_BYTES = 128 << 20
EARLIER_FRAMES = 31  # few, since memory that is soon reused is much quicker to fill
WATCHED_FRAMES = 1000  # while somebody is looking at the pictures


class Frame(NamedTuple):
    stream: str
    number: int
    image: np.ndarray  # the plane that was tracked
    planes: Mapping[str, np.ndarray]  # every channel

    @property
    def nbytes(self) -> int:
        others = (plane for plane in self.planes.values() if plane is not self.image)
        return self.image.nbytes + sum(plane.nbytes for plane in others)


class _Shelf:
    """A frame for each stream, the longest kept first."""

    def __init__(self) -> None:
        self.frames: dict[str, Frame] = {}
        self.nbytes = 0

    def add(self, frame: Frame) -> None:
        self.frames[frame.stream] = frame
        self.nbytes += frame.nbytes

    def take(self, stream: str) -> Frame | None:
        if frame := self.frames.pop(stream, None):
            self.nbytes -= frame.nbytes
        return frame


class RecentFrames:
    def __init__(self) -> None:
        self._newest, self._thumbnails = _Shelf(), _Shelf()
        self._earlier: deque[Frame] = deque()
        self._earlier_bytes = 0
        self._watched_for = 0
        self._studied: str | None = None  # the stream last looked at in detail

    def add(self, frame: Frame) -> None:
        self._thumbnails.take(frame.stream)
        if replaced := self._newest.take(frame.stream):
            self._earlier.append(replaced)
            self._earlier_bytes += replaced.nbytes
        self._newest.add(frame)
        self._watched_for -= 1
        limit = WATCHED_FRAMES if self._watched_for > 0 else EARLIER_FRAMES
        while self._earlier_bytes > EARLIER_BYTES or len(self._earlier) > limit:
            self._earlier_bytes -= self._earlier.popleft().nbytes
        if self._newest.nbytes > NEWEST_BYTES:
            self._make_room(spared=(frame.stream, self._studied))

    def newest(self, stream: str) -> Frame | None:
        return self._newest.frames.get(stream)

    def since(self, stream: str, number: int) -> list[Frame]:
        """A stream's frames from this one to its newest, or none if they are not all here."""
        frames = [frame for frame in self._earlier if frame.stream == stream]
        starts = [index for index, frame in enumerate(frames) if frame.number == number]
        newest = self.newest(stream)
        return [*frames[starts[-1] :], newest] if starts and newest else []

    def picture(self, stream: str, side: int) -> Frame | None:
        """The newest frame or its thumbnail, for a viewer who wants so many pixels a side."""
        self._watched_for = WATCHED_FRAMES
        if side > THUMBNAIL_SIDE:
            self._studied = stream
        return self.newest(stream) or self._thumbnails.frames.get(stream)

    def _make_room(self, spared: tuple[str | None, ...]) -> None:
        for stream in [stream for stream in self._newest.frames if stream not in spared]:
            if self._newest.nbytes > NEWEST_BYTES and (frame := self._newest.take(stream)):
                small = shrink(frame.image, THUMBNAIL_SIDE).copy()
                planes = {name: small for name, each in frame.planes.items() if each is frame.image}
                self._thumbnails.add(frame._replace(image=small, planes=planes))
        while self._thumbnails.nbytes > THUMBNAIL_BYTES:
            self._thumbnails.take(next(iter(self._thumbnails.frames)))


def shrink(plane: np.ndarray, size: int) -> np.ndarray:
    """Bin by the least whole factor that leaves no side longer than `size`."""
    if plane.dtype not in (np.uint8, np.uint16, np.float32):
        plane = plane.astype(np.float32)
    step = math.ceil(max(plane.shape) / size)
    if step == 1:
        return plane
    rows, columns = (max(side // step, 1) for side in plane.shape)
    whole = plane[: rows * step, : columns * step]
    return cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)
