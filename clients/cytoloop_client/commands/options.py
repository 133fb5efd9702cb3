"""The options by which a command finds the daemon."""

from pathlib import Path

import click

from cytoloop_client.messages import DEFAULT_STREAM
from cytoloop_client.sockets import DEFAULT_CONTROL, DEFAULT_PUBLISH

control_option = click.option(
    "--control",
    metavar="ADDRESS",
    default=DEFAULT_CONTROL,
    envvar="CYTOLOOP_CONTROL",
    show_default=True,
    help="The daemon's control socket.",
)
publish_option = click.option(
    "--publish",
    metavar="ADDRESS",
    default=DEFAULT_PUBLISH,
    envvar="CYTOLOOP_PUBLISH",
    show_default=True,
    help="Where the daemon publishes positions.",
)
key_option = click.option(
    "--key",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    envvar="CYTOLOOP_KEY",
    help="This client's .key_secret file, for a daemon that uses keys.",
)
stream_option = click.option(
    "--stream",
    default=DEFAULT_STREAM,
    show_default=True,
    help="The field of view, such as a stage position.",
)
