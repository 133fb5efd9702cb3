"""A daemon as a child process on free ports, for the demo, benchmarks and tests."""

import json
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from cytoloop.tracking import compiled
from cytoloop_client import Client, Subscription
from cytoloop_client.sockets import Closing


class DaemonProcess(Closing):
    """Starts `cytoloop serve` with these further arguments, and waits until it is ready."""

    def __init__(self, data: Path, *arguments: str, log: Path | None = None) -> None:
        self.data = data
        self.log = log
        self.control = self.publish = "tcp://127.0.0.1:*"
        self.metrics = "127.0.0.1:0"
        self._arguments = arguments
        if not compiled.is_compiled():  # or it would run slowly at first
            compiled.load()
        self.start()

    @property
    def pid(self) -> int:
        return self.process.pid

    def start(self) -> None:
        """Start it, on the ports that it had before."""
        command = [sys.executable, "-m", "cytoloop", "serve", "--data", str(self.data)]
        command += ["--control", self.control, "--publish", self.publish, "--metrics", self.metrics]
        with self.log.open("ab") if self.log else nullcontext() as log:
            self.process = subprocess.Popen(
                [*command, *self._arguments, "--log-format", "json"],
                stdout=subprocess.PIPE,
                stderr=log,
            )
        assert self.process.stdout
        with self.process.stdout as output:
            ready = output.readline()
        if not ready:
            self.kill()
            reason = self.log.read_text("utf-8", "replace")[-2000:] if self.log else "see above"
            raise OSError(f"the daemon did not start: {reason}")
        places = json.loads(ready)
        self.control, self.publish = places["control"], places["publish"]
        self.metrics = places["metrics"]

    def client(self, **options: Any) -> Client:
        return Client(self.control, **options)

    def subscribe(self, **options: Any) -> Subscription:
        """A subscription that has joined already, so that it misses nothing from now on."""
        subscription = Subscription(self.publish, **options)
        subscription.wait(timeout=30)
        return subscription

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def stop(self) -> None:
        """On Windows this is a kill too, which loses nothing but the cells' newest models."""
        self.process.terminate()
        try:
            self.process.wait(timeout=20)
        except subprocess.TimeoutExpired:
            self.kill()

    close = stop
