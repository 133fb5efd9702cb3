"""The changes that a page can ask for.

A page may be out of date. So each change names the run that the page showed, and one that is aimed
at a cell goes by the daemon's present cells.
"""

from typing import Literal

from msgspec import Struct

from cytoloop_client import Cell, Client, Mark
from cytoloop_client.requests import MAX_NAME, Name, Whole


class Change(Struct, kw_only=True):
    run: Name | None  # None if the page showed no open run

    def apply(self, client: Client) -> object:
        raise NotImplementedError


class Click(Change, kw_only=True):
    """A point on the frame that the user saw. With a `cell`, it is where that cell really is."""

    stream: Name
    frame: Whole
    x: float
    y: float
    cell: Whole | None = None
    strict: bool = True

    def apply(self, client: Client) -> Cell:
        mark, stream, frame, strict = Mark(x=self.x, y=self.y), self.stream, self.frame, self.strict
        if self.cell is None:
            return client.mark(mark, stream=stream, frame=frame, strict=strict, run=self.run)[0]
        cell = _heir(client, stream, self.cell)
        return client.correct(cell, mark, stream, frame, strict=strict, run=self.run)


class Rename(Change, kw_only=True):
    stream: Name
    cell: Whole
    label: str | None

    def apply(self, client: Client) -> Cell:
        cell = _heir(client, self.stream, self.cell)
        return client.rename(cell, _checked(self.label), self.stream, run=self.run)


class Drop(Change, kw_only=True):
    stream: Name
    cell: Whole

    def apply(self, client: Client) -> Cell:
        if daughters := _daughters(client, self.stream, self.cell):
            name = daughters[0].label or f"#{self.cell}"
            ids = " and ".join(f"#{cell.cell}" for cell in daughters)
            raise ValueError(f"nothing was dropped, as {name} has since divided into {ids}")
        return client.forget(self.cell, self.stream, run=self.run)


class Undo(Change, kw_only=True):
    edit: Whole

    def apply(self, client: Client) -> list[Cell]:
        return client.undo(self.edit, run=self.run)


class FindAll(Change, kw_only=True):
    diameter: float | Literal["auto"] | None

    def apply(self, client: Client) -> object:
        return client.find_all(self.diameter, run=self.run)


class NewRun(Change, kw_only=True):
    name: str | None = None

    def apply(self, client: Client) -> object:
        return client.new_run(_checked(self.name), run=self.run)


class EndRun(Change, kw_only=True):
    def apply(self, client: Client) -> object:
        return client.end_run(run=self.run)


CHANGES: dict[str, type[Change]] = {
    "follow": Click,
    "rename": Rename,
    "forget": Drop,
    "undo": Undo,
    "find_all": FindAll,
    "new_run": NewRun,
    "end_run": EndRun,
}


def carry_out(change: Change, client: Client) -> object:
    if (now := client.status().run) and now != change.run:
        raise ValueError(f"nothing was changed, as run {now} has begun meanwhile")
    return change.apply(client)


def _daughters(client: Client, stream: str, mother: int) -> list[Cell]:
    """Those that are tracked now, with one that has a name first."""
    cells = client.latest(stream, outlines=False).cells
    return sorted((cell for cell in cells if cell.parent == mother), key=lambda c: not c.label)


def _heir(client: Client, stream: str, cell: int) -> int:
    """The cell itself or, if it has divided, the daughter that a name passes to."""
    daughters = _daughters(client, stream, cell)
    return daughters[0].cell if daughters else cell


def _checked(name: str | None) -> str | None:
    if name and len(name) > MAX_NAME:
        raise ValueError(f"a name can have {MAX_NAME} characters, and this one has {len(name):,}")
    return name or None
