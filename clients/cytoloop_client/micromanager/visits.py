"""Gather a visit's channels and slices into one frame."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from cytoloop_client.messages import FrameHeader, Positions
from cytoloop_client.micromanager.shots import Shot

log = logging.getLogger(__name__)

PAUSE = 1.0  # seconds without an event, after which a visit of unknown size is whole


@dataclass(eq=False)
class Visit:
    """One time point at one stage position."""

    header: FrameHeader
    time_point: int | None
    size: int | None = None  # how many images the plan gives it; unknown with a generator
    heights: dict[Shot, float | None] = field(default_factory=dict)  # the z of each shot so far
    images: dict[Shot, NDArray] = field(default_factory=dict)
    is_closed: bool = False  # it takes no more shots
    answer: Future[Positions | None] = field(default_factory=Future)

    def includes(self, shot: Shot) -> bool:
        """Whether a shot at this position is of this visit, rather than the next."""
        if not shot.is_image:
            return shot.time_point == self.time_point
        is_over = self.is_closed and shot.time_point is None
        return shot.time_point == self.time_point and shot not in self.heights and not is_over

    def give_up(self, reason: str) -> None:
        log.warning(
            "%s: frame %s was not tracked: %s", self.header.stream, self.header.frame, reason
        )
        self.images.clear()
        self.answer.set_result(None)


def stack_images(visit: Visit) -> NDArray:
    """Lay them out as CZYX, and say so in the header. A channel with fewer slices repeats them."""
    channels: dict[tuple[str, int | None], list[Shot]] = {}
    for shot in visit.heights:
        channels.setdefault((shot.channel, shot.channel_index), []).append(shot)
    for shots in channels.values():
        shots.sort(key=lambda shot: visit.heights[shot] or 0.0)
    deepest = max(channels.values(), key=len)
    stack = np.array(
        [
            [visit.images[own[z % len(own)]] for z in range(len(deepest))]
            for own in channels.values()
        ]
    )
    names = [name for name, _ in channels]
    slices = [z for shot in deepest if (z := visit.heights[shot]) is not None]
    header = visit.header
    header.axes = "CZYXS"[: stack.ndim]
    header.channels = _number_repeats(names) if all(names) else ()
    header.slices = tuple(slices) if len(set(slices)) == len(deepest) > 1 else ()
    return stack


def _number_repeats(names: list[str]) -> tuple[str, ...]:
    counts = [names[: index + 1].count(name) for index, name in enumerate(names)]
    return tuple(name if n == 1 else f"{name} {n}" for name, n in zip(names, counts, strict=True))


class Gatherer:
    """Hands over each visit once it is whole. Shots and images may come from different threads.

    A visit of unknown size is closed by the next time point, or by a pause.
    """

    def __init__(self, send: Callable[[list[Visit]], None]) -> None:
        self._send = send
        self._open: list[Visit] = []
        self._lock = threading.Lock()
        self._pause, self._last_image = PAUSE, 0.0
        self._timer: threading.Timer | None = None

    def close_before(self, shot: Shot) -> None:
        """Close the visits that this shot, the first of its own, shows to be over."""
        with self._lock:
            for visit in self._open:
                is_past = shot.time_point is None or shot.time_point != visit.time_point
                if visit.header.stream == shot.stream or (is_past and visit.size is None):
                    visit.is_closed = True
            self._send_whole()

    def order(self, visit: Visit, shot: Shot, z: float | None) -> None:
        """Note that an image is about to be taken."""
        with self._lock:
            self._stop_timer()
            if visit.is_closed:
                log.warning("%s: an image came after its visit was sent to the daemon", shot.stream)
                self._pause = max(self._pause, 2 * (time.perf_counter() - self._last_image))
                return
            if not visit.heights:
                self._open.append(visit)
            visit.heights[shot] = z
            visit.is_closed = (
                len(visit.heights) == visit.size if visit.size else shot.is_whole_visit
            )

    def find(self, shot: Shot) -> Visit | None:
        """The newest visit that is waiting for this shot's image."""
        with self._lock:
            return next((visit for visit in reversed(self._open) if shot in visit.heights), None)

    def add(self, visit: Visit, shot: Shot, image: NDArray) -> None:
        with self._lock:
            if visit not in self._open or shot not in visit.heights:
                return
            for earlier in self._open[: self._open.index(visit)]:
                if earlier.header.stream == shot.stream:
                    self._open.remove(earlier)
                    earlier.give_up("it lacks images")
            visit.images[shot] = image.copy()
            self._last_image = time.perf_counter()
            self._send_whole()
            self._stop_timer()
            if any(each.size is None for each in self._open):
                self._timer = threading.Timer(self._pause, self._close_after_pause)
                self._timer.daemon = True
                self._timer.start()

    def finish(self) -> None:
        """The acquisition is over, so no more images will come."""
        with self._lock:
            self._stop_timer()
            self._close_unsized()
            while self._open:
                self._open.pop().give_up("it lacks images")

    def _close_after_pause(self) -> None:
        with self._lock:
            if self._timer is threading.current_thread():
                self._close_unsized()

    def _close_unsized(self) -> None:
        for visit in self._open:
            visit.is_closed |= visit.size is None and len(visit.images) == len(visit.heights)
        self._send_whole()

    def _send_whole(self) -> None:
        whole = [
            visit
            for visit in self._open
            if visit.is_closed and len(visit.images) == (visit.size or len(visit.heights))
        ]
        self._open = [visit for visit in self._open if visit not in whole]
        self._send(whole)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
