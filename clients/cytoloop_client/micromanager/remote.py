"""Micro-Manager's stage, reached through a child process that may hang in our place."""

import contextlib
import json
import subprocess
import sys
from typing import Any

from cytoloop_client.micromanager.bridge import DEADLINE, DEFAULT_PORT, absence
from cytoloop_client.micromanager.microscope import bridge_name
from cytoloop_client.sockets import Closing

AGENT = "cytoloop_client.micromanager.agent"


class RemoteMicroscope(Closing):
    """A `Stage`, for use by one thread. A call that fails is never repeated."""

    def __init__(self, port: int = DEFAULT_PORT, deadline: float = DEADLINE) -> None:
        if problem := absence(port):
            raise ValueError(problem)
        self.name = bridge_name(port)
        self._command = [sys.executable, "-m", AGENT, str(port), str(deadline)]
        self._agent: subprocess.Popen[str] | None = None

    def position(self) -> tuple[float, float]:
        x, y = self.ask("position")
        return x, y

    def move_to(self, x: float, y: float) -> None:
        self.ask("move_to", float(x), float(y))

    def ask(self, method: str, *arguments: Any) -> Any:
        """Call a method of `Microscope` whose arguments and result are plain data."""
        pipe = subprocess.PIPE
        agent = self._agent = self._agent or subprocess.Popen(
            self._command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True
        )
        assert agent.stdin and agent.stdout
        try:
            print(json.dumps([method, *arguments]), file=agent.stdin, flush=True)
            reply = json.loads(agent.stdout.readline() or '{"error": "the bridge has closed"}')
            if "error" in reply:
                raise ValueError(reply["error"])
        except BaseException:
            self.close()  # or the next call might get this one's answer
            raise
        return reply["result"]

    def close(self) -> None:
        if self._agent:
            with contextlib.suppress(OSError), self._agent as agent:
                agent.kill()
            self._agent = None
