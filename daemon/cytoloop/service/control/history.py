"""The runs of the data folder, and their records a page at a time."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import Raw

from cytoloop.service.record.folders import list_runs
from cytoloop.service.record.layout import Entry
from cytoloop.service.record.reading import read_entries, read_summary
from cytoloop.service.runs.experiment import Experiment
from cytoloop_client.replies import Runs, RunSummary
from cytoloop_client.requests import GetHistory
from cytoloop_client.wire import without_outlines

PAGE_BYTES = 2**18  # of the record, read for one request; frames wait meanwhile
COPIED_BYTES = 2**22  # the same, of positions in memory that are passed on untouched


class Records:
    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._closed = cache(read_summary)

    def runs(self) -> Runs:
        """Those that can be read."""
        summaries, run = [], self._experiment.run
        for folder in list_runs(self._experiment.storage.folder):
            with suppress(OSError, ValueError):
                is_open = run and folder == run.folder
                info, frames = (run.info, run.sequence) if run and is_open else self._closed(folder)
                summaries.append(
                    RunSummary(folder.name, info.name, info.started, info.ended, frames)
                )
        return Runs(summaries)

    def page(self, query: GetHistory) -> dict[str, Any]:
        """A `History`, with its positions passed on as they were stored."""
        folder = self._folder(query.run)
        after, edits_after = query.after, query.edits_after
        page, size, more = [], 0, False
        recent = self._recent(folder, query)
        copied = query.outlines is None and recent is not None
        for entry in self._stored(folder, query) if recent is None else recent:
            if more := size > (COPIED_BYTES if copied else PAGE_BYTES):
                break
            size += len(entry.positions)
            if entry.amended:
                edits_after = entry.edit
            else:
                after = entry.sequence
            if query.stream in (None, entry.stream):
                text, whole = entry.positions, query.outlines or copied
                page.append(text if whole else Raw(without_outlines(bytes(text))))
        return {
            "run": folder.name if folder else "",
            "positions": page,
            "after": after,
            "edits_after": edits_after,
            "more": more,
        }

    def _folder(self, run: str | None) -> Path | None:
        latest = self._experiment.folder
        if run is None or (latest and latest.name == run):
            return latest
        for folder in list_runs(self._experiment.storage.folder):
            if folder.name == run:
                return folder
        raise ValueError(f"there is no run {run!r}")

    def _recent(self, folder: Path | None, query: GetHistory) -> list[Entry] | None:
        run = self._experiment.run
        return run.since(query.after, query.edits_after) if run and run.folder == folder else None

    def _stored(self, folder: Path | None, query: GetHistory) -> Iterable[Entry]:
        if folder is None:
            return ()
        report = self._experiment.storage.note_damage
        return read_entries(folder, query.after, query.edits_after, bool(query.outlines), report)
