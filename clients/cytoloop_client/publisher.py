"""Offer a camera's frames to a daemon, without waiting for them to be tracked."""

import time
from pathlib import Path
from typing import Any

import zmq
from numpy.typing import ArrayLike

from cytoloop_client import sockets
from cytoloop_client.messages import FrameHeader
from cytoloop_client.wire import pack_frame

QUEUED_FRAMES = 64  # the daemon reads as fast as frames come, so this only absorbs bursts
FLUSH_MS = 2000


class FramePublisher(sockets.Closing):
    """The feed that one `cytoloop serve --source ADDRESS` subscribes to."""

    def __init__(self, address: str, *, bind: bool = True, key: Path | str | None = None) -> None:
        self._context = zmq.Context()  # its own, since only ending one flushes what was sent
        self._socket = sockets.open_socket(zmq.XPUB, key, self._context)
        self._socket.sndtimeo = FLUSH_MS
        self._socket.sndhwm = QUEUED_FRAMES
        self._socket.xpub_nodrop = True  # so that `send` decides what is dropped
        if bind:
            address = sockets.bind(self._socket, address)
        else:
            self._socket.immediate = True  # frames are not kept for a daemon that is away
            sockets.connect(self._socket, address)
        self.address = address

    def wait(self, timeout: float = 10.0) -> None:
        """Wait for a daemon to subscribe: frames sent before that go nowhere."""
        deadline = time.monotonic() + timeout
        while not self._socket.poll(round(1000 * sockets.PATIENCE)):
            if time.monotonic() >= deadline:
                raise sockets.DaemonAway(f"no daemon subscribed to {self.address} in {timeout:g} s")

    def send(self, pixels: ArrayLike, header: FrameHeader | None = None, **fields: Any) -> None:
        """Send a copy of one time point. Keywords are fields of `FrameHeader`.

        If the connection is clogged the frame is dropped, but one with marks waits for room.
        """
        marked = fields.get("marks") or (header and header.marks)
        parts = pack_frame(pixels, header, fields)
        try:
            self._socket.send_multipart(parts, 0 if marked else zmq.DONTWAIT)
        except zmq.Again:
            if marked:
                raise sockets.DaemonAway(f"no room for a marked frame on {self.address}") from None

    def close(self) -> None:
        self._socket.close(linger=FLUSH_MS)
        self._context.term()
