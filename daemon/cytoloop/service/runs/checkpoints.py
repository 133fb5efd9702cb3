"""Saving the cells' models now and then, so that a restart need not fit them afresh."""

import shutil
import time
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import numpy as np

from cytoloop.formats.atomic import replacing
from cytoloop.service.storage import Storage
from cytoloop.tracking import Engine

FILE = "checkpoint.npz"  # a zip file's checksums reveal damage, and writing it frees the GIL
FORMAT_VERSION = 1
BYTES_PER_SECOND = 500_000  # large checkpoints are saved less often, to spare the loop and disk


class Checkpoints:
    def __init__(self, engine: Engine, storage: Storage, seconds: float) -> None:
        self._engine = engine
        self._storage = storage
        self._seconds = seconds
        self._due = time.monotonic() + seconds
        self._saving: Future[None] | None = None
        self._maker = f"{FORMAT_VERSION} {engine.model_id}"

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._due and not (self._saving and not self._saving.done())

    def save(self, folder: Path) -> None:
        """Copy the models now, and write them in the background."""
        self._due = time.monotonic() + self._seconds
        try:
            arrays = self._engine.checkpoint() | {"maker": np.array(self._maker)}
        except MemoryError:
            self._storage.failed("checkpoint", "there is no memory for a copy of the models")
            return
        size = sum(array.nbytes for array in arrays.values())
        self._due = max(self._due, time.monotonic() + size / BYTES_PER_SECOND)
        self._saving = self._storage.later("checkpoint", _write, folder / FILE, arrays)

    def load(self, folder: Path) -> dict[str, np.ndarray] | None:
        """The run's checkpoint, unless it is missing or of another model. Damage raises."""
        for draft in folder.glob(".cytoloop-*"):  # left by a kill in the middle of a save
            shutil.rmtree(draft, ignore_errors=True)
        if not (folder / FILE).exists():
            return None
        with (folder / FILE).open("rb") as file, np.load(file, allow_pickle=False) as stored:
            arrays = dict(stored)
        return arrays if arrays.pop("maker") == self._maker else None


def _write(path: Path, arrays: dict[str, Any]) -> None:
    with replacing(path) as draft:
        np.savez(draft, **arrays)
