"""Carrying out requests other than frames."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import assert_never

import msgspec

from cytoloop.service.control.history import Records
from cytoloop.service.control.previews import Previews
from cytoloop.service.control.status import StatusReport
from cytoloop.service.runs.experiment import Experiment
from cytoloop.service.runs.run import Latest
from cytoloop.service.sockets.frames import check_marks, decode
from cytoloop.service.sockets.publishing import Publisher
from cytoloop_client import replies, requests
from cytoloop_client.messages import Positions
from cytoloop_client.stage.validity import check_calibration
from cytoloop_client.wire import encode, without_outlines

log = logging.getLogger(__name__)

REMEMBERED_REPLIES = 32

Query = (
    requests.GetStatus
    | requests.GetLatest
    | requests.GetRuns
    | requests.GetHistory
    | requests.GetCalibration
    | requests.GetPreview
    | requests.GetPatches
)
Editing = requests.MarkCells | requests.Rename | requests.Correct | requests.Forget | requests.Undo
Command = (
    Editing
    | requests.FindAll
    | requests.Calibrate
    | requests.NewRun
    | requests.EndRun
    | requests.Stop
)
_REQUESTS = msgspec.json.Decoder(Query | Command | requests.ReportFollower)


class Control:
    def __init__(self, experiment: Experiment, status: StatusReport, publisher: Publisher) -> None:
        self.stopping = threading.Event()
        self._experiment = experiment
        self._status = status
        self._publisher = publisher
        self._records = Records(experiment)
        self._previews = Previews(experiment.engine)
        self._done: dict[bytes, bytes] = {}

    def answer(self, text: bytes) -> list[bytes]:
        """The parts of the reply. A request with anything wrong in it raises ValueError."""
        request = decode(_REQUESTS, text, "request")
        if isinstance(request, Query):
            return self._look_up(request)
        if isinstance(request, requests.ReportFollower):
            self._experiment.hear(request.report)
            return [b"{}"]
        return [self._once(request)]

    def _look_up(self, query: Query) -> list[bytes]:
        match query:
            case requests.GetStatus():
                return [encode(self._status.now())]
            case requests.GetLatest():
                text = bytes(self._latest(query.stream).entry.positions)
                return [text if query.outlines else without_outlines(text)]
            case requests.GetRuns():
                return [encode(self._records.runs())]
            case requests.GetHistory():
                return [encode(self._records.page(query))]
            case requests.GetCalibration():
                return [encode(replies.CalibrationReply(self._experiment.engine.calibration))]
            case requests.GetPreview():
                return self._previews.get(query, self._latest(query.stream))
            case requests.GetPatches():
                queue = self._experiment.engine.patches(query.cell, query.stream)
                head = replies.PatchesHeader([p.shape for p, _ in queue], [c for _, c in queue])
                return [encode(head), *(picture.tobytes() for picture, _ in queue)]
        assert_never(query)

    def _once(self, command: Command) -> bytes:
        """Carry out a command, unless that has been done or it comes too late."""
        key = encode(msgspec.structs.replace(command, expires=None))
        if key in self._done:
            return self._done[key]
        if amended := self._experiment.resumed_edits.get(command.id or ""):
            return encode(_edited(command, amended))
        if command.expires is not None and (now := time.time()) > command.expires:
            return encode(replies.Refusal("the request has expired, and changed nothing", now))
        self._check_run(command)
        self._previews.clear()
        reply = encode(self._carry_out(command))
        if isinstance(command, Editing | requests.FindAll | requests.NewRun):
            self._experiment.secure("this change is in force, but would not outlast a crash")
        if command.id:
            self._done[key] = reply
            if len(self._done) > REMEMBERED_REPLIES:
                del self._done[next(iter(self._done))]
        return reply

    def _check_run(self, command: Command) -> None:
        run = self._experiment.run
        if command.run is None or (run and run.info.run == command.run):
            return
        if run or not isinstance(command, requests.EndRun | requests.NewRun):
            now = f"{run.info.run} has begun since" if run else "no run is open"
            raise ValueError(f"this request was meant for run {command.run}, and {now}")

    def _carry_out(self, command: Command) -> object:
        experiment = self._experiment
        match command:
            case requests.Calibrate():
                if command.calibration:
                    check_calibration(command.calibration)
                experiment.calibrate(command.calibration)
                log.info("calibration set to %s", command.calibration)
                return replies.CalibrationReply(command.calibration)
            case requests.Stop():
                experiment.secure("the daemon has not stopped")
                self.stopping.set()
                return {}
            case requests.FindAll():
                experiment.find_all(command.diameter)
                log.info("diameter set to %s", command.diameter)
            case requests.NewRun():
                experiment.end("for a new one")
                experiment.begin(command.name)
            case requests.EndRun():
                experiment.end()
            case _:
                return self._edit(command)
        return self._status.now()

    def _edit(self, command: Editing) -> replies.Edited:
        engine = self._experiment.engine
        change: Callable[[], object]
        if isinstance(command, requests.Undo):
            stream = engine.history.undoable(command.edit)[0].stream
        else:
            stream = command.stream
        self._latest(stream)
        match command:
            case requests.MarkCells():
                check_marks(command.marks)
                change = partial(engine.mark, command.marks, stream, command.frame, command.strict)
            case requests.Rename():
                change = partial(engine.rename, command.cell, command.label, stream)
            case requests.Correct():
                change = partial(
                    engine.correct,
                    command.cell,
                    command.mark,
                    stream,
                    command.frame,
                    command.strict,
                )
            case requests.Forget():
                change = partial(engine.forget, command.cell, stream)
            case requests.Undo():
                change = partial(engine.undo, command.edit)
        self._publisher.send_amended(stream, self._experiment.edit(stream, change, command.id))
        amended = engine.positions(stream)
        first = amended.edits[0]
        place = stream, first.frame, first.number
        log.info("%s frame %d: edit %d, cell %d %s", *place, first.cell, first.edit)
        return _edited(command, amended)

    def _latest(self, stream: str) -> Latest:
        if latest := self._experiment.latest(stream):
            return latest
        known = ", ".join(map(repr, self._experiment.engine.streams[:10]))
        others = f"; there are {known}" if known else ""
        raise ValueError(f"no frame of stream {stream!r} has come in this run{others}")


def _edited(command: Command, amended: Positions) -> replies.Edited:
    """The reply to an edit: the cell of each mark, or else every cell that it touched."""
    edits = amended.edits[: len(command.marks) if isinstance(command, requests.MarkCells) else None]
    rows = {cell.cell: cell for cell in amended.cells}
    cells = [cell for edit in edits if (cell := rows.get(edit.cell, edit.before))]
    return replies.Edited(cells, amended.run, edits[0].number)
