"""`cytoloop export`."""

from pathlib import Path

import click

from cytoloop.cli.options import stacked

source_options = stacked(
    click.option("--run", metavar="NAME", help="A data folder's run.  [default: its latest]"),
    click.option("--stream", metavar="NAME", help="One field of view.  [default: all]"),
)


@click.command()
@click.argument("source", metavar="RUN", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="Where to write. Its suffix names the format: .csv, .parquet, .geff or .xml.",
)
@click.option(
    "--format",
    metavar="NAME",
    help="csv, parquet, geff, trackmate, or ctc for a Cell Tracking Challenge folder.",
)
@click.option(
    "--masks",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.tif",
    help="Write the outlines: a page for each frame, whose pixels are cell ids.",
)
@click.option(
    "--movie",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The image file that Fiji is to open TrackMate's tracks on.",
)
@source_options
def export(
    source: Path,
    out: Path | None,
    format: str | None,
    masks: Path | None,
    movie: Path | None,
    run: str | None,
    stream: str | None,
) -> None:
    """Write tracks in another tool's format.

    RUN is a daemon's data folder, even while the daemon runs; a tracks table; or tracks from
    TrackMate, GEFF, btrack or the Cell Tracking Challenge.
    """
    from cytoloop import results
    from cytoloop.formats.masks import check_masks_name

    if not (out or masks):
        raise click.UsageError("Give --out, --masks or both.")
    if masks:
        check_masks_name(masks)
    for target, kind in ((out, format), (masks, "masks")):
        for path in results.export(source, target, kind, run, stream, movie) if target else ():
            click.echo(f"Wrote {path}")
