"""Saving what the engine has learnt, so that a restart need not learn it afresh.

The cells' models are saved now and then, by a thread that takes one stream at a time. What
registration needs is small and soon stale, so the frame loop keeps that up to date itself.
"""

import hashlib
import io
import shutil
import threading
import time
import zipfile
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np

from cytoloop.formats.atomic import replacing
from cytoloop.service.storage import Storage
from cytoloop.tracking import Engine

FILE = "checkpoint.npz"  # a zip file's checksums reveal damage, and writing it frees the GIL
REGISTRATION = "registration"  # a folder, with such a file for each stream
FORMAT_VERSION = 1
BYTES_PER_SECOND = 500_000  # large checkpoints are saved less often, to spare the disk
SLOW_FRAME = 0.005  # seconds of tracking, beside which saving the registration costs little
REGISTRATION_SECONDS = 0.5  # the longest that quicker frames go without
PAUSE_SECONDS = 0.03  # without a frame, after which it is saved too


class Checkpoints:
    """Those of one run."""

    def __init__(self, folder: Path, engine: Engine, storage: Storage, seconds: float) -> None:
        self._folder = folder
        self._engine = engine
        self._storage = storage
        self._seconds = seconds
        self._maker = np.array(f"{FORMAT_VERSION} {engine.model_id}")
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="checkpoint")
        self._saving: Future[None] | None = None
        self._due = time.monotonic() + seconds
        self._changed = self._discarded = False
        self._locks: dict[str, threading.Lock] = {}
        self._registered: dict[str, float] = {}  # when each stream's registration was saved
        self._unregistered: dict[str, float] = {}  # when it had a frame since

    def changing(self, stream: str) -> AbstractContextManager[object]:
        """Hold this while a stream is tracked or edited."""
        self._changed = True
        return self._locks.get(stream) or nullcontext()

    def note_frame(self, stream: str, seconds: float) -> None:
        """A stream's frame, which took so long to track, has been recorded."""
        self._changed = True
        now = self._unregistered[stream] = time.monotonic()
        if seconds > SLOW_FRAME or now - self._registered.get(stream, 0) > REGISTRATION_SECONDS:
            self._save_registration(stream)

    def tidy(self) -> None:
        now = time.monotonic()
        for stream, tracked in list(self._unregistered.items()):
            if now - tracked > PAUSE_SECONDS:
                self._save_registration(stream)
        if self._changed and now >= self._due and (not self._saving or self._saving.done()):
            self._save()

    def load(self) -> dict[str, np.ndarray]:
        """Whatever is there, whole and of this model."""
        for draft in self._folder.glob(".cytoloop-*"):  # left by a kill in the middle of a save
            shutil.rmtree(draft, ignore_errors=True)
        arrays: dict[str, np.ndarray] = {}
        for path in [*self._folder.glob(FILE), *(self._folder / REGISTRATION).glob("*.npz")]:
            try:
                with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                    if stored["maker"] == self._maker:
                        arrays |= {key: stored[key] for key in stored if key != "maker"}
            except Exception as error:  # damage takes many forms, and none may cost the run
                self._storage.note_damage(f"the checkpoint is unusable in {path.name}: {error!r}")
        return arrays

    def close(self) -> None:
        """Save everything, for the next start."""
        for stream in list(self._unregistered):
            self._save_registration(stream)
        if self._changed:
            self._save()
        self._worker.shutdown()

    def discard(self) -> None:
        """The run has ended, and with it the use of its models."""
        self._discarded = True
        self._worker.shutdown()
        shutil.rmtree(self._folder / REGISTRATION, ignore_errors=True)
        with suppress(OSError):
            (self._folder / FILE).unlink()
        self._storage.recovered("checkpoint")
        self._storage.recovered("registration")

    def _save(self) -> None:
        self._changed, self._due = False, time.monotonic() + self._seconds
        streams = self._engine.streams
        self._locks = {stream: self._locks.get(stream) or threading.Lock() for stream in streams}
        self._saving = self._worker.submit(self._write, streams)

    def _write(self, streams: list[str]) -> None:
        with self._storage.writing("checkpoint"), replacing(self._folder / FILE) as draft:
            with zipfile.ZipFile(draft, "w") as archive:
                _add(archive, {"maker": self._maker})
                for stream in streams:
                    with self._locks[stream]:
                        arrays = {} if self._discarded else self._engine.checkpoint(stream)
                    _add(archive, arrays)
            self._due = max(self._due, time.monotonic() + draft.stat().st_size / BYTES_PER_SECOND)

    def _save_registration(self, stream: str) -> None:
        """In place, and without waiting for the disk: it is to outlast a crash, not a power cut."""
        del self._unregistered[stream]
        self._registered[stream] = time.monotonic()
        name = hashlib.sha256(stream.encode()).hexdigest()[:16]
        path, text = self._folder / REGISTRATION / f"{name}.npz", io.BytesIO()
        with self._storage.writing("registration"):
            with zipfile.ZipFile(text, "w") as archive, self._locks.get(stream) or nullcontext():
                _add(archive, {"maker": self._maker} | self._engine.checkpoint(stream, False))
            path.parent.mkdir(exist_ok=True)
            with path.open("r+b" if path.exists() else "wb") as file:
                file.write(text.getbuffer())
                file.truncate()


def _add(archive: zipfile.ZipFile, arrays: dict[str, Any]) -> None:
    for key, array in arrays.items():
        with archive.open(f"{key}.npy", "w", force_zip64=True) as file:
            np.lib.format.write_array(file, np.asanyarray(array), allow_pickle=False)
