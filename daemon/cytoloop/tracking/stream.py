"""One field of view: its frames, its cells and their labels, whatever the method."""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from cytoloop.tracking import measures
from cytoloop.tracking.default import sizing
from cytoloop.tracking.field import Field
from cytoloop.tracking.marks import cell_under
from cytoloop.tracking.method import Box, Method
from cytoloop.tracking.pace import Pace
from cytoloop_client.messages import Calibration, Cell, Event, FrameHeader, Mark, Positions
from cytoloop_models.runtime import Runner

_METHOD = "method."  # before the names of the tracker's arrays in a checkpoint
_FEW_CELLS = 2  # with no more than these, at video rate, a frame is inspected only on suspicion
_VIDEO_INTERVAL = 2.0  # seconds
_USUAL_CELL = 24.0  # pixels; stands in until a stream has cells


class Stream:
    def __init__(self, name: str, method: Method, run: Runner, new_id: Callable[[], int]) -> None:
        self.name = name
        self.tracker = method(new_id)
        self.field = Field()
        self.pace = Pace()
        self.cells: list[Cell] = []
        self._run = run
        self._new_id = new_id
        self._labels: dict[int, str] = {}
        self._events: list[Event] = []  # to go out with the next frame
        self._header = FrameHeader()
        self._cell_size = _USUAL_CELL

    def track(
        self,
        image: np.ndarray,
        header: FrameHeader,
        diameter: float | None,
        calibration: Calibration | None,
    ) -> Positions:
        field = self.field
        field.elapsed, field.diameter = self.pace.advance(header.frame, header.time), diameter
        reported = self._reported_shift(header, calibration)
        self._header = header
        suspect = field.enter(image, diameter or self._cell_size, reported, header.moving)
        unhurried = (self.pace.interval or 0) > _VIDEO_INTERVAL
        if suspect or unhurried or diameter or len(self.cells) > _FEW_CELLS:
            field.inspect()
        outcome = self.tracker.step(field)
        field.cells_show = outcome.cells_show
        self._events += map(self._labelled, outcome.events)
        self._refresh()
        if header.marks:
            self.mark(header.marks, image)
        events, self._events = self._events, []
        if calibration:
            measures.add_stage_positions(self.cells, header, image.shape, calibration)
        return Positions(
            stream=self.name,
            frame=self.pace.frame,
            time=header.time,
            cells=self.cells,
            events=events,
            shape=(image.shape[0], image.shape[1]),
            shift=(round(field.shift.real, 2), round(field.shift.imag, 2)),
            flaw=field.flaw,
            diameter=diameter,
            untracked=outcome.untracked,
            stage_x=header.stage_x,
            stage_y=header.stage_y,
            pixel_size=header.pixel_size,
            optics=header.optics,
        )

    def mark(self, marks: Sequence[Mark], image: np.ndarray) -> list[Cell]:
        """Apply checked marks to the newest frame, and return their cells."""
        free = list(self.cells)
        holders = {label: cell for cell, label in self._labels.items()}
        targets = []
        for mark in marks:
            target = cell_under(mark, free)
            if target is None and mark.width is None:
                mark = self.sized(mark, image)
                target = cell_under(mark, free)
            if target:
                free.remove(target)
            targets.append((mark, target))
        claimed = {target.cell for _, target in targets if target}
        boxes, marked = {}, []
        for mark, target in targets:
            holder = holders.get(mark.label or "")
            holder = None if holder in claimed else holder
            if target:
                cell = target.cell
                self.tracker.pin(cell, True)
                if holder:
                    self._release(holder)
            else:
                cell = holder or self._new_id()
                boxes[cell] = Box(mark.x, mark.y, mark.width or 0, mark.height or 0)
                if not holder:
                    self._events.append(Event("appeared", cell, mark.label))
            if mark.label is not None:
                self._labels = {c: name for c, name in self._labels.items() if name != mark.label}
                self._labels[cell] = mark.label
            marked.append(cell)
        if boxes:
            self.tracker.start(image, boxes)
            self._events = [e for e in self._events if e.event != "lost" or e.cell not in boxes]
        self._refresh()
        self._measure_cells()
        return [self.find(cell) for cell in marked]

    def sized(self, mark: Mark, image: np.ndarray) -> Mark:
        """The mark with a box: a click takes that of the cell under it."""
        if mark.width is not None:
            return mark
        hint = self.field.diameter or (self._cell_size if self.cells else None)
        box = sizing.box_at(self._run, image, mark.x, mark.y, hint)
        return Mark(**box._asdict(), label=mark.label)

    def find(self, name: int | str) -> Cell:
        for cell in self.cells:
            if name == (cell.label if isinstance(name, str) else cell.cell):
                return cell
        raise ValueError(f"stream {self.name!r} has no cell {name!r}")

    def forget(self, name: int | str) -> Cell:
        cell = self.find(name)
        self._end(cell.cell)
        self._refresh()
        return cell

    def checkpoint(self) -> dict[str, np.ndarray]:
        own = {"moment": np.array([self.pace.frame, self._cell_size]), **self.field.checkpoint()}
        return own | {_METHOD + name: array for name, array in self.tracker.checkpoint().items()}

    def resume(self, last: Positions, checkpoint: Mapping[str, np.ndarray]) -> None:
        self.pace = Pace(last.frame, last.time)
        self._header = FrameHeader(stage_x=last.stage_x, stage_y=last.stage_y)
        self._labels = {cell.cell: cell.label for cell in last.cells if cell.label is not None}
        self.field.diameter = last.diameter
        learnt = {
            k.removeprefix(_METHOD): v for k, v in checkpoint.items() if k.startswith(_METHOD)
        }
        self.tracker.restore(last.cells, learnt)
        for cell in self._labels:
            self.tracker.pin(cell, True)
        self.cells = list(last.cells)
        self._measure_cells()
        if "sketch" in checkpoint and checkpoint["moment"][0] == last.frame:
            self._cell_size = float(checkpoint["moment"][1])
            self.field.restore(checkpoint["sketch"], checkpoint["facts"])

    def _release(self, cell: int) -> None:
        """Take the label from a track that had slipped; it goes on only as one of all cells."""
        self._labels.pop(cell, None)
        if self.field.diameter:
            self.tracker.pin(cell, False)
        else:
            self._end(cell)

    def _end(self, cell: int) -> None:
        self.tracker.drop(cell)
        self._events.append(self._labelled(Event("ended", cell)))

    def _labelled(self, event: Event) -> Event:
        if (label := self._labels.get(event.cell)) is None:
            return event
        if event.daughters:
            self._labels[event.daughters[0]] = label
        return replace(event, label=label)

    def _refresh(self) -> None:
        self.cells = self.tracker.cells()
        if labels := self._labels:
            self._labels = {}
            for cell in self.cells:
                if cell.cell in labels:
                    self._labels[cell.cell] = cell.label = labels[cell.cell]

    def _measure_cells(self) -> None:
        if self.cells:
            self._cell_size = statistics.median(math.sqrt(c.width * c.height) for c in self.cells)

    def _reported_shift(
        self, header: FrameHeader, calibration: Calibration | None
    ) -> complex | None:
        last = self._header
        if header.stage_x is None or header.stage_y is None:
            return 0j
        if last.stage_x is None or last.stage_y is None:
            return 0j
        move = complex(header.stage_x - last.stage_x, header.stage_y - last.stage_y)
        if not move:
            return 0j
        return measures.image_shift(move, calibration) if calibration else None
