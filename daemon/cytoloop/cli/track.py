"""`cytoloop track`: the engine over saved movies."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from msgspec import structs

from cytoloop.cli.options import load_settings, tracking_options
from cytoloop.cli.reading import cells_option, progress, reading_options, say
from cytoloop_client.text import counted

if TYPE_CHECKING:
    from cytoloop.batch.jobs import Job
    from cytoloop.formats.movies import Reading


@click.command()
@click.argument(
    "movies", metavar="MOVIE...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path),
    help="A .csv table for all the tracks, or a folder to hold a table for each movie.",
)
@cells_option
@tracking_options
@reading_options
@click.option(
    "--video",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the movie with its tracks drawn on it (.mp4, .avi or .webm).",
)
@click.option(
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Movies or positions to track at once.  [default: one on each core]",
)
@click.option("--scheduler", metavar="ADDRESS", help="Track them on this Dask cluster instead.")
def track(
    movies: tuple[Path, ...],
    out: Path,
    cells: Path | None,
    reading: "Reading",
    video: Path | None,
    jobs: int | None,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Track cells in saved movies.

    A MOVIE is a folder of images, a TIFF, a Micro-Manager acquisition, OME-Zarr, AVI or MP4.
    Follow the cells marked in --cells, or find them all with --diameter.
    """
    from cytoloop.batch.plan import Plan
    from cytoloop.tracking import TrackingSettings

    settings = load_settings(TrackingSettings, **options)
    if not (cells or settings.diameter):
        raise ValueError(
            "say which cells to track: --diameter PX (or auto) for all of about that size, "
            "or --cells marks.csv for marked ones"
        )
    if out.suffix.lower() not in ("", ".csv") and not out.is_dir():
        raise ValueError(f"--out {out} is neither a .csv nor a folder; `cytoloop export` converts")
    if scheduler:  # its workers start in other folders
        movies, video = tuple(movie.absolute() for movie in movies), video and video.absolute()
        settings = structs.replace(
            settings, model=settings.model and str(Path(settings.model).absolute())
        )

    plan = Plan(movies, reading, say)
    tables = plan.tables(out, settings, cells, video)
    if len(movies) == len(tables[0].jobs) == 1 and not (scheduler or plan.failures):
        _track_one(tables[0].jobs[0], tables[0].path)
        return
    from cytoloop.batch.many import fill_tables

    if failures := plan.failures + fill_tables(tables, jobs, scheduler, say):
        raise ValueError("\n  ".join(["not everything could be tracked:", *failures]))
    for table in tables:
        table.forget_other_parts()
    say(f"The tracks are in {out}")


def _track_one(job: "Job", out: Path) -> None:
    from cytoloop.batch.jobs import measured
    from cytoloop.formats.table import table_writer

    cells, diameter = 0, None
    with table_writer(out) as table:
        for positions in progress(job.track(), len(job.movie)):
            table.write(positions)
            diameter = positions.diameter
            cells = max([cells, *(cell.cell for cell in positions.cells)])
    if job.settings.diameter == "auto":
        say(measured(diameter))
    say(f"Wrote {counted(table.rows, 'row')} of {counted(cells, 'track')} to {out}")
