"""The bridge to Micro-Manager's Java side, which only a disposable process may hold.

A call over it never returns if Micro-Manager dies, and cannot be interrupted safely. So one
thread of a child process makes every call, and a watchdog ends the process when one is overdue.
"""

import math
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace

from cytoloop_client.micromanager.microscope import Microscope

DEFAULT_PORT = 4827
DEADLINE = 5.0  # seconds


def absence(port: int) -> str | None:
    """What to tell the user if nothing listens on the port."""
    try:
        socket.create_connection(("127.0.0.1", port), timeout=1).close()
    except OSError:
        return (
            f"Micro-Manager does not answer on port {port}. Start it on this same computer (not "
            'across WSL or a container) and tick "Run pycro-manager server" under Tools > Options'
        )
    return None


def explain(error: Exception) -> str:
    """The first line of a failure; Java's stack follows it."""
    line = str(error).partition("\n")[0]
    return line if isinstance(error, ValueError) else f"Micro-Manager failed: {line}"


class Watchdog:
    """Reports a call that outlasts the deadline, and ends the process."""

    def __init__(self, deadline: float, report: Callable[[str], None]) -> None:
        self._deadline, self._report = deadline, report
        self._due = math.inf
        threading.Thread(target=self._watch, daemon=True).start()

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._due = time.monotonic() + self._deadline
        try:
            yield
        finally:
            self._due = math.inf

    def _watch(self) -> None:
        while time.monotonic() < self._due:
            time.sleep(0.1)
        try:
            self._report(f"Micro-Manager has not answered for {self._deadline:g} s")
        finally:
            os._exit(1)


def connect(port: int, watchdog: Watchdog) -> Microscope:
    """Attach to Micro-Manager. The process must then end with `os._exit`, or it may hang."""
    if problem := absence(port):
        raise ValueError(problem)
    import pyjavaz.bridge
    from pycromanager import Core, Studio

    # It would leave an exit handler behind for every frame, a gigabyte of them in a day.
    pyjavaz.bridge.atexit = SimpleNamespace(register=lambda handler: None)
    with watchdog.watching():
        core = Core(port=port, timeout=round(1000 * DEADLINE))
        try:
            studio = Studio(port=port)
        except Exception:  # a headless Micro-Manager has no window, and so no acquisitions
            return Microscope(core)
        return Microscope(core, studio.acquisitions())
