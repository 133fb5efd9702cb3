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
from cytoloop_client.wire import HEARTBEAT_TOPIC, POSITIONS_TOPIC, topic

_decode = msgspec.json.Decoder(Positions).decode


class Subscription(Closing):
    """The positions of one stream or of all, for use by one thread. It reconnects by itself.

    A reader that falls far behind misses messages: their `sequence` shows the gap, and
    `Client.replay` fills it.
    """

    def __init__(
        self,
        publish: str = DEFAULT_PUBLISH,
        *,
        stream: str | None = None,
        key: Path | str | None = None,
    ) -> None:
        self.publish = publish
        self._topic = None if stream is None else topic(stream)
        self._unread: deque[bytes] = deque(maxlen=1)
        self._heard = time.monotonic()
        self._socket = open_socket(zmq.SUB, key)
        connect(self._socket, publish)
        self._socket.subscribe(self._topic or POSITIONS_TOPIC)
        self._socket.subscribe(HEARTBEAT_TOPIC)

    def __iter__(self) -> Iterator[Positions]:
        while True:
            if positions := self.receive(PATIENCE):
                yield positions

    @property
    def silence(self) -> float:
        """Seconds since the last message was read. An idle daemon sends two a second."""
        return time.monotonic() - self._heard

    def wait(self, timeout: float = 10.0) -> None:
        """Wait for the daemon's first sign of life; nothing published after it is missed."""
        deadline = time.monotonic() + timeout
        while not (self._unread or self._read(deadline)):
            if time.monotonic() >= deadline:
                raise DaemonAway(f"no daemon publishes at {self.publish}; is it running?")

    def receive(self, timeout: float) -> Positions | None:
        """The next positions, or None if there are none within `timeout` seconds."""
        self._await_positions(timeout)
        return _decode(self._unread.pop()) if self._unread else None

    def newest(self, timeout: float) -> Positions | None:
        """Like `receive`, but passes over all that have been superseded."""
        self._await_positions(timeout)
        while self._read(deadline=0):
            pass
        return _decode(self._unread.pop()) if self._unread else None

    def close(self) -> None:
        self._socket.close()

    def _await_positions(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while not self._unread and (self._read(deadline) or time.monotonic() < deadline):
            pass

    def _read(self, deadline: float) -> bool:
        """Take one message of any kind off the socket, if one comes soon."""
        if not self._socket.poll(round(1000 * min(max(deadline - time.monotonic(), 0), PATIENCE))):
            return False
        subject, text = self._socket.recv_multipart()
        self._heard = time.monotonic()
        if subject != HEARTBEAT_TOPIC and self._topic in (None, subject):
            self._unread.append(text)
        return True
