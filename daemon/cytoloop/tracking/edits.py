"""A stream's labels, and the edits that a user makes between its frames."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from cytoloop.tracking.changes import Change
from cytoloop.tracking.method import Box
from cytoloop.tracking.stream import Stream
from cytoloop_client.messages import Cell, Edit, EditKind, Event, Positions

_FATES = {"died": "died", "left": "left the field", "ended": "ended", "divided": "divided"}
_REMEMBERED_FATES = 256  # to tell a user who acts on a cell why it is gone


class Editor:
    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self._labels: dict[int, str] = {}
        self._first_edits: dict[int, Edit] = {}  # of each cell, since the newest frame
        self._news: list[Event] = []  # what those edits came to, for the next frame to announce
        self._fates: dict[int, Event] = {}

    def resume(self, edits: Iterable[Edit]) -> None:
        """Take the labels from the stream's positions, which these edits have amended."""
        self._read_labels()
        self.stream.tracker.pin(self._labels, True)
        self._note([edit for edit in edits if edit.frame == self.stream.positions.frame])

    def label(self, positions: Positions) -> None:
        """Give a new frame's cells and events their labels, and announce the edits before it."""
        if positions.events or self._first_edits:
            positions.events = [*self._news, *map(self._labelled, positions.events)]
            self._news, self._first_edits = [], {}
            self._remember(positions.events)
        if labels := self._labels:
            self._labels = {}
            for cell in positions.cells:
                if cell.cell in labels:
                    self._labels[cell.cell] = cell.label = labels[cell.cell]

    def find(self, name: int | str) -> Cell:
        """The cell with this id or label."""
        for cell in self.stream.positions.cells:
            if name == (cell.label if isinstance(name, str) else cell.cell):
                return cell
        for fate in [*self._news, *reversed(self._fates.values())]:
            if name in (fate.cell, fate.label) and fate.event in _FATES:
                into = " into cells {} and {}".format(*fate.daughters) if fate.daughters else ""
                raise ValueError(f"cell {fate.label or fate.cell!r} has {_FATES[fate.event]}{into}")
        raise ValueError(f"stream {self.stream.name!r} has no cell {name!r}")

    def apply(
        self, changes: Sequence[Change], image: np.ndarray | None, number: int, undoes: int = 0
    ) -> None:
        """Tell the tracker, and amend the newest positions. `image` is their frame, if it is kept.

        The positions that were given out before stay as they were.
        """
        now = self.stream.positions
        before = {cell.cell: cell for cell in now.cells}
        outlined = self._retrack(changes, image)
        rows = {cell.cell: replace(cell) for cell in now.cells}
        dropped = {cell.cell: cell for cell in now.dropped}
        edits = []
        for change in changes:
            cell, was = replace(change.cell), before.get(change.cell.cell)
            if cell.outline is None and _is_elsewhere(outlined.get(cell.cell), was):
                cell = replace(outlined[cell.cell], label=cell.label, corrected=cell.corrected)
            if change.ended:
                del rows[cell.cell]
                first = self._first_edits.get(cell.cell)
                if not (undoes and first and first.before is None):  # else it was never there
                    dropped[cell.cell] = cell
            else:
                rows[cell.cell] = cell
                dropped.pop(cell.cell, None)
            edit = Edit(
                number=number,
                edit=_kind(change, was, undoes),
                stream=now.stream,
                frame=now.frame,
                cell=cell.cell,
                label=cell.label,
                before=was,
                swapped=change.swapped,
                undoes=undoes,
            )
            edits.append(edit)
        cells = list(rows.values())
        self.stream.amend(replace(now, cells=cells, edits=(*edits,), dropped=(*dropped.values(),)))
        self._read_labels()
        self._note(edits)

    def absorb(self) -> None:
        """Make the edits part of the newest frame itself, which has not been given out yet."""
        now = self.stream.positions
        found = {event.cell for event in self._news if event.event == "found"}
        fleeting = found & {event.cell for event in now.events if event.event == "lost"}
        now.events = [
            event
            for event in now.events + self._news
            if not (event.cell in fleeting and event.event in ("lost", "found"))
        ]
        self._remember(self._news)
        now.edits, now.dropped, self._news, self._first_edits = (), (), [], {}

    def _retrack(self, changes: Sequence[Change], image: np.ndarray | None) -> dict[int, Cell]:
        """Bring the tracker into line, and give the cells that it has just fitted."""
        tracker = self.stream.tracker
        tracker.drop([change.cell.cell for change in changes if change.ended])
        kept = [change for change in changes if not change.ended]
        moved = [change.cell for change in kept if change.moved]
        sure = [cell for cell in moved if cell.state == "tracking" and image is not None]
        boxes = {cell.cell: Box(cell.x, cell.y, cell.width, cell.height) for cell in sure}
        if unfitted := [cell for cell in moved if cell.cell not in boxes or cell.parent]:
            tracker.put(unfitted)
        if boxes and image is not None:
            tracker.start(self.stream.scene(image), boxes)
        for pinned in (True, False):
            tracker.pin([change.cell.cell for change in kept if change.pinned == pinned], pinned)
        return {cell.cell: cell for cell in tracker.cells() if cell.cell in boxes} if boxes else {}

    def _note(self, edits: Iterable[Edit]) -> None:
        for edit in edits:
            self._first_edits.setdefault(edit.cell, edit)
        now = self.stream.positions
        self._news = [Event("ended", cell.cell, cell.label) for cell in now.dropped]
        for cell in now.cells:
            if (first := self._first_edits.get(cell.cell)) is None:
                continue
            was_lost = first.before is None or first.before.state == "lost"
            if first.before is None and first.edit == "marked":
                self._news.append(Event("appeared", cell.cell, cell.label))
            elif was_lost != (cell.state == "lost"):
                self._news.append(Event("found" if was_lost else "lost", cell.cell, cell.label))

    def _read_labels(self) -> None:
        cells = self.stream.positions.cells
        self._labels = {cell.cell: cell.label for cell in cells if cell.label is not None}

    def _labelled(self, event: Event) -> Event:
        if (label := self._labels.get(event.cell)) is None:
            return event
        if event.daughters:
            self._labels[event.daughters[0]] = label
        return replace(event, label=label)

    def _remember(self, events: Iterable[Event]) -> None:
        self._fates.update((event.cell, event) for event in events if event.event in _FATES)
        if len(self._fates) > 2 * _REMEMBERED_FATES:
            self._fates = dict(list(self._fates.items())[-_REMEMBERED_FATES:])


def _is_elsewhere(fitted: Cell | None, before: Cell | None) -> bool:
    """A correction that only finds the same outline again stands as the user made it."""
    if fitted is None or before is None or before.state == "lost":
        return fitted is not None
    return math.dist((fitted.x, fitted.y), (before.x, before.y)) > 0.1 * before.width


def _kind(change: Change, before: Cell | None, undoes: int) -> EditKind:
    if change.ended:
        return "forgotten"
    if before is None:
        return "restored" if undoes else "marked"
    if change.moved:
        return "corrected"
    return "marked" if before.label == change.cell.label else "renamed"
