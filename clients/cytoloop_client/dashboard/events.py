"""A run's latest events and edits, as the page lists them."""

import itertools
from collections import deque

from msgspec import Struct

from cytoloop_client.messages import Edit, Event, Positions

MAX_EVENTS = 60
MAX_EDITS = 100  # as many as the daemon can undo; kept apart, so that no event pushes one out
NAMED_CELLS = 2  # of those that one request edits
ROUTINE = ("appeared", "lost", "found", "ended")  # too common to list, unless the cell has a name


class EditedCell(Struct):
    cell: int
    label: str | None
    old_label: str | None


class EditSummary(Struct):
    """One request's edits."""

    number: int
    kind: str  # of the first edit, or "swapped"
    cells: list[EditedCell]
    count: int
    undoes: int
    undone: bool = False


class Entry(Struct, omit_defaults=True):
    order: int
    stream: str
    frame: int
    event: Event | None = None
    edit: EditSummary | None = None


class EventLog:
    def __init__(self) -> None:
        self.divisions = 0
        self._events: deque[Entry] = deque(maxlen=MAX_EVENTS)
        self._edits: deque[Entry] = deque(maxlen=MAX_EDITS)
        self._order = itertools.count()

    def add(self, positions: Positions) -> None:
        place = positions.stream, positions.frame
        if positions.edits:
            self._edits.append(Entry(next(self._order), *place, edit=_summarise(positions.edits)))
            self._mark_undone()
            return
        for event in positions.events:
            self.divisions += event.event == "divided"
            if event.label or event.event not in ROUTINE:
                self._events.append(Entry(next(self._order), *place, event))

    def entries(self) -> list[Entry]:
        """Newest first."""
        return sorted([*self._events, *self._edits], key=lambda entry: -entry.order)

    def _mark_undone(self) -> None:
        """An undo that is itself undone no longer counts."""
        undone = set[int]()
        for edit in (entry.edit for entry in reversed(self._edits) if entry.edit):
            edit.undone = edit.number in undone
            if not edit.undone:
                undone.add(edit.undoes)


def _summarise(edits: tuple[Edit, ...]) -> EditSummary:
    first = edits[0]
    cells = [
        EditedCell(edit.cell, edit.label, edit.before.label if edit.before else None)
        for edit in edits[:NAMED_CELLS]
    ]
    kind = "swapped" if first.swapped else first.edit
    return EditSummary(first.number, kind, cells, len(edits), first.undoes)
