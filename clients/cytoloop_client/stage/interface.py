"""What cytoloop needs of a stage, and the claim that keeps two programs from driving one."""

import re
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Protocol, runtime_checkable

from filelock import FileLock, Timeout


@runtime_checkable
class Stage(Protocol):
    """An XY stage, in micrometres. Give it a `name` to tell apart two stages of one class."""

    def position(self) -> tuple[float, float]:
        """Where it is now."""

    def move_to(self, x: float, y: float) -> None:
        """Start an absolute move. There is no need to wait for its end."""


def claim(stage: Stage) -> ExitStack:
    """Take the stage for this program, until the result is closed or the process ends."""
    name = str(getattr(stage, "name", type(stage).__name__))
    path = Path(tempfile.gettempdir(), re.sub(r"\W", "-", f"cytoloop {name}") + ".lock")
    lock = FileLock(path, timeout=0, mode=0o666, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise ValueError(
            f"another follower, calibration or acquisition hook is driving the stage ({name}): "
            "stop it first"
        ) from None

    def release() -> None:
        with suppress(OSError):  # on Windows the lock removes its own file
            path.unlink()
        lock.release()

    held = ExitStack()
    held.callback(release)
    return held
