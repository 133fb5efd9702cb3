"""What a user's marks must satisfy, and which tracked cells they point at."""

import math
from collections.abc import Sequence

from cytoloop.tracking.settings import MAX_DIAMETER
from cytoloop_client.messages import Cell, Mark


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


def cell_under(mark: Mark, cells: Sequence[Cell]) -> Cell | None:
    """The visible cell that a click lies on, or whose centre a box shares."""
    best, found = 1.0, None
    for cell in cells:
        reach_x, reach_y = cell.width / 2, cell.height / 2
        if mark.width and mark.height:
            reach_x, reach_y = (
                0.4 * min(cell.width, mark.width),
                0.4 * min(cell.height, mark.height),
            )
        off = math.hypot((mark.x - cell.x) / reach_x, (mark.y - cell.y) / reach_y)
        if off < best and cell.state != "lost":
            best, found = off, cell
    return found
