"""What each of a user's requests changes among a stream's cells. Nothing is changed here."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from cytoloop.tracking.marks import CellGrid
from cytoloop_client.messages import Cell, Edit, Mark, Positions

_MIDDLE = 0.25  # of a cell's box, from its centre

Sizer = Callable[[Sequence[Mark]], list[Mark]]  # gives each click the box of the cell under it


class Change(NamedTuple):
    cell: Cell  # as it is to be
    moved: bool = False  # its track starts over at this box
    ended: bool = False
    pinned: bool = True
    swapped: int = 0


def for_marks(
    marks: Sequence[Mark], now: Positions, size: Sizer, new_id: Callable[[], int]
) -> list[Change]:
    """A change for each mark, in order, and then those of the cells that lose their labels."""
    marks, targets = _aim(marks, CellGrid(now.cells), size)
    claimed = {target.cell for target in targets if target}
    holders = {cell.label: cell for cell in now.cells if cell.label is not None}
    labels = {mark.label for mark in marks}
    changes, released = [], []
    for mark, target in zip(marks, targets, strict=True):
        holder = holders.get(mark.label or "")
        holder = None if holder and holder.cell in claimed else holder
        if target:
            kept = None if target.label in labels else target.label
            cell = replace(target, label=mark.label or kept)
            vouched = cell.state == "uncertain" and not now.flaw  # the user ends the doubt
            changes.append(
                Change(
                    replace(cell, confidence=1.0, state="tracking") if vouched else cell, vouched
                )
            )
            if holder and now.diameter:  # it goes on as one of all cells
                released.append(Change(replace(holder, label=None), pinned=False))
            elif holder:
                released.append(Change(replace(holder, label=None), ended=True))
        elif holder:
            changes.append(Change(_at(holder, mark), moved=True))
        else:
            box = mark.x, mark.y, mark.width or 0, mark.height or 0
            changes.append(Change(Cell(new_id(), 0, mark.label, *box, 1.0, "tracking"), moved=True))
    return changes + released


def for_renaming(cell: Cell, label: str | None, now: Positions) -> list[Change]:
    if label == "":
        raise ValueError("a label cannot be empty; leave it out to remove the name")
    if label and any(other.label == label and other is not cell for other in now.cells):
        raise ValueError(f"another cell of stream {now.stream!r} is called {label!r}")
    return [Change(replace(cell, label=label))]


def for_correction(cell: Cell, mark: Mark, now: Positions, size: Sizer) -> list[Change]:
    """Move a track to a mark. If another is there, the two change places."""
    grid = CellGrid(now.cells)
    in_own_box = abs(mark.x - cell.x) <= cell.width / 2 and abs(mark.y - cell.y) <= cell.height / 2
    if in_own_box and cell.state != "lost" and grid.under(mark) in (None, cell):
        box = replace(mark, width=mark.width or cell.width, height=mark.height or cell.height)
        return [Change(_at(cell, box), moved=True)]
    [mark], [other] = _aim([mark], grid, size)
    if other is None or other is cell:
        return [Change(_at(cell, mark), moved=True)]
    confirmed = replace(_in_place_of(cell, other), confidence=1.0, state="tracking")
    return [
        Change(confirmed, moved=True, swapped=other.cell),
        Change(
            _in_place_of(other, cell),
            moved=True,
            ended=cell.state == "lost" and not other.label,  # it was this cell under another id
            pinned=_is_wanted(other, now),
            swapped=cell.cell,
        ),
    ]


def for_undoing(
    edits: Sequence[Edit], now: Positions, follow: Callable[[Sequence[Mark]], list[Mark | None]]
) -> list[Change]:
    """Take back one request's edits, whose cells are all still tracked unless it ended them.

    `follow` finds boxes of the edits' frame on the newest one, or gives None for them.
    """
    rows = {cell.cell: cell for cell in now.cells}
    _check_undoable(edits, rows)
    changes, displaced = [], []
    for edit in edits:
        before = edit.before
        if before is None:
            changes.append(Change(rows[edit.cell], ended=True))
            continue
        change = Change(before, moved=True, pinned=_is_wanted(before, now), swapped=edit.swapped)
        if edit.edit in ("marked", "renamed"):
            changes.append(
                change._replace(cell=replace(rows[edit.cell], label=before.label), moved=False)
            )
        elif edit.frame == now.frame:
            changes.append(change)
        elif edit.cell in rows and edit.swapped in rows:
            changes.append(change._replace(cell=_in_place_of(before, rows[edit.swapped])))
        else:
            displaced.append(change)
    seen = [change.cell for change in displaced if change.cell.state != "lost"]
    places = dict(zip([c.cell for c in seen], follow([box_of(c) for c in seen]), strict=True))
    for change in displaced:
        place = places.get(change.cell.cell)
        cell = _at(change.cell, place or box_of(change.cell))
        cell = cell if place else replace(cell, confidence=0.0, state="lost")
        changes.append(change._replace(cell=cell))
    return changes


def box_of(cell: Cell) -> Mark:
    return Mark(x=cell.x, y=cell.y, width=cell.width, height=cell.height)


def _check_undoable(edits: Sequence[Edit], rows: Mapping[int, Cell]) -> None:
    touched = {edit.cell for edit in edits}
    holders = {c.label: c.cell for c in rows.values() if c.label and c.cell not in touched}
    for edit in edits:
        if edit.edit == "forgotten" and edit.cell in rows:
            raise ValueError(f"cell {edit.cell} is being tracked again already")
        if edit.before and (label := edit.before.label) and label in holders:
            raise ValueError(f"the label {label!r} has since gone to cell {holders[label]}")


def _aim(
    marks: Sequence[Mark], grid: CellGrid, size: Sizer
) -> tuple[list[Mark], list[Cell | None]]:
    """The cell that each mark points at, if any, and the marks with boxes for the others."""
    marks, taken = list(marks), set[int]()

    def claim(box: Mark, click: Mark) -> Cell | None:
        cell = grid.under(box, taken)
        if cell is None or _is_beside(click, cell):
            return None
        taken.add(cell.cell)
        return cell

    targets = [claim(mark, mark) for mark in marks]
    clicks = [i for i, mark in enumerate(marks) if mark.width is None and not targets[i]]
    for index, box in zip(clicks, size([marks[index] for index in clicks]), strict=True):
        click, targets[index] = marks[index], claim(box, marks[index])
        beside = not targets[index] and grid.under(box)
        marks[index] = replace(box, x=click.x, y=click.y) if beside else box
    return marks, targets


def _is_beside(click: Mark, cell: Cell) -> bool:
    """A new name at the rim of a named cell is for another one, which shows as a part of it."""
    off = math.hypot((click.x - cell.x) / cell.width, (click.y - cell.y) / cell.height)
    return (
        click.width is None
        and None not in (click.label, cell.label)
        and click.label != cell.label
        and off > _MIDDLE
    )


def _at(cell: Cell, box: Mark) -> Cell:
    place = box.x, box.y, box.width or 0, box.height or 0
    return Cell(cell.cell, cell.parent, cell.label, *place, 1.0, "tracking", corrected=True)


def _in_place_of(cell: Cell, other: Cell) -> Cell:
    return replace(other, cell=cell.cell, parent=cell.parent, label=cell.label, corrected=True)


def _is_wanted(cell: Cell, now: Positions) -> bool:
    return cell.label is not None or not now.diameter
