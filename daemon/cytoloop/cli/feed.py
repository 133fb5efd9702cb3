"""`cytoloop feed`: a saved movie, played into a daemon as if a camera took it."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cytoloop.cli.reading import cells_option, positive, progress, reading_options, say
from cytoloop_client import Client, FramePublisher
from cytoloop_client.commands.options import COMMAND_TIMEOUT, control_option, key_option
from cytoloop_client.text import counted

if TYPE_CHECKING:
    from cytoloop.formats.movies import Frame, Reading

CAMERA_FPS = 10.0
SUBSCRIBER_SECONDS = 600.0


@click.command()
@click.argument("movie", type=click.Path(path_type=Path))
@cells_option
@click.option(
    "--fps",
    type=float,
    callback=positive,
    help=f"Frames a second.  [default: as fast as the daemon answers; {CAMERA_FPS:g} with --bind]",
)
@click.option("--stream", help="Send a movie of one position under this name.")
@click.option(
    "--bind",
    metavar="ADDRESS",
    help="Publish frames here, for `cytoloop serve --source ADDRESS`, instead of sending requests.",
)
@control_option
@key_option
@reading_options
def feed(
    movie: Path,
    cells: Path | None,
    fps: float | None,
    stream: str | None,
    bind: str | None,
    control: str,
    key: Path | None,
    reading: "Reading",
) -> None:
    """Replay a saved movie into a running daemon."""
    from cytoloop.formats.marks import place_marks, read_marks, with_marks
    from cytoloop.formats.movies import open_movie

    opened = open_movie(movie, reading)
    say("\n".join([opened.describe(), *opened.failures]))
    if stream and len(opened.streams) > 1:
        raise ValueError("--stream names one position; choose it with --position")
    opened = opened.renamed(stream) if stream else opened
    marks = place_marks(read_marks(cells, opened), opened) if cells else {}
    frames = progress(with_marks(opened, marks), len(opened))
    if bind:
        _publish(_paced(frames, fps or CAMERA_FPS), bind, key)
    else:
        _request(_paced(frames, fps) if fps else frames, control, key)


def _request(frames: Iterable["Frame"], control: str, key: Path | None) -> None:
    with Client(control, key=key, timeout=COMMAND_TIMEOUT) as client:
        client.status()  # a daemon that is not there is noticed sooner than a slow frame
    sent = cells = 0
    with Client(control, key=key) as client:
        for pixels, header in frames:
            cells = max(cells, len(client.track(pixels, header).cells))
            sent += 1
    followed = f"up to {counted(cells, 'cell')} at a time" if cells else "no cells"
    say(f"Sent {counted(sent, 'frame')}; the daemon followed {followed}.")
    if not cells:
        say("Mark some with --cells or `cytoloop mark`, or start the daemon with --diameter.")


def _publish(frames: Iterable["Frame"], address: str, key: Path | None) -> None:
    sent = 0
    with FramePublisher(address, key=key) as publisher:
        say(f"Waiting for: cytoloop serve --source {publisher.address}")
        publisher.wait(SUBSCRIBER_SECONDS)
        for pixels, header in frames:
            publisher.send(pixels, header)
            sent += 1
    say(f"Published {counted(sent, 'frame')}.")


def _paced(frames: Iterable["Frame"], fps: float) -> Iterator["Frame"]:
    """After a hold-up the frame rate resumes, without a burst to catch up."""
    due = time.monotonic()
    for frame in frames:
        now = time.monotonic()
        time.sleep(max(due - now, 0))
        due = max(due, now) + 1 / fps
        yield frame
