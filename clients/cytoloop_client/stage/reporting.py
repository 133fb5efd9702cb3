"""Tell the daemon what a follower is doing, for its status, record, alerts and dashboard."""

import logging
import threading
import time

from msgspec.structs import replace

from cytoloop_client import Client
from cytoloop_client.messages import FollowerReport
from cytoloop_client.sockets import Closing
from cytoloop_client.stage.steering import Steering

log = logging.getLogger(__name__)

# Seconds.
PERIOD = 0.25  # states that come and go within it are not reported
KEEP_ALIVE = 5.0
PATIENCE = 2.0

ENDED = "it was ended"  # the one reason for a stop that the dashboard does not flag


class Reporter(Closing):
    """Has its own thread and connection, so that a slow or absent daemon never holds up a move.

    Args:
        client: Says which daemon; it is not itself used or closed.
        virtual: Whether the microscope is simulated.
    """

    def __init__(self, client: Client, virtual: bool = False) -> None:
        self._client = Client(client.control, timeout=PATIENCE, key=client.key)
        self._virtual = virtual
        self._newest: dict[str, FollowerReport] = {}
        self._sent: dict[str, tuple[FollowerReport, float]] = {}
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="cytoloop reports", daemon=True)
        self._thread.start()

    def report(self, stream: str, steering: Steering) -> None:
        """Note the present state. It is sent shortly, and repeated for as long as it holds."""
        x, y = steering.position or (None, None)
        self._newest[stream] = FollowerReport(
            stream=stream,
            state=steering.state,
            cell=steering.cell,
            label=steering.label,
            reason=steering.reason or steering.focus_note,
            stage_x=x,
            stage_y=y,
            stage_z=steering.height,
            virtual=self._virtual,
        )

    def close(self) -> None:
        """Report every follower as stopped, and wait until that has been sent."""
        for stream, report in self._newest.items():
            if report.state != "stopped":
                self._newest[stream] = replace(report, state="stopped", reason=ENDED)
        self._closing.set()
        self._thread.join()

    def _run(self) -> None:
        with self._client:
            while not self._closing.wait(PERIOD):
                self._send_due()
            self._send_due()

    def _send_due(self) -> None:
        for stream, report in self._newest.copy().items():
            last, sent_at = self._sent.get(stream, (None, 0.0))
            is_old = report.state != "stopped" and time.monotonic() - sent_at > KEEP_ALIVE
            if report != last or is_old:
                try:
                    self._client.report(report)
                except TimeoutError:
                    return
                except ValueError as refusal:
                    log.debug("the daemon refused a follower's report: %s", refusal)
                self._sent[stream] = report, time.monotonic()
