"""`cytoloop evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import replace

from cytoloop.cli.options import load_settings, tracking_options
from cytoloop.cli.reading import reading_options
from cytoloop.formats.movies import Reading
from cytoloop.tracking.settings import TrackingSettings

if TYPE_CHECKING:
    from cytoloop.evaluation import AnnotatedMovie
    from cytoloop.evaluation.scorecard import Scorecard

_EXISTING = click.Path(exists=True, path_type=Path)


@click.command()
@click.argument("movies", metavar="MOVIE...", nargs=-1, type=_EXISTING)
@click.option(
    "--truth",
    type=_EXISTING,
    help="The known tracks: a table with frame,cell,parent,x,y,width,height, a TB-100 "
    "groundtruth_rect.txt or a Cell Tracking Challenge folder.  [default: found by the movie]",
)
@click.option(
    "--tracks",
    "tables",
    type=_EXISTING,
    multiple=True,
    help="Score this finished table, from any tracker, instead of tracking (repeatable).",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="evaluation",
    show_default=True,
    help="The folder for scores.csv and the plots.",
)
@click.option(
    "--protocol",
    "protocols",
    type=click.Choice(["ope", "tre", "sre"], case_sensitive=False),
    multiple=True,
    help="Marked cells start from their first box (ope, the default), from later frames (tre) "
    "or from shifted and scaled boxes (sre). Repeatable.",
)
@click.option(
    "--marks",
    type=click.IntRange(1),
    metavar="N",
    default=24,
    show_default=True,
    help="How many true cells to mark and follow.",
)
@click.option(
    "--either-daughter",
    is_flag=True,
    help="For truth that runs on through divisions: score the daughter that it follows.",
)
@tracking_options
@reading_options
def evaluate(
    movies: tuple[Path, ...],
    truth: Path | None,
    tables: tuple[Path, ...],
    out: Path,
    protocols: tuple[str, ...],
    marks: int,
    either_daughter: bool,
    reading: Reading,
    **flags: Any,
) -> None:
    """Score tracking against known tracks.

    True cells are marked and followed or, with --diameter, every cell is tracked. To compare
    methods, list them: --method default,he2017.
    """
    from cytoloop.evaluation import open_annotated
    from cytoloop.evaluation.annotated import find_truth
    from cytoloop.evaluation.scorecard import Scorecard
    from cytoloop.evaluation.truth import read_any_tracks, read_truth

    settings = load_settings(TrackingSettings, **flags)
    if not (movies or (truth and tables)):
        raise click.UsageError("Name a movie, or give both --truth and --tracks.")
    if len(movies) > 1 and (truth or tables):
        raise click.UsageError("--truth and --tracks belong to a single movie.")
    if protocols and (tables or settings.diameter):
        raise click.UsageError("--protocol is for marked cells: leave out --tracks and --diameter.")
    card = Scorecard()
    if tables:
        stream = next(iter(reading.positions), None)
        known = read_truth(truth, stream) if truth else find_truth(movies[0], stream)
        name = movies[0].resolve().name if movies else str(truth)
        for table in tables:
            rows = read_any_tracks(table, stream)
            card.add_table(str(table), name, known, rows, _in_pixels(settings), either_daughter)
    else:
        annotated = [open_annotated(path, truth, reading, settings.channel) for path in movies]
        for method in settings.method.split(","):
            chosen = replace(settings, method=method.strip(), channel=None)
            _track(card, annotated, chosen, protocols, cells=marks, either_daughter=either_daughter)
    click.echo(card.text())
    click.echo(f"\nWrote {', '.join(map(str, card.write(out)))}")


def _track(
    card: "Scorecard",
    movies: list["AnnotatedMovie"],
    settings: TrackingSettings,
    protocols: tuple[str, ...],
    **marking: Any,
) -> None:
    from cytoloop.evaluation import engine_tracker, follow, score_field

    tracker = engine_tracker(settings)
    for movie in movies:
        click.echo(f"Tracking {movie.name} with {settings.method}", err=True)
        if settings.diameter:
            rows = tracker(movie.frames, movie.truth.iloc[:0])
            scores = score_field(movie, rows, _in_pixels(settings))
            card.add_field(settings.method, movie.name, scores)
            continue
        for protocol in dict.fromkeys(protocols or ["ope"]):
            result = follow(movie, tracker, protocol, **marking)
            card.add_following(settings.method, movie.name, protocol, result)


def _in_pixels(settings: TrackingSettings) -> float | None:
    return None if settings.diameter == "auto" else settings.diameter
