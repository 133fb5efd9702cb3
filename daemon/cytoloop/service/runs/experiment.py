"""The engine and the open run, kept in step: whatever the engine is told, the record learns."""

import logging
import time
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec

from cytoloop.service.record.layout import RUNS, Entry, RunInfo
from cytoloop.service.record.reading import list_runs, read_entries, read_latest
from cytoloop.service.runs.checkpoints import Checkpoints
from cytoloop.service.runs.run import Latest, Run, new_run_id
from cytoloop.service.settings import ServeSettings
from cytoloop.service.storage import Storage
from cytoloop.tracking import Engine
from cytoloop.tracking.settings import Diameter
from cytoloop_client.messages import Calibration, Cell, Mark, Positions
from cytoloop_client.sockets import Closing

log = logging.getLogger(__name__)


class Experiment(Closing):
    """Carries on with the data folder's unfinished run, if it has one."""

    def __init__(self, settings: ServeSettings, storage: Storage) -> None:
        self.settings = settings
        self.storage = storage
        self.software = version("cytoloop")
        self.engine = Engine(settings)
        self.engine.calibration = storage.load_calibration()
        self.run: Run | None = None
        self.folder: Path | None = None  # of the open run, or else of the last one
        self._checkpoints = Checkpoints(self.engine, storage, settings.checkpoint_seconds)
        self._saved_sequence = 0
        if runs := list_runs(storage.folder):
            self.folder = runs[-1]
            self._resume(runs[-1])

    def begin(self, name: str | None = None) -> Run:
        """Open a run for whatever the engine tracks from now on."""
        run_id = new_run_id(self.storage.folder, name)
        info = RunInfo(run=run_id, name=name, started=time.time(), **self._provenance())
        self.folder = self.storage.folder / RUNS / run_id
        self.run = Run(self.folder, info, [], self.storage)
        self._saved_sequence = 0
        log.info("began run %s in %s", run_id, self.storage.folder)
        return self.run

    def end(self, reason: str = "on request") -> None:
        if run := self.run:
            run.info.ended = time.time()
            run.recorder.append(run.info)
            run.recorder.close()
            self.run = None
            self.engine.reset()
            log.info("ended run %s after %d frames, %s", run.info.run, run.sequence, reason)

    def latest(self, stream: str) -> Latest | None:
        run = self.run  # read once: a source's thread asks too
        return run.streams.get(stream) if run else None

    def last(self, stream: str) -> Positions | None:
        latest = self.latest(stream)
        return latest.positions if latest else None

    def entries(self, after: int) -> Iterable[Entry]:
        """The latest run's frames after a sequence number, from memory if they are recent."""
        if self.run and (recent := self.run.since(after)) is not None:
            return recent
        return read_entries(self.folder, after) if self.folder else ()

    def mark(self, marks: Sequence[Mark], stream: str, frame: int | None) -> list[Cell]:
        cells = self.engine.mark(marks, stream, frame)
        self._amend(stream)
        return cells

    def forget(self, cell: int | str, stream: str) -> Cell:
        forgotten = self.engine.forget(cell, stream)
        self._amend(stream)
        return forgotten

    def find_all(self, diameter: Diameter | None) -> None:
        self.engine.find_all(diameter)
        if self.run:
            self.run.info.diameter = diameter
            self.run.recorder.append(self.run.info)

    def calibrate(self, calibration: Calibration | None) -> None:
        self.storage.save_calibration(calibration)
        self.engine.calibration = calibration

    def tidy(self) -> None:
        """The chores that fall due with time."""
        if not self.run:
            return
        if self.run.abandoned(self.settings.idle_hours):
            self.end("as frames stopped long ago")
            return
        self.run.recorder.tidy()
        if self._checkpoints.due:
            self._checkpoint(self.run)

    def close(self) -> None:
        """Save the run and leave it open, for the next start to carry on with."""
        if self.run:
            self.run.recorder.close()
            self._checkpoint(self.run)

    def _amend(self, stream: str) -> None:
        if self.run:
            self.run.amend(stream, self.engine.cells(stream), self.engine.next_cell)

    def _checkpoint(self, run: Run) -> None:
        if run.sequence != self._saved_sequence:
            self._saved_sequence = run.sequence
            self._checkpoints.save(run.folder)

    def _provenance(self) -> dict[str, Any]:
        return {
            "software": self.software,
            "model": self.engine.model_id,
            "settings": msgspec.to_builtins(self.settings),
            "diameter": self.engine.diameter,
        }

    def _resume(self, folder: Path) -> None:
        try:
            info, entries = read_latest(folder)
            if info.ended is not None:
                return
            if info.settings.get("diameter") == self.settings.diameter:
                self.engine.find_all(info.diameter)  # else the user has just chosen another
            info = msgspec.structs.replace(info, **self._provenance())
            self.run = Run(folder, info, entries, self.storage)
        except (OSError, ValueError) as error:
            log.error("run %s cannot be resumed, and is left as it is: %s", folder.name, error)
            return
        if self.run.abandoned(self.settings.idle_hours):
            self.end("as frames stopped long ago")
        else:
            self._restore_cells(self.run, entries)

    def _restore_cells(self, run: Run, entries: list[Entry]) -> None:
        last = [latest.positions for latest in run.streams.values()]
        next_cell = max((entry.next_cell for entry in entries), default=1)
        try:
            self.engine.resume(last, next_cell, self._checkpoints.load(run.folder))
        except Exception as error:  # damage takes many forms, and none may cost the run
            log.warning("the checkpoint is unusable, so models are fitted afresh: %r", error)
            self.engine.reset()
            self.engine.resume(last, next_cell, None)
        self._saved_sequence = run.sequence
        cells = sum(len(positions.cells) for positions in last)
        log.info("resumed run %s after %d frames, with %d cells", run.info.run, run.sequence, cells)
