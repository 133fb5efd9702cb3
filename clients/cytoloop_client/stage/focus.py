"""Keep a cell in the middle of its stack of slices."""

import math
from collections.abc import Callable, Sequence

from cytoloop_client.messages import Cell
from cytoloop_client.stage.limits import Limits
from cytoloop_client.stage.validity import FOCUS_LOCKED

DEAD_BAND = 0.1  # of the spacing of the slices
MOST_EDGE_MOVES = 5  # in a row: by then, whatever is sharpest at the edge is not the cell


def middle(slices: Sequence[float]) -> float:
    return (min(slices) + max(slices)) / 2


class FocusKeeper:
    """Proposes the middle of the next stack. `note` says what is in the way, if anything."""

    def __init__(self, limits: Limits) -> None:
        self.note = ""
        self._limits = limits
        self._start: float | None = None
        self._target: float | None = None
        self._at_edge = False
        self._edge_moves = 0

    def forget(self) -> None:
        """A newer frame has come, so the last one is not to be acted on."""
        self._target = None

    def observe(self, cell: Cell, slices: Sequence[float]) -> None:
        """Take a cell that is `tracking` on a frame without a flaw."""
        if len(slices) < 3 or cell.stage_z is None or not math.isfinite(cell.stage_z + sum(slices)):
            self.note = "the focus is not known: take stacks of three or more slices"
            return
        here, longest = middle(slices), self._limits.focus_step
        self._start = here if self._start is None else self._start
        self._at_edge = bool(cell.stack_edge)
        self._edge_moves *= self._at_edge
        self.note = "the cell is at the edge of the stack" if self._at_edge else ""
        step = min(max(cell.stage_z - here, -longest), longest)
        spacing = (max(slices) - min(slices)) / (len(slices) - 1)
        if self._edge_moves >= MOST_EDGE_MOVES:
            self.note = f"the cell is still at the edge of the stack after {MOST_EDGE_MOVES} moves"
        elif abs(here + step - self._start) > self._limits.focus_travel:
            self.note = f"the cell is beyond the focus range of {self._limits.focus_travel:g} um"
        elif abs(cell.stage_z - here) >= DEAD_BAND * spacing:
            self._target = float(here + step)

    def propose(self, is_locked: Callable[[], bool]) -> float | None:
        target, self._target = self._target, None
        if target is None:
            return None
        if is_locked():
            self.note = FOCUS_LOCKED
            return None
        self._edge_moves += self._at_edge
        return target
