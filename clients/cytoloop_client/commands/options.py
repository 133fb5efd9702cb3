"""Options that several commands share, such as those by which they find the daemon."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import click

from cytoloop_client.client import Client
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

COMMAND_TIMEOUT = 10.0  # seconds


def parse_diameter(text: str) -> float | Literal["auto"]:
    try:
        return "auto" if text.lower() == "auto" else float(text)
    except ValueError:
        raise ValueError(f"a diameter is a number of pixels or auto, not {text!r}") from None


def with_client(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that find the daemon, and a `Client` as its first argument."""

    @control_option
    @key_option
    @click.option(
        "--timeout",
        type=click.FloatRange(min=0, min_open=True),
        default=COMMAND_TIMEOUT,
        metavar="SECONDS",
        show_default=True,
        help="How long to wait for an answer.",
    )
    @functools.wraps(command)
    def connected(control: str, key: Path | None, timeout: float, **arguments: Any) -> None:
        with Client(control, key=key, timeout=timeout) as client:
            command(client, **arguments)

    return connected
