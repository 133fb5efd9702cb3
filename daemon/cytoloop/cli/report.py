"""`cytoloop report`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from cytoloop.cli.export import source_options

if TYPE_CHECKING:
    from cytoloop.results.drift import DriftRule

_FILE = click.Path(dir_okay=False, path_type=Path)
_EXISTING = click.Path(exists=True, path_type=Path)


@click.command()
@click.argument("sources", metavar="RUN...", nargs=-1, required=True, type=_EXISTING)
@click.option("--out", type=_FILE, default="report.html", show_default=True, help="The page.")
@click.option("--table", type=_FILE, help="Also write the table of cells to this CSV file.")
@click.option(
    "--conditions",
    "--plate-map",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A plate map: a table of position,condition, or a grid of wells.  [default: by name]",
)
@click.option(
    "--drift",
    type=click.Choice(["auto", "remove", "keep"]),
    default="auto",
    show_default=True,
    help="A steady shift of the field is the stage's (remove) or the cells' own (keep).",
)
@source_options
@click.option(
    "--movie",
    "movies",
    type=_EXISTING,
    multiple=True,
    help="The movie that was tracked, for pictures of doubtful moments (repeatable).",
)
@click.option("--channel", metavar="NAME", help="The pictures' channel.  [default: the first]")
@click.option("--axes", help="The movie's axes, as for track.")
@click.option("--names", metavar="PATTERN", help="How the movie's files are named, as for track.")
def report(
    sources: tuple[Path, ...],
    out: Path,
    table: Path | None,
    conditions: Path | None,
    drift: "DriftRule",
    run: str | None,
    stream: str | None,
    movies: tuple[Path, ...],
    channel: str | None,
    axes: str | None,
    names: str | None,
) -> None:
    """Sum up a run on one HTML page.

    It compares conditions, and shows growth, signals, trajectories, lineages and doubtful
    moments. RUN is whatever export reads, or a folder of tracks tables.
    """
    from cytoloop.formats.movies import Reading, open_movie
    from cytoloop.results import write_report

    if not movies and (channel or axes or names):
        raise click.UsageError("--channel, --axes and --names need --movie.")
    opened = [open_movie(movie, Reading(axes=axes, names=names)) for movie in movies]
    source = sources[0] if len(sources) == 1 else sources
    write_report(source, out, run, stream, table, conditions, drift, opened, channel)
    for path in filter(None, (out, table)):
        click.echo(f"Wrote {path}")
