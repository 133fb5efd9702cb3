"""The options of every command that reads a saved movie."""

import functools
import math
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import click

from cytoloop.cli.options import stacked

Item = TypeVar("Item")

say = functools.partial(click.echo, err=True)

cells_option = click.option(
    "--cells",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Cells to follow: a table of label,frame,x,y,width,height, or from Fiji or napari.",
)


def progress(items: Iterable[Item], frames: int) -> Iterable[Item]:
    """Show a bar on a terminal. Elsewhere, save the time that importing it takes."""
    if not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    return tqdm(items, total=frames, unit=" frames", leave=False)


def positive(context: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise click.BadParameter("must be a number above 0")
    return value


_overrides = stacked(
    click.option("--axes", help="The order of each file's axes, such as TCYX or TZCYX."),
    click.option(
        "--names",
        metavar="PATTERN",
        help="How a folder's files are named, such as 'phase_*' or 't{time}/{position}_{channel}'.",
    ),
    click.option(
        "--pixel-size", type=float, callback=positive, metavar="UM", help="Micrometres to a pixel."
    ),
    click.option(
        "--interval", type=float, callback=positive, metavar="S", help="Seconds between frames."
    ),
    click.option(
        "--position", "positions", multiple=True, help="Read only this position (repeatable)."
    ),
)


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that override a movie's metadata, and pass them on as `reading`."""

    @functools.wraps(command)
    def with_reading(**options: Any) -> None:
        from cytoloop.formats.movies import Reading  # OpenCV would slow --help

        stated = {name: options.pop(name) for name in Reading.__dataclass_fields__}
        command(reading=Reading(**stated), **options)

    return _overrides(with_reading)
