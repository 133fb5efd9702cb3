"""What a user's marks must satisfy, and which tracked cells they point at."""

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Container, Sequence

import cv2
import numpy as np

from cytoloop.tracking.settings import MAX_DIAMETER
from cytoloop_client.messages import Cell, Mark

_MOST_SQUARES = 16  # along a side of the largest cell
_CENTRED = 0.4  # how far apart the centres of a box and its cell may be, over the smaller size


def check_marks(marks: Sequence[Mark], shape: tuple[int, ...]) -> None:
    height, width = shape
    labels = set()
    for mark in marks:
        name = "a mark" if mark.label is None else f"mark {mark.label!r}"
        if not (-0.5 <= mark.x <= width - 0.5 and -0.5 <= mark.y <= height - 0.5):
            raise ValueError(
                f"{name} at ({mark.x:g}, {mark.y:g}) lies outside the {width}x{height} frame"
            )
        if (mark.width is None) != (mark.height is None):
            raise ValueError(f"{name} needs both a width and a height, or neither")
        if any(
            side is not None and not 1 <= side <= MAX_DIAMETER for side in (mark.width, mark.height)
        ):
            raise ValueError(f"{name} must be from 1 to {MAX_DIAMETER:g} pixels wide and high")
        if mark.label == "":
            raise ValueError("a label cannot be empty; leave it out for a cell with no name")
        if mark.label is not None and mark.label in labels:
            raise ValueError(f"two marks have the label {mark.label!r}")
        labels.add(mark.label)


class CellGrid:
    """The visible cells, filed by the squares that their boxes touch, to find one at once."""

    def __init__(self, cells: Sequence[Cell]) -> None:
        visible = [cell for cell in cells if cell.state != "lost"]
        sizes = [max(cell.width, cell.height, 1) for cell in visible] or [1]
        self._side = max(2 * statistics.median(sizes), max(sizes) / _MOST_SQUARES)
        self._squares: defaultdict[tuple[int, int], list[Cell]] = defaultdict(list)
        for cell in visible:
            across, down = self._span(cell.x, cell.width), self._span(cell.y, cell.height)
            for square in itertools.product(across, down):
                self._squares[square].append(cell)

    def under(self, mark: Mark, taken: Container[int] = ()) -> Cell | None:
        """The cell that a click lies on, or whose centre a box shares, of those not `taken`."""
        best, found = 1.0, None
        for cell in self._squares.get((int(mark.x // self._side), int(mark.y // self._side)), ()):
            if cell.cell not in taken and (off := _offset(mark, cell)) < best:
                best, found = off, cell
        return found

    def _span(self, centre: float, size: float) -> range:
        first, last = ((centre + way * size / 2) // self._side for way in (-1, 1))
        return range(int(first), int(last) + 1)


def _offset(mark: Mark, cell: Cell) -> float:
    """How far a mark is from a cell's centre: under 1 if it points at the cell."""
    dx, dy = mark.x - cell.x, mark.y - cell.y
    if mark.width and mark.height:
        width, height = min(cell.width, mark.width), min(cell.height, mark.height)
        return math.hypot(dx / width, dy / height) / _CENTRED
    off = 2 * math.hypot(dx / cell.width, dy / cell.height)
    if cell.outline is None:
        return off
    inside = cv2.pointPolygonTest(np.array(cell.outline, np.float32), (mark.x, mark.y), False) >= 0
    return off / 2 if inside else math.inf
