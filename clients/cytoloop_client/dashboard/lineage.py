"""When each cell of a run lived, how it ended, and who its family is."""

from collections import deque

from msgspec import Struct

from cytoloop_client.messages import Positions
from cytoloop_client.table import FATES

MAX_ENDED = 200_000  # lives remembered after they end
ANCESTORS = 3  # generations shown above a cell
GENERATIONS = 6  # generations shown in all
EDITED_FATES = {"forgotten": "ended", "restored": None}


class Life(Struct, gc=False):
    cell: int
    parent: int
    first_frame: int
    first_time: float | None
    last_frame: int = 0
    last_time: float | None = None
    label: str | None = None
    fate: str | None = None
    daughters: tuple[int, ...] = ()


class Lineage:
    def __init__(self) -> None:
        self._lives: dict[int, Life] = {}
        self._ended: deque[int] = deque()

    def add(self, positions: Positions) -> None:
        for cell in positions.cells:
            life = self._lives.get(cell.cell)
            if life is None:
                life = Life(cell.cell, cell.parent, positions.frame, positions.time)
                self._lives[cell.cell] = life
            life.last_frame, life.last_time = positions.frame, positions.time
            life.label = cell.label
        for edit in positions.edits:
            if edit.edit in EDITED_FATES and (life := self._lives.get(edit.cell)):
                life.fate = EDITED_FATES[edit.edit]
        for event in () if positions.edits else positions.events:
            life = self._lives.get(event.cell)
            if life and event.event in FATES:
                life.fate, life.daughters = event.event, event.daughters
                self._ended.append(event.cell)
        while len(self._ended) > MAX_ENDED:
            self._lives.pop(self._ended.popleft(), None)

    def ancestry(self, cell: int) -> list[Life]:
        """A cell's near ancestors, eldest first, and then the cell itself."""
        line: list[Life] = []
        while len(line) <= ANCESTORS and (life := self._lives.get(cell)):
            line.insert(0, life)
            cell = life.parent
        return line

    def family(self, cell: int) -> list[Life]:
        """The eldest of those ancestors, and then her descendants."""
        family: list[Life] = []
        generation = self.ancestry(cell)[:1]
        for _ in range(GENERATIONS):
            family += generation
            daughters = (cell for life in generation for cell in life.daughters)
            generation = [self._lives[cell] for cell in daughters if cell in self._lives]
        return family
