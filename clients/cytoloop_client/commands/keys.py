"""`keys`: make the CURVE keys that let other computers reach a daemon."""

import re
from pathlib import Path

import click

from cytoloop_client.sockets import DAEMON_KEY


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("names", nargs=-1)
def keys(folder: Path, names: tuple[str, ...]) -> None:
    """Make keys in FOLDER for a daemon and for each named client.

    Keys that exist are kept. To shut a client out, delete its NAME.key and restart the daemon.
    """
    from zmq.auth import create_certificates

    for name in names:
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise ValueError(f"{name!r} cannot name a key; use letters, digits, - and _")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in (DAEMON_KEY, *(names or ["client"])):
        secret = folder / f"{name}.key_secret"
        if secret.exists() or (folder / f"{name}.key").exists():
            click.echo(f"Kept the keys of {name}")
            continue
        secret.touch(mode=0o600)
        create_certificates(folder, name)
        click.echo(f"Made {secret}")
    click.echo(
        f"Start the daemon with --keys {folder}. Give each client its own NAME.key_secret with "
        f"{DAEMON_KEY}.key beside it, and the option --key NAME.key_secret."
    )
