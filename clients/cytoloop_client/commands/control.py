"""Commands that change what a running daemon does."""

import click

from cytoloop_client import Client, Mark
from cytoloop_client.commands.options import parse_diameter, stream_option, with_client
from cytoloop_client.commands.watch import describe_cell

frame_option = click.option(
    "--frame", type=int, help="The recent frame you looked at.  [default: the newest]"
)


@click.command(context_settings={"ignore_unknown_options": True})  # so that -5 is a number
@click.argument("x", type=float)
@click.argument("y", type=float)
@click.argument("width", type=float, required=False)
@click.argument("height", type=float, required=False)
@click.option("--label", help="Your name for the cell. One in use moves that track here.")
@frame_option
@stream_option
@with_client
def mark(
    client: Client,
    x: float,
    y: float,
    width: float | None,
    height: float | None,
    label: str | None,
    frame: int | None,
    stream: str,
) -> None:
    """Follow the cell whose centre is at pixel X, Y. Without a size, it is measured."""
    box = Mark(x=x, y=y, width=width, height=width if height is None else height, label=label)
    for cell in client.mark(box, stream=stream, frame=frame):
        click.echo(f"Marked {describe_cell(cell)}")


@click.command()
@click.argument("cell")
@stream_option
@with_client
def forget(client: Client, cell: str, stream: str) -> None:
    """Stop tracking a cell, given by its label or id."""
    click.echo(f"Forgot {describe_cell(client.forget(_meant(client, cell, stream), stream))}")


@click.command()
@click.argument("cell")
@click.argument("label", required=False)
@stream_option
@with_client
def rename(client: Client, cell: str, label: str | None, stream: str) -> None:
    """Name a cell, given by its label or id. Without a new label, remove its name."""
    renamed = client.rename(_meant(client, cell, stream), label or None, stream)
    click.echo(f"Renamed {describe_cell(renamed)}")


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("cell")
@click.argument("x", type=float)
@click.argument("y", type=float)
@frame_option
@stream_option
@with_client
def correct(client: Client, cell: str, x: float, y: float, frame: int | None, stream: str) -> None:
    """Move a track to its cell at pixel X, Y. If another is there, they change places."""
    moved = client.correct(_meant(client, cell, stream), Mark(x=x, y=y), stream, frame)
    click.echo(f"Corrected {describe_cell(moved)}")


@click.command()
@click.argument("edit", type=click.IntRange(min=1), required=False)
@with_client
def undo(client: Client, edit: int | None) -> None:
    """Take back the latest edit, or the one of this number."""
    for cell in client.undo(edit):
        click.echo(f"Undid the edit of {describe_cell(cell)}")


@click.command("find-all")
@click.argument("diameter", metavar="PX|auto|off")
@with_client
def find_all(client: Client, diameter: str) -> None:
    """Turn the tracking of every cell of about this size on or off."""
    if diameter.lower() == "off":
        client.find_all(None)
        click.echo("Tracking marked cells only.")
    else:
        client.find_all(parse_diameter(diameter))
        click.echo(f"Tracking every cell, with diameter {diameter}.")


@click.command("new-run")
@click.argument("name", required=False)
@with_client
def new_run(client: Client, name: str | None) -> None:
    """Begin a fresh experiment, with no cells."""
    click.echo(f"Began run {client.new_run(name).run}")


@click.command("end-run")
@with_client
def end_run(client: Client) -> None:
    """Close the current experiment. Its record is kept."""
    before = client.status()
    client.end_run(run=before.run)
    click.echo(f"Ended run {before.run}" if before.run else "No run was open.")


@click.command()
@with_client
def stop(client: Client) -> None:
    """Shut the daemon down. Its next start carries on with the run."""
    client.stop()
    click.echo("The daemon is stopping.")


def _meant(client: Client, cell: str, stream: str) -> int | str:
    """A number is an id, unless a cell has it for a label."""
    labels = {each.label for each in client.latest(stream, outlines=False).cells}
    return int(cell) if cell.isdecimal() and cell not in labels else cell
