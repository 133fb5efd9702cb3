"""`status`: how a daemon is."""

import click

from cytoloop_client import Client, Status
from cytoloop_client.commands.options import with_client
from cytoloop_client.replies import StreamStatus
from cytoloop_client.text import printable
from cytoloop_client.wire import encode


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print the daemon's whole answer.")
@with_client
def status(client: Client, as_json: bool) -> None:
    """Ask a daemon how it is."""
    state = client.status()
    if as_json:
        click.echo(encode(state))
        return
    for heading, text in _rows(state):
        click.echo(f"{heading:<9}{printable(text)}")


def _rows(state: Status) -> list[tuple[str, str]]:
    run = f"{state.run}, {state.sequence} frames" if state.run else "none open"
    frames = f"{state.frames} tracked, {state.skipped} skipped, {state.rejected} rejected"
    if state.frame_rate:
        frames += f"; {state.frame_rate:.3g} a second, {1000 * state.latency:.2f} ms each"
    source = "frames are sent as requests"
    if state.source:
        source = f"{state.source}: {state.source_detail or state.source_state}"
    cells = f"all, with diameter {state.diameter}" if state.diameter else "marked ones only"
    free = f"{state.free_bytes / 1e9:.1f} GB free"
    return [
        ("daemon", f"cytoloop {state.software}, model {state.model}"),
        ("run", run + "; FRAMES HAVE STOPPED" * state.stalled),
        ("source", source),
        ("frames", frames),
        ("cells", cells),
        ("storage", f"FAILING: {state.storage_error}; {free}" if state.storage_error else free),
        ("stage", "calibrated" if state.calibrated else "not calibrated"),
        *(("stream", _describe(stream)) for stream in state.streams),
    ]


def _describe(stream: StreamStatus) -> str:
    flaw = f" ({stream.flaw})" if stream.flaw else ""
    labels = "".join(f"; {label} {state}" for label, state in stream.labels.items())
    return (
        f"{stream.stream}: frame {stream.frame}{flaw}, {stream.age:.0f} s ago; "
        f"cells {stream.cells}, lost {stream.lost}{labels}"
    )
