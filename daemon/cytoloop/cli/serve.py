"""`cytoloop serve`: the daemon."""

from typing import Any

import click

from cytoloop.cli.options import load_settings, tracking_options
from cytoloop_client.sockets import DEFAULT_CONTROL, DEFAULT_PUBLISH


@click.command()
@click.option(
    "--source",
    metavar="SOURCE",
    help="tcp://HOST:PORT of a ZeroMQ feed, micro-manager, or a folder to watch. "
    "Frames can always be sent to --control as well.",
)
@click.option(
    "--names",
    metavar="PATTERN",
    help="How a watched folder's files are named, such as '{position}_{channel}_t{time}.tif'.",
)
@click.option("--control", metavar="ADDRESS", help=f"Requests.  [default: {DEFAULT_CONTROL}]")
@click.option("--publish", metavar="ADDRESS", help=f"Positions.  [default: {DEFAULT_PUBLISH}]")
@click.option(
    "--metrics", metavar="HOST:PORT", help="/metrics and /healthz.  [default: 127.0.0.1:9570]"
)
@click.option(
    "--data",
    metavar="FOLDER",
    help="Holds the runs' records; an unfinished run in it is carried on with.  "
    "[default: in your data directory]",
)
@click.option("--keys", metavar="FOLDER", help="Admit only these keys; see `cytoloop keys`.")
@click.option("--secure-source", flag_value=True, default=None, help="The feed uses a key too.")
@click.option("--micro-manager-port", type=int, help="Its server's port.  [default: 4827]")
@click.option("--log-format", metavar="text|json", help="One line an event.  [default: text]")
@tracking_options
def serve(**options: Any) -> None:
    """Run the daemon: frames in, positions out."""
    from cytoloop.service import daemon
    from cytoloop.service.settings import ServeSettings

    daemon.serve(load_settings(ServeSettings, **options))
