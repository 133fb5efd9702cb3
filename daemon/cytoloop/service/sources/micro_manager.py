"""The Micro-Manager source: a child process reads the camera, so that it cannot stall the loop."""

import subprocess
import sys
import threading
from collections.abc import Iterable

from cytoloop.service.sources.feed import feed_socket, pass_on
from cytoloop.service.sources.inlet import Inlet
from cytoloop_client.messages import DEFAULT_STREAM
from cytoloop_client.sockets import bind

READER = "cytoloop_client.micromanager.reader"


def follow_micro_manager(port: int, settle: float, inlet: Inlet) -> None:
    """Keep a reader running. One that ends well has only made way for a fresh one."""
    with feed_socket() as socket:
        address = bind(socket, "tcp://127.0.0.1:*")
        while not inlet.stopping.is_set():
            last = inlet.last(DEFAULT_STREAM)
            first = last.frame + 1 if last else 0
            options = f"--to {address} --port {port} --settle {settle} --first-frame {first}"
            with subprocess.Popen(
                [sys.executable, "-m", READER, *options.split()],
                stdin=subprocess.PIPE,  # the reader ends when this closes, however the daemon dies
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                encoding="utf-8",
                errors="replace",
            ) as reader:
                listener = threading.Thread(target=_relay, args=(reader.stdout, inlet), daemon=True)
                listener.start()
                try:
                    while not inlet.stopping.is_set() and (
                        pass_on(socket, inlet) or reader.poll() is None
                    ):
                        pass
                finally:
                    reader.kill()
                    listener.join()
            inlet.await_tracked()
            if reader.returncode and not inlet.stopping.is_set():
                inlet.restarts += 1
                if inlet.state == "connected" or not inlet.detail:
                    inlet.note(False, f"the reader ended with status {reader.returncode}")
                inlet.stopping.wait(1.0)


def _relay(lines: Iterable[str], inlet: Inlet) -> None:
    for line in lines:
        state, _, detail = line.strip().partition(": ")
        if state in ("live", "idle", "away"):
            inlet.note(state == "live", detail)
