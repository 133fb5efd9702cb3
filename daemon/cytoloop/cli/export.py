"""`cytoloop export`."""

from pathlib import Path

import click

from cytoloop.cli.options import stacked

source_options = stacked(
    click.argument("source", metavar="RUN", type=click.Path(exists=True, path_type=Path)),
    click.option("--run", metavar="NAME", help="A data folder's run.  [default: its latest]"),
    click.option("--stream", metavar="NAME", help="One field of view.  [default: all]"),
)


@click.command()
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path),
    help="Where to write. Its suffix names the format: .csv, .parquet, .geff or .xml.",
)
@click.option(
    "--format",
    metavar="NAME",
    help="csv, parquet, geff, trackmate, or ctc for a Cell Tracking Challenge folder.",
)
@source_options
def export(
    source: Path, out: Path, format: str | None, run: str | None, stream: str | None
) -> None:
    """Write tracks in another tool's format.

    RUN is a daemon's data folder, even while the daemon runs, or a tracks table.
    """
    from cytoloop import results

    for path in results.export(source, out, format, run, stream):
        click.echo(f"Wrote {path}")
