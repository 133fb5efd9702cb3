"""`cytoloop dashboard`."""

import asyncio
import contextlib
import socket
import threading
import webbrowser
from pathlib import Path
from urllib.parse import quote

import click

from cytoloop_client import Client
from cytoloop_client.commands.options import control_option, key_option
from cytoloop_client.sockets import split_address

TIMEOUT = 4.0  # seconds without an answer before the page says that the daemon is away


@click.command()
@control_option
@key_option
@click.option(
    "--listen",
    metavar="HOST:PORT",
    default="127.0.0.1:8570",
    show_default=True,
    help="Where to serve the page. With 0.0.0.0 the whole lab can watch.",
)
@click.option(
    "--allow-host",
    "names",
    metavar="NAME",
    multiple=True,
    help="Another name that the page is opened by, such as a proxy's.",
)
@click.option(
    "--token",
    envvar="CYTOLOOP_DASHBOARD_TOKEN",
    show_envvar=True,
    help="What a page needs to make changes. Made up with --key, or if the lab can reach it.",
)
@click.option("--open/--no-open", "browse", help="Open the page in a browser.")
def dashboard(
    control: str,
    key: Path | None,
    listen: str,
    names: tuple[str, ...],
    token: str | None,
    browse: bool,
) -> None:
    """Serve a web page for watching and marking cells."""
    from cytoloop_client.dashboard.access import Access
    from cytoloop_client.dashboard.server import serve

    host, port = split_address(listen)
    access = Access(host, names, token, keyed=key is not None)

    def announce(port: int) -> None:
        name = socket.gethostname() if host in ("0.0.0.0", "::") else host
        url = f"http://[{name}]:{port}/" if ":" in name else f"http://{name}:{port}/"
        click.echo(f"Dashboard at {url}")
        if access.token and not token:
            click.echo(f"That page is read-only. To make changes, open {url}#token={access.token}")
        if browse:
            url += f"#token={quote(access.token)}" if access.token else ""
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(serve(Client(control, timeout=TIMEOUT, key=key), access, host, port, announce))
