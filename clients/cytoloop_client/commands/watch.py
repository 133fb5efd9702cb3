"""`watch`: print positions as they are published."""

from pathlib import Path

import click

from cytoloop_client import Cell, Edit, Event, Positions, Subscription
from cytoloop_client.commands.options import key_option, publish_option
from cytoloop_client.text import counted, printable
from cytoloop_client.wire import encode

LISTED_CELLS = 8  # past this many, only labelled cells are listed
SILENCE = 5.0  # seconds without a heartbeat before the user is told


@click.command()
@publish_option
@key_option
@click.option("--stream", help="Only this field of view.")
@click.option(
    "--count", type=click.IntRange(min=1), metavar="N", help="End after this many frames."
)
@click.option("--json", "as_json", is_flag=True, help="Print each message whole, one a line.")
@click.option("--outlines/--no-outlines", default=True, help="With --json, include the outlines.")
def watch(
    publish: str,
    key: Path | None,
    stream: str | None,
    count: int | None,
    as_json: bool,
    outlines: bool,
) -> None:
    """Print the positions that a daemon publishes, until Ctrl-C."""
    seen, told = 0, False
    wanted = {"outlines": outlines and as_json, "edits": not as_json}
    with Subscription(publish, stream=stream, key=key, **wanted) as subscription:
        while seen != count:
            try:
                positions = subscription.receive(timeout=1.0)
            except KeyboardInterrupt:
                return
            silent = subscription.silence > SILENCE
            if silent and not told:
                click.echo(f"Nothing from a daemon at {publish}; still listening.", err=True)
            told = silent
            if positions and positions.edits:
                click.echo(_describe_edits(positions.edits))
            elif positions:
                seen += 1
                click.echo(encode(positions) if as_json else describe(positions))


def describe(positions: Positions) -> str:
    cells = positions.cells
    heading = (
        f"{printable(positions.stream)} frame {positions.frame}: {counted(len(cells), 'cell')}"
    )
    if positions.untracked:
        heading += f", {positions.untracked} untracked"
    if positions.flaw:
        heading += f", {positions.flaw} frame"
    listed = cells if len(cells) <= LISTED_CELLS else [cell for cell in cells if cell.label]
    events = positions.events
    if len(events) > LISTED_CELLS:
        heading += f", {len(events)} events"
        events = [event for event in events if event.label]
    return "\n  ".join([heading, *map(describe_cell, listed), *map(_describe_event, events)])


def describe_cell(cell: Cell) -> str:
    return (
        f"{_name(cell)} at {cell.x:.1f}, {cell.y:.1f}  {cell.width:.0f}x{cell.height:.0f} px  "
        f"{cell.state} {cell.confidence:.2f}"
    )


def _describe_event(event: Event) -> str:
    into = f" into {' and '.join(map(str, event.daughters))}" if event.daughters else ""
    return f"{_name(event)} {event.event}{into}"


def _describe_edits(edits: tuple[Edit, ...]) -> str:
    first = edits[0]
    what = ", ".join(f"{_name(edit)} {edit.edit}" for edit in edits[:LISTED_CELLS])
    more = f", and {len(edits) - LISTED_CELLS} more" if len(edits) > LISTED_CELLS else ""
    return f"{printable(first.stream)} frame {first.frame}, edit {first.number}: {what}{more}"


def _name(subject: Cell | Edit | Event) -> str:
    return f"cell {subject.cell}" + (f" ({printable(subject.label)})" if subject.label else "")
