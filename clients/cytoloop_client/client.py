"""Send frames and requests to a daemon's control socket."""

import itertools
import secrets
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

import msgspec
import numpy as np
import zmq
from numpy.typing import ArrayLike

from cytoloop_client import replies, requests
from cytoloop_client.messages import DEFAULT_STREAM, Calibration, Cell, FrameHeader, Mark, Positions
from cytoloop_client.replies import History, Status
from cytoloop_client.sockets import (
    DEFAULT_CONTROL,
    PATIENCE,
    Closing,
    DaemonAway,
    connect,
    connection_events,
    open_socket,
)
from cytoloop_client.subscription import Subscription
from cytoloop_client.wire import encode, pack_frame

Reply = TypeVar("Reply")

COPY_BELOW = 2**20  # bytes; lending a buffer to ZeroMQ wakes a thread, which costs as much
_MORE = int(zmq.SNDMORE)
_decode_positions = msgspec.json.Decoder(Positions).decode


class RequestError(ValueError):
    """The daemon refused a request, and changed nothing."""


class Preview(NamedTuple):
    """A shrunken frame in its own value range, and the positions on it in full-size pixels."""

    positions: Positions
    pixels: np.ndarray


class Client(Closing):
    """A connection to a daemon, for use by one thread.

    A call waits up to `timeout` seconds and then raises `DaemonAway`; the next call tries
    afresh. If the daemon restarts meanwhile, the request is sent again and carried out once.
    """

    def __init__(
        self,
        control: str = DEFAULT_CONTROL,
        *,
        timeout: float = 30.0,
        key: Path | str | None = None,
    ) -> None:
        self.control = control
        self.timeout = timeout
        self._key = key
        self._ids = map((secrets.token_hex(6) + "-{}").format, itertools.count())
        self._open()

    def track(
        self, pixels: ArrayLike, header: FrameHeader | None = None, **fields: Any
    ) -> Positions:
        """Track one time point. Keywords are fields of `FrameHeader`, such as `marks`."""
        return _decode_positions(
            self._exchange(*pack_frame(pixels, header, fields, next(self._ids)))
        )

    def status(self) -> Status:
        return self._ask(requests.GetStatus(), Status)

    def mark(
        self, *marks: Mark, stream: str = DEFAULT_STREAM, frame: int | None = None
    ) -> list[Cell]:
        """Mark cells on the newest frame, or on the recent one that the user was looking at."""
        request = requests.MarkCells(marks=marks, stream=stream, frame=frame)
        return self._ask(request, replies.Cells).cells

    def forget(self, cell: int | str, stream: str = DEFAULT_STREAM) -> Cell:
        """Stop tracking the cell with this id or label."""
        return self._ask(requests.Forget(cell=cell, stream=stream), replies.Cells).cells[0]

    def find_all(self, diameter: float | Literal["auto"] | None) -> Status:
        """Track every cell of about this size, or with None look for no more."""
        return self._ask(requests.FindAll(diameter=diameter), Status)

    def calibration(self) -> Calibration | None:
        return self._ask(requests.GetCalibration(), replies.CalibrationReply).calibration

    def calibrate(self, calibration: Calibration | None) -> None:
        """Hand over a calibration, which the daemon keeps across runs and restarts."""
        self._ask(requests.Calibrate(calibration=calibration), replies.CalibrationReply)

    def new_run(self, name: str | None = None) -> Status:
        return self._ask(requests.NewRun(name=name), Status)

    def end_run(self) -> Status:
        return self._ask(requests.EndRun(), Status)

    def stop(self) -> None:
        """Shut the daemon down. Its run stays open for the next start."""
        self._ask(requests.Stop(), dict)

    def latest(self, stream: str = DEFAULT_STREAM) -> Positions:
        """A stream's newest positions, with any marks made since."""
        return self._ask(requests.GetLatest(stream=stream), Positions)

    def history(self, after: int = 0, stream: str | None = None) -> History:
        """One page of the latest run's positions with a sequence number above `after`."""
        return self._ask(requests.GetHistory(after=after, stream=stream), History)

    def replay(self, after: int = 0, stream: str | None = None) -> Iterator[Positions]:
        """All of the latest run's positions with a sequence number above `after`."""
        page = self.history(after, stream)
        run = page.run
        yield from page.positions
        while page.more:
            page = self.history(page.after, stream)
            if page.run != run:
                raise RequestError(f"a new run began while {run} was being read; export it")
            yield from page.positions

    def preview(self, stream: str = DEFAULT_STREAM, size: int = 768) -> Preview:
        """The newest frame, at most `size` pixels on its longer side and 0.1 s out of date."""
        head = self._ask(requests.GetPreview(stream=stream, size=size), replies.PreviewHeader)
        return Preview(head.positions, self._picture(head.dtype, head.shape))

    def patches(self, cell: int, stream: str = DEFAULT_STREAM) -> list[tuple[np.ndarray, float]]:
        """The pictures in a cell's confidence queue with their confidences, newest first."""
        head = self._ask(requests.GetPatches(cell=cell, stream=stream), replies.PatchesHeader)
        pictures = [self._picture("uint8", shape) for shape in head.shapes]
        return list(zip(pictures, head.confidences, strict=True))

    def subscribe(self, stream: str | None = None) -> Subscription:
        """Join this daemon's positions, wherever it publishes them."""
        address = self.status().publish
        if address.startswith("tcp://") and self.control.startswith("tcp://"):
            address = f"{self.control.rpartition(':')[0]}:{address.rpartition(':')[2]}"
        subscription = Subscription(address, stream=stream, key=self._key)
        try:
            subscription.wait(self.timeout)
        except BaseException:
            subscription.close()
            raise
        return subscription

    def close(self) -> None:
        if not self._socket.closed:
            self._socket.disable_monitor()
            self._monitor.close(linger=0)
            self._socket.close()

    def _open(self) -> None:
        socket = open_socket(zmq.REQ, self._key)
        socket.rcvtimeo = round(1000 * min(PATIENCE, self.timeout))
        socket.copy_threshold = COPY_BELOW
        self._monitor = socket.get_monitor_socket(
            zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED | zmq.EVENT_HANDSHAKE_FAILED_AUTH
        )
        self._socket = socket
        self._linked = self._turned_away = False
        connect(socket, self.control)

    def _picture(self, dtype: str, shape: tuple[int, ...]) -> np.ndarray:
        return np.frombuffer(self._socket.recv(copy=False).buffer, dtype).reshape(shape)

    def _ask(self, request: requests.Request, kind: type[Reply]) -> Reply:
        request.id = next(self._ids)
        return msgspec.json.decode(self._exchange(encode(request)), type=kind)

    def _exchange(self, text: bytes, pixels: memoryview | None = None) -> bytes:
        deadline = time.monotonic() + self.timeout
        try:
            while (reply := self._attempt(text, pixels, deadline)) is None:
                self.close()
        except BaseException:
            self.close()  # or the unanswered request would reach the daemon long afterwards
            raise
        if reply.startswith(b'{"error"'):
            raise RequestError(msgspec.json.decode(reply, type=replies.Refusal).error)
        return reply

    def _attempt(self, text: bytes, pixels: memoryview | None, deadline: float) -> bytes | None:
        """Send a request and wait for its reply. None means that the connection broke."""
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
                broken = self._connection_broke()
            if time.monotonic() >= deadline:
                hint = "do both use the same keys?" if self._turned_away else "is it running?"
                raise DaemonAway(
                    f"no answer from a daemon at {self.control} in {self.timeout:g} s; {hint}"
                )
            if broken:
                return None

    def _connection_broke(self) -> bool:
        broken = False
        for event in connection_events(self._monitor):
            if event == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
                raise RequestError(f"the daemon at {self.control} does not allow {self._key}")
            if event == zmq.EVENT_DISCONNECTED:
                broken |= self._linked
                self._turned_away = not self._linked
            self._linked = event == zmq.EVENT_HANDSHAKE_SUCCEEDED
        return broken
