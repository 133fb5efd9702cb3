"""`cytoloop report`."""

from pathlib import Path

import click

from cytoloop.cli.export import source_options

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.option("--out", type=_FILE, default="report.html", show_default=True, help="The page.")
@click.option("--table", type=_FILE, help="Also write the table of cells to this CSV file.")
@source_options
def report(
    source: Path, out: Path, table: Path | None, run: str | None, stream: str | None
) -> None:
    """Sum up a run on one HTML page.

    It shows trajectories, lineages, growth and doubtful moments. RUN is a daemon's data folder,
    even while the daemon runs, or a tracks table.
    """
    from cytoloop.results import write_report

    write_report(source, out, run, stream, table)
    for path in filter(None, (out, table)):
        click.echo(f"Wrote {path}")
