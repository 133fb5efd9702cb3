"""The data folder: one daemon's alone, written in the background, and allowed to fail."""

import logging
import shutil
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import filelock
import msgspec

from cytoloop.formats.atomic import replacing
from cytoloop_client.messages import Calibration
from cytoloop_client.sockets import Closing

log = logging.getLogger(__name__)


class _StoredCalibration(msgspec.Struct):
    calibration: Calibration | None
    version: int = 1


class Storage(Closing):
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.errors = 0
        self._failing: dict[str, str] = {}
        self._calibration = folder / "calibration.json"
        folder.mkdir(parents=True, exist_ok=True)
        # The system holds this lock, and lets go of it however the process ends.
        self._lock = filelock.FileLock(folder / "daemon.lock", thread_local=False)
        try:
            self._lock.acquire(timeout=0.5)
        except filelock.Timeout:
            raise ValueError(f"another daemon is using {folder}; give another --data") from None
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="storage")

    @property
    def error(self) -> str | None:
        """What is failing at present."""
        return "; ".join(list(self._failing.values())) or None

    def disk(self) -> tuple[int, int]:
        """The bytes free on the folder's disk, and its size. Both are 0 if it has gone."""
        try:
            usage = shutil.disk_usage(self.folder)
        except OSError:
            return 0, 0
        return usage.free, usage.total

    def later(self, what: str, job: Callable[..., None], *arguments: Any) -> Future[None]:
        """Do a job on the storage thread, after those given before it."""

        def attempt() -> None:
            try:
                job(*arguments)
            except Exception as error:
                self.failed(what, error)
            else:
                self.recovered(what)

        return self._worker.submit(attempt)

    def failed(self, what: str, error: object) -> None:
        self.errors += 1
        message = f"cannot write the {what}: {error}"
        if what not in self._failing:
            log.error("%s; tracking goes on", message)
        self._failing[what] = message

    def recovered(self, what: str) -> None:
        if self._failing.pop(what, None):
            log.info("the %s is being written again", what)

    def load_calibration(self) -> Calibration | None:
        try:
            with suppress(FileNotFoundError):
                text = self._calibration.read_bytes()
                return msgspec.json.decode(text, type=_StoredCalibration).calibration
        except (OSError, ValueError) as error:
            log.error("%s cannot be read, so calibrate again: %s", self._calibration, error)
        return None

    def save_calibration(self, calibration: Calibration | None) -> None:
        with replacing(self._calibration) as draft:
            draft.write_bytes(msgspec.json.encode(_StoredCalibration(calibration)))

    def close(self) -> None:
        self._worker.shutdown()
        self._lock.release()
