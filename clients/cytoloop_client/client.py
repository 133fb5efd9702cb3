"""Send frames and requests to a daemon's control socket."""

import itertools
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from cytoloop_client import replies, requests
from cytoloop_client.connection import Connection
from cytoloop_client.messages import (
    DEFAULT_STREAM,
    Calibration,
    Cell,
    FollowerReport,
    FrameHeader,
    Mark,
    Positions,
)
from cytoloop_client.replies import History, RunSummary, Status
from cytoloop_client.sockets import DEFAULT_CONTROL, Closing
from cytoloop_client.subscription import Subscription
from cytoloop_client.wire import encode, pack_frame, without_outlines

Reply = TypeVar("Reply")

_decode_positions = msgspec.json.Decoder(Positions).decode


class Preview(NamedTuple):
    """A shrunken frame in its own value range, and the positions on it in full-size pixels."""

    positions: Positions
    pixels: np.ndarray


class Client(Closing):
    """A connection to a daemon, for use by one thread.

    A call waits up to `timeout` seconds and then raises `DaemonAway`; the next call tries
    afresh. If the daemon restarts meanwhile, the request is sent again and carried out once.

    Attributes:
        run: The run whose cells this client last saw. An edit or `end_run` is meant for that
            one unless it is given a `run`, and is refused, once, if another has begun.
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
        self.run: str | None = None
        self.key = key
        self._ids = map((secrets.token_hex(6) + "-{}").format, itertools.count())
        self._connection = Connection(control, key, timeout)

    def track(
        self,
        pixels: ArrayLike,
        header: FrameHeader | None = None,
        *,
        outlines: bool = True,
        **fields: Any,
    ) -> Positions:
        """Track one time point. Keywords are fields of `FrameHeader`, such as `marks`."""
        text, data = pack_frame(pixels, header, fields, id=next(self._ids), outlines=outlines)
        return self._seen(_decode_positions(self._connection.exchange(text, data, self.timeout)))

    def status(self) -> Status:
        status = self._ask(requests.GetStatus(), Status)
        self.run = self.run and status.run
        return status

    def mark(
        self,
        *marks: Mark,
        stream: str = DEFAULT_STREAM,
        frame: int | None = None,
        strict: bool = False,
        run: str | None = None,
    ) -> list[Cell]:
        """Mark cells on the newest frame, or on the recent one that the user was looking at.

        With `strict`, a click that lies on no cell is refused.
        """
        return self._edit(
            requests.MarkCells(marks=marks, stream=stream, frame=frame, strict=strict, run=run)
        )

    def rename(
        self,
        cell: int | str,
        label: str | None,
        stream: str = DEFAULT_STREAM,
        *,
        run: str | None = None,
    ) -> Cell:
        """Set the label of the cell with this id or label; with None, remove it."""
        return self._edit(requests.Rename(cell=cell, label=label, stream=stream, run=run))[0]

    def correct(
        self,
        cell: int | str,
        mark: Mark,
        stream: str = DEFAULT_STREAM,
        frame: int | None = None,
        *,
        strict: bool = False,
        run: str | None = None,
    ) -> Cell:
        """Move a track to where its cell really is. If another is there, they change places."""
        request = requests.Correct(
            cell=cell, mark=mark, stream=stream, frame=frame, strict=strict, run=run
        )
        return self._edit(request)[0]

    def forget(
        self, cell: int | str, stream: str = DEFAULT_STREAM, *, run: str | None = None
    ) -> Cell:
        """Stop tracking the cell with this id or label."""
        return self._edit(requests.Forget(cell=cell, stream=stream, run=run))[0]

    def undo(self, edit: int | None = None, *, run: str | None = None) -> list[Cell]:
        """Take back the edit of this number, or else the latest that still stands."""
        return self._edit(requests.Undo(edit=edit, run=run))

    def find_all(
        self, diameter: float | Literal["auto"] | None, *, run: str | None = None
    ) -> Status:
        """Track every cell of about this size, or with None look for no more."""
        return self._ask(requests.FindAll(diameter=diameter, run=run), Status)

    def report(self, report: FollowerReport) -> None:
        """Say what a stage follower is doing: at each change, and every few seconds besides."""
        self._ask(requests.ReportFollower(report=report), dict)

    def calibration(self) -> Calibration | None:
        return self._ask(requests.GetCalibration(), replies.CalibrationReply).calibration

    def calibrate(self, calibration: Calibration | None) -> None:
        """Hand over a calibration, which the daemon keeps across runs and restarts."""
        self._ask(requests.Calibrate(calibration=calibration), replies.CalibrationReply)

    def new_run(self, name: str | None = None, *, run: str | None = None) -> Status:
        """Begin a run. Given a `run`, do so only if that is the one that this would end."""
        self.run = None
        return self._ask(requests.NewRun(name=name, run=run), Status)

    def end_run(self, *, run: str | None = None) -> Status:
        meant, self.run = run or self.run, None
        return self._ask(requests.EndRun(run=meant), Status)

    def stop(self) -> None:
        """Shut the daemon down. Its run stays open for the next start."""
        self._ask(requests.Stop(), dict)

    def latest(self, stream: str = DEFAULT_STREAM, *, outlines: bool = True) -> Positions:
        """A stream's newest positions, with any edits made since."""
        request = requests.GetLatest(stream=stream, outlines=outlines)
        return self._seen(self._ask(request, Positions))

    def runs(self) -> list[RunSummary]:
        """Every run in the daemon's data folder, oldest first."""
        return self._ask(requests.GetRuns(), replies.Runs).runs

    def history(
        self,
        after: int = 0,
        stream: str | None = None,
        *,
        edits_after: int | None = None,
        run: str | None = None,
        outlines: bool | None = True,
    ) -> History:
        """One page of the positions with a sequence number above `after`, of the latest run.

        With `edits_after`, each edit above that number adds the positions that it amended.
        With `outlines=None` they are left out at the least cost to the daemon, for polling.
        """
        request = requests.GetHistory(
            after=after, stream=stream, edits_after=edits_after, run=run, outlines=outlines
        )
        reply = self._exchange(request)
        if outlines is None:
            reply = without_outlines(reply)
        return msgspec.json.decode(reply, type=History)

    def replay(
        self,
        after: int = 0,
        stream: str | None = None,
        *,
        edits_after: int | None = None,
        run: str | None = None,
        outlines: bool = True,
    ) -> Iterator[Positions]:
        """All the pages of `history`."""
        more = True
        while more:
            page = self.history(after, stream, edits_after=edits_after, run=run, outlines=outlines)
            yield from page.positions
            run, after, edits_after, more = page.run, page.after, page.edits_after, page.more

    def preview(
        self,
        stream: str = DEFAULT_STREAM,
        size: int = 768,
        *,
        channel: str | None = None,
        outlines: bool = True,
    ) -> Preview:
        """The newest frame, at most `size` pixels on its longer side and 0.1 s out of date."""
        request = requests.GetPreview(stream=stream, size=size, channel=channel, outlines=outlines)
        head = self._ask(request, replies.PreviewHeader)
        return Preview(self._seen(head.positions), self._picture(head.dtype, head.shape))

    def patches(self, cell: int, stream: str = DEFAULT_STREAM) -> list[tuple[np.ndarray, float]]:
        """The pictures in a cell's confidence queue with their confidences, newest first."""
        head = self._ask(requests.GetPatches(cell=cell, stream=stream), replies.PatchesHeader)
        pictures = [self._picture("uint8", shape) for shape in head.shapes]
        return list(zip(pictures, head.confidences, strict=True))

    def subscribe(
        self, stream: str | None = None, *, outlines: bool = True, edits: bool = False
    ) -> Subscription:
        """Join this daemon's positions, wherever it publishes them."""
        address = self.status().publish
        if address.startswith("tcp://") and self.control.startswith("tcp://"):
            address = f"{self.control.rpartition(':')[0]}:{address.rpartition(':')[2]}"
        subscription = Subscription(
            address, stream=stream, key=self.key, outlines=outlines, edits=edits
        )
        try:
            subscription.wait(self.timeout)
        except BaseException:
            subscription.close()
            raise
        return subscription

    def close(self) -> None:
        self._connection.close()

    def _picture(self, dtype: str, shape: tuple[int, ...]) -> np.ndarray:
        return np.frombuffer(self._connection.next_part(), dtype).reshape(shape)

    def _seen(self, positions: Positions) -> Positions:
        self.run = positions.run
        return positions

    def _edit(self, command: requests.Command) -> list[Cell]:
        command.run, self.run = command.run or self.run, None
        reply = self._ask(command, replies.Edited)
        self.run = reply.run
        return reply.cells

    def _ask(self, request: requests.Request, kind: type[Reply]) -> Reply:
        return msgspec.json.decode(self._exchange(request), type=kind)

    def _exchange(self, request: requests.Request) -> bytes:
        request.id = next(self._ids)
        if isinstance(request, requests.Command):
            return self._connection.command(request, self.timeout)
        return self._connection.exchange(encode(request), None, self.timeout)
