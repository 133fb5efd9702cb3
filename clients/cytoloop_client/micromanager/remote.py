"""Micro-Manager's stage, reached through a child process that may hang in our place."""

from typing import Any

from cytoloop_client.micromanager.bridge import DEADLINE, DEFAULT_PORT, Bridge
from cytoloop_client.micromanager.microscope import bridge_name
from cytoloop_client.sockets import Closing


class RemoteMicroscope(Closing):
    """A `Stage`, for use by one thread. A call that fails is never repeated."""

    def __init__(self, port: int = DEFAULT_PORT, deadline: float = DEADLINE) -> None:
        self.name = bridge_name(port)
        self._port, self._deadline = port, deadline
        self._bridge: Bridge | None = Bridge(port, deadline)

    def position(self) -> tuple[float, float]:
        x, y = self.ask("position")
        return x, y

    def move_to(self, x: float, y: float) -> None:
        self.ask("move_to", float(x), float(y))

    def ask(self, method: str, *arguments: Any) -> Any:
        """Call a method of `Microscope` whose arguments and result are plain data."""
        self._bridge = self._bridge or Bridge(self._port, self._deadline)
        try:
            self._bridge.send(method, *arguments)
            return self._bridge.receive()
        except BaseException:
            self.close()  # or the next call might get this one's answer
            raise

    def close(self) -> None:
        if self._bridge:
            self._bridge.close()
            self._bridge = None
