"""Frames in, cell states out: the one engine behind `serve`, `track` and the Python API."""

import hashlib
import logging
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from cytoloop.tracking.default import sizing
from cytoloop.tracking.default.tracker import DefaultTracker
from cytoloop.tracking.marks import cell_under, check_marks
from cytoloop.tracking.measures import add_intensities
from cytoloop.tracking.method import Method
from cytoloop.tracking.planes import split_planes
from cytoloop.tracking.recent import RecentFrames
from cytoloop.tracking.settings import TrackingSettings
from cytoloop.tracking.stream import Stream
from cytoloop_client.messages import DEFAULT_STREAM, Calibration, Cell, FrameHeader, Mark, Positions
from cytoloop_models.layout import SHIPPED_WEIGHTS
from cytoloop_models.runtime import load_runner

logger = logging.getLogger(__name__)

MAX_FIELD = 400_000  # square diameters in a frame whose every cell is tracked


class Engine:
    """Tracks the cells of any number of streams. It is not thread-safe.

    A `ValueError` from any method says what was wrong with the input, and nothing has changed.
    """

    def __init__(self, settings: TrackingSettings | None = None, **overrides: Any) -> None:
        self.settings = settings = _checked(settings or TrackingSettings(), overrides)
        self.calibration: Calibration | None = None
        self.diameter: float | Literal["auto"] | None = None
        self.find_all(settings.diameter)
        self._weights = Path(settings.model or SHIPPED_WEIGHTS)
        self._run = load_runner(self._weights, settings.device, settings.threads)
        self._method: Method = partial(DefaultTracker, self._run, settings)
        if settings.method != "default":
            from cytoloop.papers import load_method

            self._method = load_method(settings)
        self.reset()

    def reset(self) -> None:
        """Forget every stream and cell, and count ids from 1 again."""
        self.next_cell = 1
        self._streams: dict[str, Stream] = {}
        self._recent = RecentFrames()
        self._measured: float | None = None

    def track(
        self, pixels: np.ndarray, header: FrameHeader | None = None, **fields: Any
    ) -> Positions:
        """Follow the cells into one more frame. `fields` are those of a `FrameHeader`.

        The array is kept, uncopied, to compare the next frame with: do not write to it.
        """
        if header is None or fields:
            header = _checked(header or FrameHeader(), fields)
        if not math.isfinite(sum(filter(None, (header.time, header.stage_x, header.stage_y)))):
            raise ValueError("a frame's time and stage position must be finite")
        image, others = split_planes(np.asarray(pixels), header, self.settings.channel)
        stream = self._streams.get(header.stream)
        if header.marks:
            self._check(header.marks, image, stream)
        if stream is None and len(self._streams) >= self.settings.max_streams:
            raise ValueError(f"a run holds at most {self.settings.max_streams} streams")
        diameter = self._diameter_for(image)
        if diameter and image.size > MAX_FIELD * diameter**2:
            raise ValueError(
                f"a diameter of {diameter:g} is too small for a frame of {image.size:,} pixels; "
                "check it, or crop the frames"
            )
        if stream is None:
            stream = self._streams[header.stream] = self._new_stream(header.stream, self._new_id)
        calibration = self.calibration
        if calibration and not calibration.holds_for(header):
            calibration = None
        positions = stream.track(image, header, diameter, calibration)
        if others:
            add_intensities(positions.cells, others)
        self._recent.add(header.stream, positions.frame, image)
        return positions

    def mark(
        self, marks: Sequence[Mark], stream: str = DEFAULT_STREAM, frame: int | None = None
    ) -> list[Cell]:
        """Mark cells on the newest frame, or on a recent one, and return them as they are now.

        A mark on a tracked cell sets its label. Otherwise it starts a track or, if its label is
        in use, moves that track to the mark.
        """
        marks = _checked(FrameHeader(), {"marks": marks}).marks
        owner = self._stream(stream)
        image = owner.field.image
        if not image.size:
            raise ValueError(f"stream {stream!r} has had no frame since the restart")
        if frame is not None and frame != owner.pace.frame:
            marks = self._recent.bring_forward(marks, owner, frame, self._new_stream)
        self._check(marks, image, owner)
        return owner.mark(marks, image)

    def forget(self, cell: int | str, stream: str = DEFAULT_STREAM) -> Cell:
        """Stop tracking a cell, named by its id or its label."""
        return self._stream(stream).forget(cell)

    def find_all(self, diameter: float | Literal["auto"] | None) -> None:
        """Track every cell of about this size from now on; with None, the marked ones only."""
        diameter = _checked(self.settings, {"diameter": diameter}).diameter
        if diameter and self.settings.method != "default":
            raise ValueError(f"{self.settings.method} follows marked cells only: give no diameter")
        self.diameter, self._measured = diameter, None

    @property
    def streams(self) -> list[str]:
        return list(self._streams)

    def cells(self, stream: str = DEFAULT_STREAM) -> list[Cell]:
        return list(self._stream(stream).cells)

    def image(self, stream: str = DEFAULT_STREAM) -> tuple[int, np.ndarray] | None:
        """The number of a stream's newest frame, and the plane that was tracked."""
        self._recent.note_watcher()
        owner = self._streams.get(stream)
        return (owner.pace.frame, owner.field.image) if owner and owner.field.image.size else None

    def patches(self, cell: int, stream: str = DEFAULT_STREAM) -> list[tuple[np.ndarray, float]]:
        """A cell's confidence queue, newest first: 8-bit pictures and their confidences."""
        owner = self._stream(stream)
        return owner.tracker.patches(owner.find(cell).cell)

    @cached_property
    def model_id(self) -> str:
        return (
            f"{self.settings.method}-{hashlib.sha256(self._weights.read_bytes()).hexdigest()[:12]}"
        )

    def checkpoint(self) -> dict[str, np.ndarray]:
        """Copies of what has been learnt about each cell."""
        return {
            f"{stream.name}/{key}": array
            for stream in self._streams.values()
            for key, array in stream.checkpoint().items()
        }

    def resume(
        self,
        last: Iterable[Positions],
        next_cell: int,
        checkpoint: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        """Carry on from each stream's last positions, with what a checkpoint knows of the cells."""
        self.reset()
        self.next_cell = next_cell
        saved: dict[str, dict[str, np.ndarray]] = {}
        for key, array in (checkpoint or {}).items():
            name, _, part = key.rpartition("/")
            saved.setdefault(name, {})[part] = array
        for positions in last:
            stream = self._streams[positions.stream] = self._new_stream(
                positions.stream, self._new_id
            )
            stream.resume(positions, saved.get(positions.stream, {}))
            self._measured = positions.diameter or self._measured

    def _new_id(self) -> int:
        self.next_cell += 1
        return self.next_cell - 1

    def _new_stream(self, name: str, new_id: Callable[[], int]) -> Stream:
        return Stream(name, self._method, self._run, new_id)

    def _stream(self, name: str) -> Stream:
        if name not in self._streams:
            raise ValueError(f"no frame has come on stream {name!r}")
        return self._streams[name]

    def _check(self, marks: Sequence[Mark], image: np.ndarray, stream: Stream | None) -> None:
        check_marks(marks, image.shape)
        cells = stream.cells if stream else []
        if len(cells) + len(marks) > self.settings.max_cells:
            labels = {cell.label for cell in cells if cell.label}
            new = sum(mark.label not in labels and not cell_under(mark, cells) for mark in marks)
            if new and len(cells) + new > self.settings.max_cells:
                raise ValueError(f"a stream holds at most {self.settings.max_cells} cells")

    def _diameter_for(self, image: np.ndarray) -> float | None:
        if self.diameter == "auto" and self._measured is None:
            self._measured = sizing.typical_diameter(self._run, image)
            if self._measured:
                logger.info("cells measure %g px across", self._measured)
        return self._measured if self.diameter == "auto" else self.diameter


def _checked(base: Any, changes: Mapping[str, Any]) -> Any:
    """A copy of a struct with some fields changed, all converted to their stated types."""
    if unknown := changes.keys() - set(base.__struct_fields__):
        raise ValueError(f"unknown {type(base).__name__} field: {', '.join(sorted(unknown))}")
    values = msgspec.to_builtins(msgspec.structs.asdict(base) | dict(changes), enc_hook=_plain)
    return msgspec.convert(values, type(base))


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)
