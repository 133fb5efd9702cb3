"""Receive the positions that a daemon publishes."""

import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import msgspec
import zmq

from cytoloop_client.messages import Positions
from cytoloop_client.sockets import (
    DEFAULT_PUBLISH,
    PATIENCE,
    Closing,
    DaemonAway,
    connect,
    open_socket,
)
from cytoloop_client.wire import (
    BOXES_TOPIC,
    EDITS_TOPIC,
    HEARTBEAT_TOPIC,
    POSITIONS_TOPIC,
    topic,
    without_outlines,
)


class _Wrapped(msgspec.Struct):
    positions: Positions


_decode = msgspec.json.Decoder(Positions).decode
_unwrap = msgspec.json.Decoder(_Wrapped).decode


class Subscription(Closing):
    """The positions of one stream or of all, for use by one thread. It reconnects by itself.

    A reader that falls far behind misses messages: their `sequence` shows the gap, and
    `Client.replay` fills it. With `edits`, a frame comes again each time that it is amended.
    """

    def __init__(
        self,
        publish: str = DEFAULT_PUBLISH,
        *,
        stream: str | None = None,
        key: Path | str | None = None,
        outlines: bool = True,
        edits: bool = False,
    ) -> None:
        kinds = [POSITIONS_TOPIC if outlines else BOXES_TOPIC] + [EDITS_TOPIC] * edits
        self.publish = publish
        self._outlines = outlines
        self._topics = None if stream is None else [topic(stream, kind) for kind in kinds]
        self._unread: deque[tuple[bytes, bytes]] = deque(maxlen=1)
        self._heard = time.perf_counter()
        self._socket = open_socket(zmq.SUB, key)
        connect(self._socket, publish)
        for subject in [*(self._topics or kinds), HEARTBEAT_TOPIC]:
            self._socket.subscribe(subject)

    def __iter__(self) -> Iterator[Positions]:
        while True:
            if positions := self.receive(PATIENCE):
                yield positions

    @property
    def silence(self) -> float:
        """Seconds since the last message was read. An idle daemon sends two a second."""
        return time.perf_counter() - self._heard

    def wait(self, timeout: float = 10.0) -> None:
        """Wait for the daemon's first sign of life; nothing published after it is missed."""
        deadline = time.perf_counter() + timeout
        while not (self._unread or self._read(deadline)):
            if time.perf_counter() >= deadline:
                raise DaemonAway(f"no daemon publishes at {self.publish}; is it running?")

    def receive(self, timeout: float) -> Positions | None:
        """The next positions, or None if there are none within `timeout` seconds."""
        self._await_positions(timeout)
        return self._take()

    def newest(self, timeout: float) -> Positions | None:
        """Like `receive`, but passes over all that have been superseded."""
        self._await_positions(timeout)
        while self._read(deadline=0):
            pass
        return self._take()

    def close(self) -> None:
        self._socket.close()

    def _take(self) -> Positions | None:
        if not self._unread:
            return None
        subject, text = self._unread.pop()
        if subject.startswith(POSITIONS_TOPIC):
            return _decode(text)
        return _unwrap(text if self._outlines else without_outlines(text)).positions

    def _await_positions(self, timeout: float) -> None:
        deadline = time.perf_counter() + timeout
        while not self._unread and (self._read(deadline) or time.perf_counter() < deadline):
            pass

    def _read(self, deadline: float) -> bool:
        """Take one message of any kind off the socket, if one comes soon."""
        if not self._socket.poll(
            round(1000 * min(max(deadline - time.perf_counter(), 0), PATIENCE))
        ):
            return False
        subject, text = self._socket.recv_multipart()
        self._heard = time.perf_counter()
        if subject != HEARTBEAT_TOPIC and (self._topics is None or subject in self._topics):
            self._unread.append((subject, text))
        return True
