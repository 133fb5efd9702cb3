"""What cytoloop needs of a stage, and the claim that keeps two programs from driving one."""

import socket
import zlib
from contextlib import ExitStack
from typing import Protocol, runtime_checkable

CLAIM_PORTS = range(20_000, 32_000)  # below those that any system hands out by itself


@runtime_checkable
class Stage(Protocol):
    """An XY stage, in micrometres. Give it a `name` to tell apart two stages of one class."""

    def position(self) -> tuple[float, float]:
        """Where it is now."""

    def move_to(self, x: float, y: float) -> None:
        """Start an absolute move. There is no need to wait for its end."""


def claim(stage: Stage) -> ExitStack:
    """Take the stage for this program, until the result is closed or the process ends.

    The claim is a bound UDP port, on which nothing is sent or read. Unlike a lock file's folder,
    it is the same for every user, service and environment on the computer.
    """
    name = str(getattr(stage, "name", type(stage).__name__))
    port = CLAIM_PORTS[zlib.crc32(name.encode()) % len(CLAIM_PORTS)]
    with ExitStack() as held:
        try:
            held.enter_context(socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", port))
        except OSError:
            raise ValueError(
                f"another follower, calibration or acquisition hook is driving the stage ({name}): "
                f"stop it first. It holds UDP port {port}"
            ) from None
        return held.pop_all()
