"""Keeping cells' ids unique over a power cut, which may cost the record its last frames."""

import os
from pathlib import Path

from cytoloop.service.record import seals
from cytoloop.service.storage import Storage

FILE = "next-id"
BLOCK = 1000  # ids, for each wait for the disk


class IdLimit:
    """A number on the disk that is above every id given. Rewriting it needs no free room."""

    def __init__(self, folder: Path, storage: Storage) -> None:
        self._path = folder / FILE
        self._storage = storage
        self._limit = 0

    def first_unused(self, recorded: int) -> int:
        """Where ids carry on after a restart, given the next one that the record knows of."""
        try:
            body = seals.unseal(self._path.read_bytes(), self._storage.note_damage)
        except FileNotFoundError:
            return recorded
        except OSError:
            body = None
        return max(recorded, int(body)) if body else recorded + BLOCK

    def cover(self, next_cell: int) -> None:
        """Call before anyone hears of the ids below this one."""
        if next_cell > self._limit:
            self.settle(next_cell + BLOCK)

    def settle(self, limit: int) -> None:
        try:
            with self._path.open("r+b" if self._path.exists() else "wb", buffering=0) as file:
                file.write(seals.seal(b"%016d" % limit))
                os.fsync(file.fileno())
        except OSError as error:
            self._storage.failed("ids", error)
        else:
            self._limit = limit
            self._storage.recovered("ids")

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)
        self._storage.recovered("ids")
