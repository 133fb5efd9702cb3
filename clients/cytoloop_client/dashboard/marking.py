"""What clicks and typed names mean, as marks.

A mark with a label that is in use moves that label's cell. So each of these goes by the daemon's
present cells, and never by a page's, which may be out of date.
"""

from msgspec import Struct

from cytoloop_client import Cell, Client, Mark
from cytoloop_client.requests import Name, Whole


class Click(Struct):
    """A point on the frame that the user saw. With a `cell`, it is where that cell really is."""

    stream: Name
    frame: Whole
    x: float
    y: float
    cell: Whole | None = None


class Naming(Struct):
    stream: Name
    cell: Whole
    label: Name


def follow(client: Client, click: Click) -> Cell:
    label = None
    if click.cell is not None:
        slipped = _find(client.latest(click.stream).cells, click.cell)
        label = _named(client, click.stream, slipped).label
    mark = Mark(x=click.x, y=click.y, label=label)
    (cell,) = client.mark(mark, stream=click.stream, frame=click.frame)
    return _named(client, click.stream, cell)


def rename(client: Client, naming: Naming) -> Cell:
    latest = client.latest(naming.stream)
    cell = _find(latest.cells, naming.cell)
    if any(other.label == naming.label and other is not cell for other in latest.cells):
        raise ValueError(f"another cell here is called {naming.label}")
    if cell.state == "lost":
        raise ValueError("a lost cell cannot be given a name; click it where it is now")
    height, width = latest.shape
    x, y = min(max(cell.x, 0), width - 1), min(max(cell.y, 0), height - 1)
    mark = Mark(x=x, y=y, width=cell.width, height=cell.height, label=naming.label)
    return client.mark(mark, stream=naming.stream, frame=latest.frame)[0]


def _named(client: Client, stream: str, cell: Cell) -> Cell:
    return cell if cell.label else rename(client, Naming(stream, cell.cell, f"Cell {cell.cell}"))


def _find(cells: list[Cell], number: int) -> Cell:
    for cell in cells:
        if cell.cell == number:
            return cell
    raise ValueError(f"the track of cell {number} has ended")
