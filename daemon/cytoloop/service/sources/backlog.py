"""Frames on their way from a source's thread to the frame loop."""

import contextlib
import socket
import threading
import time
from collections import deque
from dataclasses import dataclass

import numpy as np

from cytoloop_client.messages import FrameHeader

GRACE = 0.005  # seconds; a frame that has waited less is a hiccup, not tracking falling behind
MAX_BYTES = 512 * 2**20
MAX_FRAMES = 2048


@dataclass(slots=True)
class Arrival:
    pixels: np.ndarray
    header: FrameHeader
    time: float  # on the performance counter
    skippable: bool = False
    gap: int = 0  # frames of its stream that were skipped just before it


class Backlog:
    """Streams take turns, and in a stream that has fallen behind the newest frame wins.

    `bell` becomes readable when a frame arrives, so that one poll can wait for frames and
    requests alike.
    """

    def __init__(self) -> None:
        self.frames = 0
        self.skipped = 0
        self.bell, self._button = socket.socketpair()
        self.bell.setblocking(False)
        self._button.setblocking(False)
        self._bytes = 0
        self._taken = False
        self._queues: dict[str, deque[Arrival]] = {}
        self._room = threading.Condition()

    @property
    def busy(self) -> bool:
        """Whether a frame is waiting, or the loop has not come back from the last one it took."""
        return bool(self.frames) or self._taken

    def wait_for_room(self, timeout: float, frames: int = MAX_FRAMES) -> bool:
        with self._room:
            return self._room.wait_for(
                lambda: self.frames < frames and self._bytes < MAX_BYTES, timeout
            )

    def put(self, arrival: Arrival) -> None:
        with self._room:
            queue = self._queues.setdefault(arrival.header.stream, deque())
            queue.append(arrival)
            self.frames += 1
            self._bytes += arrival.pixels.nbytes
            was_empty = self.frames == 1
            self._thin(queue)
        if was_empty:
            with contextlib.suppress(BlockingIOError):
                self._button.send(b"!")

    def take(self) -> Arrival | None:
        with self._room:
            self._taken = bool(self._queues)
            if not self._taken:
                return None
            stream = next(iter(self._queues))
            queue = self._queues.pop(stream)
            self._thin(queue)
            arrival = queue.popleft()
            if queue:
                self._queues[stream] = queue
            self._release(arrival)
            self._room.notify()
            return arrival

    def close(self) -> None:
        self.bell.close()
        self._button.close()

    def _thin(self, queue: deque[Arrival]) -> None:
        if len(queue) < 2 or time.perf_counter() - queue[0].time < GRACE:
            return
        gap = 0
        for behind in reversed(range(len(queue))):
            arrival = queue.popleft()
            if behind and arrival.skippable:
                gap += arrival.gap + 1
                self.skipped += 1
                self._release(arrival)
            else:
                arrival.gap += gap
                gap = 0
                queue.append(arrival)

    def _release(self, arrival: Arrival) -> None:
        self.frames -= 1
        self._bytes -= arrival.pixels.nbytes
