"""One request and its reply, over a link that may break or hang."""

import time
from pathlib import Path

import msgspec
import zmq

from cytoloop_client.replies import Refusal
from cytoloop_client.requests import Command
from cytoloop_client.sockets import (
    PATIENCE,
    DaemonAway,
    connect,
    connection_events,
    is_local,
    open_socket,
)
from cytoloop_client.wire import encode

COPY_BELOW = 2**20  # bytes; lending a buffer to ZeroMQ wakes a thread, which costs as much
LIFETIME = 0.8  # of the time-out: a command that has not begun by then is never carried out
_MORE = int(zmq.SNDMORE)


class RequestError(ValueError):
    """The daemon refused a request, and changed nothing."""

    clock: float | None = None


class Connection:
    def __init__(self, control: str, key: Path | str | None, timeout: float) -> None:
        self._control = control
        self._key = key
        self._patience = min(PATIENCE, timeout)
        self._open()

    def command(self, command: Command, timeout: float) -> bytes:
        """Send a command that expires before the time-out does.

        That is by the daemon's clock. Another computer's is learnt from its refusal of a command
        that expired long ago.
        """
        began = time.monotonic()
        clock = time.time() if is_local(self._control) else -timeout
        while (waited := time.monotonic() - began) < LIFETIME * timeout:
            command.expires = clock + LIFETIME * timeout - waited
            try:
                return self.exchange(encode(command), None, timeout, began)
            except RequestError as refusal:
                if refusal.clock is None:
                    raise
                clock = refusal.clock
        raise self._away(timeout)

    def exchange(
        self, text: bytes, pixels: memoryview | None, timeout: float, began: float | None = None
    ) -> bytes:
        """The first part of the reply. If the link breaks, the request is sent again."""
        deadline = (began or time.monotonic()) + timeout
        try:
            while (reply := self._attempt(text, pixels, deadline)) is None:
                if time.monotonic() >= deadline:
                    raise self._away(timeout)
                self.close()
        except BaseException:
            self.close()  # or the unanswered request would reach the daemon long afterwards
            raise
        if reply.startswith(b'{"error"'):
            refusal = msgspec.json.decode(reply, type=Refusal)
            error = RequestError(refusal.error)
            error.clock = refusal.clock
            raise error
        return reply

    def next_part(self) -> memoryview:
        return self._socket.recv(copy=False).buffer

    def close(self) -> None:
        if not self._socket.closed:
            self._socket.disable_monitor()
            self._monitor.close(linger=0)
            self._socket.close()

    def _open(self) -> None:
        socket = open_socket(zmq.REQ, self._key)
        socket.rcvtimeo = round(1000 * self._patience)
        socket.copy_threshold = COPY_BELOW
        self._monitor = socket.get_monitor_socket(
            zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED | zmq.EVENT_HANDSHAKE_FAILED_AUTH
        )
        self._socket = socket
        self._linked = self._turned_away = False
        connect(socket, self._control)

    def _attempt(self, text: bytes, pixels: memoryview | None, deadline: float) -> bytes | None:
        """Send a request and wait for its reply. None if the link broke or the time is up."""
        if self._socket.closed:
            self._open()
        if pixels is None:
            self._socket.send(text)
        else:
            self._socket.send(text, _MORE)
            self._socket.send(pixels, copy=False)
        while True:
            try:
                return self._socket.recv()
            except zmq.Again:
                if self._connection_broke() or time.monotonic() >= deadline:
                    return None

    def _away(self, timeout: float) -> DaemonAway:
        hint = "do both use the same keys?" if self._turned_away else "is it running?"
        return DaemonAway(f"no answer from a daemon at {self._control} in {timeout:g} s; {hint}")

    def _connection_broke(self) -> bool:
        broken = False
        for event in connection_events(self._monitor):
            if event == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
                raise RequestError(f"the daemon at {self._control} does not allow {self._key}")
            if event == zmq.EVENT_DISCONNECTED:
                broken |= self._linked
                self._turned_away = not self._linked
            self._linked = event == zmq.EVENT_HANDSHAKE_SUCCEEDED
        return broken
