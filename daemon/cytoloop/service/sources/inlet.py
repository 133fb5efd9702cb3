"""Where a source plugs in. A source is a function that is given an `Inlet`, run in a thread."""

import logging
import threading
import time
from collections.abc import Callable

import numpy as np

from cytoloop.service.sources.backlog import MAX_FRAMES, Arrival, Backlog
from cytoloop_client.messages import FrameHeader, Positions
from cytoloop_client.replies import SourceState

log = logging.getLogger(__name__)

READ_AHEAD = 2  # frames


class Inlet:
    """Takes a source's frames, and its news of how it is.

    Attributes:
        stopping: Set when the source should return.
        last: Gives a stream's last positions in the open run, if it has any.
    """

    def __init__(self, last: Callable[[str], Positions | None]) -> None:
        self.backlog = Backlog()
        self.stopping = threading.Event()
        self.last = last
        self.state: SourceState = "none"
        self.detail = ""
        self.rejected = 0
        self.restarts = 0
        self._given_up = 0

    @property
    def skipped(self) -> int:
        return self.backlog.skipped + self._given_up

    def put(self, pixels: np.ndarray, header: FrameHeader) -> None:
        """Hand over a frame that must be tracked, waiting for the loop if need be."""
        if self._await_room(READ_AHEAD):
            self.backlog.put(Arrival(pixels, header, time.perf_counter()))

    def offer(self, pixels: np.ndarray, header: FrameHeader) -> None:
        """Hand over a frame that a newer one of its stream may replace, unless it has marks."""
        arrival = Arrival(pixels, header, time.perf_counter(), skippable=not header.marks)
        if self._await_room(MAX_FRAMES):
            self.backlog.put(arrival)

    def await_tracked(self) -> None:
        """Wait for the frames handed over so far, so that `last` is up to date."""
        while self.backlog.busy and not self.stopping.wait(0.01):
            pass

    def skip(self, reason: str) -> None:
        """Count a frame that the source has given up on."""
        self._given_up += 1
        log.warning("skipped a frame: %s", reason)

    def reject(self, reason: str) -> None:
        """Count a malformed message."""
        self.rejected += 1
        log.warning("rejected a frame from the source: %s", reason)

    def note(self, connected: bool, detail: str = "") -> None:
        """Say whether frames can come, and why not. Only changes are logged."""
        state: SourceState = "connected" if connected else "waiting"
        if (state, detail) != (self.state, self.detail):
            level = logging.WARNING if self.state == "connected" and not connected else logging.INFO
            self.state, self.detail = state, detail
            log.log(level, "source %s%s", state, detail and f": {detail}")

    def _await_room(self, frames: int) -> bool:
        while not self.stopping.is_set():
            if self.backlog.wait_for_room(0.1, frames):
                return True
        return False
