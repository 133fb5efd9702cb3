"""`cytoloop demo`."""

import math
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from cytoloop.service.launch import DaemonProcess
from cytoloop_client import FramePublisher
from cytoloop_client.stage import Reporter

HOST = "127.0.0.1"
USUAL_PORTS = {"control": 5570, "publish": 5571, "metrics": 9570, "page": 8570, "follower": 9572}


def if_free(port: int) -> int:
    """The port, or 0 for any other if it is taken."""
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return 0
    return port


def start_daemon(folder: Path, source: str, ports: dict[str, int]) -> DaemonProcess:
    options = ["--source", source, "--metrics", f"{HOST}:{ports['metrics']}"]
    for name in ("control", "publish"):
        options += [f"--{name}", f"tcp://{HOST}:{ports[name] or '*'}"]
    return DaemonProcess(folder / "data", *options, log=folder / "daemon.log")


@contextmanager
def start_dashboard(control: str, port: int, browser: bool) -> Iterator[subprocess.Popen[str]]:
    command = [sys.executable, "-m", "cytoloop", "dashboard", "--control", control]
    command += ["--listen", f"{HOST}:{port}", "--open" if browser else "--no-open"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as dashboard:
        try:
            yield dashboard
        finally:
            dashboard.terminate()


@click.command()
@click.option(
    "--seconds",
    type=click.FloatRange(0, min_open=True),
    metavar="N",
    help="Follow the cell for this long, then end.  [default: until Ctrl-C]",
)
@click.option("--browser/--no-browser", default=True, help="Open the dashboard.  [default: open]")
@click.option(
    "--any-ports", is_flag=True, help="Leave the usual ports alone even if they are free."
)
def demo(seconds: float | None, browser: bool, any_ports: bool) -> None:
    """See it all work on a virtual microscope.

    This starts a daemon, a calibration, a stage follower and the dashboard.
    """
    from cytoloop.virtual.demo import LABEL, Demo

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # tidy up as after Ctrl-C
    ports = {name: 0 if any_ports else if_free(port) for name, port in USUAL_PORTS.items()}
    with ExitStack() as stack:
        click.echo("Starting a daemon, and a virtual microscope with a turned camera...")
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="cytoloop-demo-")))
        feed = stack.enter_context(FramePublisher(f"tcp://{HOST}:*"))
        daemon = stack.enter_context(start_daemon(folder, feed.address, ports))
        dashboard = stack.enter_context(start_dashboard(daemon.control, ports["page"], browser))
        rig = Demo()
        measurement = rig.calibrate()
        with daemon.client() as client:
            client.calibrate(measurement.calibration)
        click.echo(f"Calibrated: {measurement}.\n")

        assert dashboard.stdout
        click.echo(dashboard.stdout.readline().strip())
        follower_metrics = rig.metrics.serve(f"{HOST}:{ports['follower']}")
        click.echo(f"Metrics at http://{daemon.metrics}/metrics and {follower_metrics}")
        click.echo(f"In another terminal, try: cytoloop status --control {daemon.control}\n")
        until = f"for {seconds:g} s" if seconds else "until Ctrl-C"
        click.echo(f"The stage now follows the cell labelled {LABEL}, {until}.")
        feed.wait(timeout=30)
        positions = stack.enter_context(daemon.subscribe())
        reporter = stack.enter_context(Reporter(client, virtual=True))
        rig.run(feed, positions, reporter, measurement.calibration, seconds or math.inf)
    click.echo("\nSummary")
    for name, value in rig.summary().items():
        click.echo(f"  {name:<16}{value}")
