"""Carrying out requests other than frames."""

import logging
import threading
import time
from typing import Any, assert_never

import msgspec

from cytoloop.service.control.previews import Previews
from cytoloop.service.monitoring.counts import FrameCounts
from cytoloop.service.runs.experiment import Experiment
from cytoloop.service.runs.run import Latest
from cytoloop.service.sockets.frames import check_marks, decode
from cytoloop.service.sources.inlet import Inlet
from cytoloop_client import replies, requests
from cytoloop_client.messages import Positions
from cytoloop_client.stage.validity import check_calibration
from cytoloop_client.wire import encode

log = logging.getLogger(__name__)

PAGE_BYTES = 2**18  # of the record, read for one request; frames wait meanwhile
REMEMBERED_REPLIES = 32

Query = (
    requests.GetStatus
    | requests.GetLatest
    | requests.GetHistory
    | requests.GetCalibration
    | requests.GetPreview
    | requests.GetPatches
)
Command = (
    requests.MarkCells
    | requests.Forget
    | requests.FindAll
    | requests.Calibrate
    | requests.NewRun
    | requests.EndRun
    | requests.Stop
)
_REQUESTS = msgspec.json.Decoder(Query | Command)


class Control:
    def __init__(
        self, experiment: Experiment, counts: FrameCounts, inlet: Inlet, publish: str
    ) -> None:
        self.stopping = threading.Event()
        self._experiment = experiment
        self._counts = counts
        self._inlet = inlet
        self._publish = publish
        self._started = time.monotonic()
        self._previews = Previews(experiment.engine)
        self._done: dict[bytes, bytes] = {}

    def answer(self, text: bytes) -> list[bytes]:
        """The parts of the reply. A request with anything wrong in it raises ValueError."""
        request = decode(_REQUESTS, text, "request")
        if isinstance(request, Query):
            return self._look_up(request)
        self._previews.clear()
        reply = self._done.get(text) or encode(self._carry_out(request))
        if request.id:
            self._done[text] = reply
            if len(self._done) > REMEMBERED_REPLIES:
                del self._done[next(iter(self._done))]
        return [reply]

    def _look_up(self, query: Query) -> list[bytes]:
        match query:
            case requests.GetStatus():
                return [encode(self._status())]
            case requests.GetLatest():
                return [encode(self._positions(query.stream))]
            case requests.GetHistory():
                return [encode(self._history(query.after, query.stream))]
            case requests.GetCalibration():
                return [encode(replies.CalibrationReply(self._experiment.engine.calibration))]
            case requests.GetPreview():
                return self._previews.get(self._positions(query.stream), query.size)
            case requests.GetPatches():
                queue = self._experiment.engine.patches(query.cell, query.stream)
                head = replies.PatchesHeader([p.shape for p, _ in queue], [c for _, c in queue])
                return [encode(head), *(picture.tobytes() for picture, _ in queue)]
        assert_never(query)

    def _carry_out(self, command: Command) -> object:
        experiment = self._experiment
        match command:
            case requests.MarkCells():
                check_marks(command.marks)
                self._positions(command.stream)
                return replies.Cells(experiment.mark(command.marks, command.stream, command.frame))
            case requests.Forget():
                return replies.Cells([experiment.forget(command.cell, command.stream)])
            case requests.Calibrate():
                if command.calibration:
                    check_calibration(command.calibration)
                experiment.calibrate(command.calibration)
                log.info("calibration set to %s", command.calibration)
                return replies.CalibrationReply(command.calibration)
            case requests.Stop():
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
        return self._status()

    def _positions(self, stream: str) -> Positions:
        if latest := self._experiment.latest(stream):
            return latest.positions
        known = ", ".join(map(repr, self._experiment.engine.streams[:10]))
        others = f"; there are {known}" if known else ""
        raise ValueError(f"no frame of stream {stream!r} has come in this run{others}")

    def _history(self, after: int, stream: str | None) -> dict[str, Any]:
        """A `History`, with its positions passed on as they were stored."""
        folder = self._experiment.folder
        page, size, more = [], 0, False
        for entry in self._experiment.entries(after):
            if more := size > PAGE_BYTES:
                break
            after, size = entry.sequence, size + len(entry.positions)
            if stream in (None, entry.stream):
                page.append(entry.positions)
        return {
            "run": folder.name if folder else "",
            "positions": page,
            "after": after,
            "more": more,
        }

    def _status(self) -> replies.Status:
        experiment, counts, inlet = self._experiment, self._counts, self._inlet
        run = experiment.run
        latency, latency_p99 = counts.latency()
        return replies.Status(
            software=experiment.software,
            model=experiment.engine.model_id,
            method=experiment.settings.method,
            uptime=time.monotonic() - self._started,
            publish=self._publish,
            run=run.info.run if run else None,
            run_name=run.info.name if run else None,
            run_started=run.info.started if run else None,
            sequence=run.sequence if run else 0,
            interval=run.interval if run else None,
            stalled=run.stalled if run else False,
            diameter=experiment.engine.diameter,
            streams=[_stream_status(latest) for latest in run.streams.values()] if run else [],
            frames=counts.frames,
            skipped=inlet.skipped,
            rejected=counts.rejected_frames + inlet.rejected,
            frame_rate=counts.frame_rate(),
            latency=latency,
            latency_p99=latency_p99,
            source=experiment.settings.source,
            source_state=inlet.state,
            source_detail=inlet.detail,
            storage_error=experiment.storage.error,
            free_bytes=experiment.storage.disk()[0],
            calibrated=experiment.engine.calibration is not None,
        )


def _stream_status(latest: Latest) -> replies.StreamStatus:
    positions = latest.positions
    return replies.StreamStatus(
        stream=positions.stream,
        frame=positions.frame,
        age=time.time() - latest.entry.at,
        cells=len(positions.cells),
        lost=sum(cell.state == "lost" for cell in positions.cells),
        labels={cell.label: cell.state for cell in positions.cells if cell.label},
        flaw=positions.flaw,
    )
