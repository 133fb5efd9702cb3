"""The bridge to Micro-Manager's Java side, held by a disposable child process.

A call over it never returns if Micro-Manager dies, and cannot be interrupted safely. So a child
makes every call, and is killed when an answer is overdue. Each way, a message is a line of JSON:
`[method, *arguments]` in, and `{"result": ...}` or `{"error": ...}` out.
"""

import contextlib
import json
import queue
import socket
import subprocess
import sys
import threading
import time
from typing import Any

from cytoloop_client.sockets import PATIENCE, Closing

CHILD = "cytoloop_client.micromanager.child"
DEFAULT_PORT = 4827
DEADLINE = 5.0  # seconds for an answer
START_DEADLINE = 60.0  # seconds for the child's imports, which a virus scanner may slow down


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


class Bridge(Closing):
    """A child that has attached to Micro-Manager. Close it after any error."""

    def __init__(self, port: int, deadline: float = DEADLINE) -> None:
        if problem := absence(port):
            raise ValueError(problem)
        self._deadline, self._overdue = (
            START_DEADLINE,
            "the reader of Micro-Manager has not started",
        )
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._heard = time.monotonic()
        pipe, command = subprocess.PIPE, [sys.executable, "-m", CHILD, str(port)]
        self._child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        try:
            self.receive()  # it has loaded
            self._deadline, self._overdue = deadline, "Micro-Manager has not answered"
            self.receive()  # it has attached
        except BaseException:
            self.close()
            raise

    def send(self, method: str, *arguments: Any) -> None:
        assert self._child.stdin
        self._heard = time.monotonic()
        with contextlib.suppress(OSError):  # `receive` tells why the child has gone
            self._child.stdin.write(json.dumps([method, *arguments]).encode() + b"\n")
            self._child.stdin.flush()

    def has_result(self) -> bool:
        """Whether `receive` would return at once. Raises if a result is overdue."""
        is_overdue = time.monotonic() - self._heard > self._deadline
        if is_overdue and self._lines.empty():
            raise ValueError(f"{self._overdue} for {self._deadline:g} s")
        return not self._lines.empty()

    def receive(self) -> Any:
        while True:
            try:
                reply = json.loads(self._lines.get(timeout=PATIENCE))
            except queue.Empty:
                self.has_result()
                continue
            if "error" in reply:
                raise ValueError(reply["error"])
            return reply["result"]

    def close(self) -> None:
        with contextlib.suppress(OSError), self._child as child:
            child.kill()
            self._listener.join()

    def _listen(self) -> None:
        assert self._child.stdout
        for line in self._child.stdout:
            if line.strip():
                self._heard = time.monotonic()
                self._lines.put(line)
        ending = f"the reader of Micro-Manager ended with status {self._child.wait()}"
        self._lines.put(json.dumps({"error": ending}).encode())
