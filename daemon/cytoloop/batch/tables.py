"""A table that several jobs fill, and that remembers which of them are done."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import chain, groupby
from pathlib import Path

from cytoloop.batch.jobs import Job, read_parts
from cytoloop.formats.atomic import replacing
from cytoloop.formats.masks import mask_writer
from cytoloop.formats.table import table_writer
from cytoloop_client.messages import Positions

PARTS_FOLDER = ".cytoloop-parts"


@dataclass
class Table:
    """Each job's result is kept in a hidden folder beside the table, under its fingerprint."""

    path: Path
    jobs: list[Job] = field(default_factory=list)
    masks: dict[str, Path] = field(default_factory=dict)  # by stream

    def has(self, job: Job) -> bool:
        return self._part(job).exists() and (job.video is None or job.video.exists())

    def store(self, job: Job, part: bytes) -> None:
        with replacing(self._part(job)) as draft:
            draft.write_bytes(part)

    def is_written(self) -> bool:
        """Whether the table and its masks hold just the jobs that are done."""
        return self._receipt.exists() and self._receipt.read_text() == self._state()

    def write(self, done: Iterator[Job]) -> None:
        """Write the table from its jobs as they come, unless none does."""
        if first := next(done, None):
            self.write_tracks(read_parts(map(self._part, chain([first], done))))
            self._receipt.write_text(self._state())

    def write_tracks(self, tracks: Iterable[Positions]) -> int:
        """Write the table and the masks from one stream after another, and count the rows."""
        with table_writer(self.path) as table:
            for stream, frames in groupby(tracks, lambda positions: positions.stream):
                with mask_writer(self.masks[stream]) if self.masks else nullcontext() as masks:
                    for positions in frames:
                        table.write(positions)
                        if masks:
                            masks.write_positions(positions)
        return table.rows

    def forget_other_parts(self) -> None:
        for stale in set(self._folder.glob("*.gz")) - set(map(self._part, self.jobs)):
            stale.unlink()

    @property
    def _folder(self) -> Path:
        return self.path.parent / PARTS_FOLDER / self.path.name

    @property
    def _receipt(self) -> Path:
        return self._folder / "written"

    def _part(self, job: Job) -> Path:
        return self._folder / f"{job.fingerprint}.jsonl.gz"

    def _state(self) -> str:
        outputs = (self.path, *self.masks.values())
        written = [(path.name, path.exists() and path.stat().st_mtime_ns) for path in outputs]
        return repr((written, [job.fingerprint for job in self.jobs if self.has(job)]))
