"""The latest edits of a run, and which of them can still be taken back."""

from collections.abc import Sequence

from cytoloop_client.messages import Edit

MAX_REQUESTS = 100
MAX_EDITS = 20_000  # one request may edit thousands of cells


class EditHistory:
    def __init__(self) -> None:
        self._requests: dict[int, Sequence[Edit]] = {}  # by number, oldest first

    @property
    def next_number(self) -> int:
        return max(self._requests, default=0) + 1

    def add(self, edits: Sequence[Edit]) -> None:
        """Keep the edits of one request."""
        kept = self._requests
        while kept and (len(kept) >= MAX_REQUESTS or sum(map(len, kept.values())) > MAX_EDITS):
            del kept[next(iter(kept))]
        kept[edits[0].number] = edits

    def undoable(self, number: int | None) -> Sequence[Edit]:
        """The edits of this number, or else the latest that still stand and are no undo."""
        undone: set[int] = set()
        for each, edits in reversed(self._requests.items()):
            if each in undone:
                if each == number:
                    raise ValueError(f"edit {number} has been undone already")
            elif each == number or (number is None and not edits[0].undoes):
                return edits
            else:
                undone.add(edits[0].undoes)
        if number is None:
            raise ValueError("there is no edit to undo")
        raise ValueError(f"edit {number} is not among the latest of this run")
