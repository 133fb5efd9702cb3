"""One self-contained HTML page about a run, for the morning after."""

import os
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path

import jinja2
import pandas as pd

from cytoloop.formats.atomic import replacing
from cytoloop.results.cells import measure_cells
from cytoloop.results.paths import Source, check_spares_source, run_folder
from cytoloop.results.report.digest import digest
from cytoloop.results.sources import open_streams
from cytoloop.results.units import Units
from cytoloop_client.table import guard

RUN_POINTS = 1_000_000  # points of trajectory in the whole page
STREAM_POINTS = 100_000


def write_report(
    source: Source,
    path: str | os.PathLike[str],
    run: str | None = None,
    stream: str | None = None,
    table: str | os.PathLike[str] | None = None,
) -> None:
    """Write the page to `path`, and its table of cells as CSV to `table` if that is given."""
    outputs = [Path(output) for output in (path, table) if output]
    for output, suffixes in zip(outputs, [(".html", ".htm"), (".csv",)], strict=False):
        check_spares_source(source, output)
        if output.suffix.lower() not in suffixes:
            raise ValueError(f"cannot write {output}: end its name with {suffixes[0]}")
    with ExitStack() as stack:
        page, *cells_csv = (stack.enter_context(replacing(output)) for output in outputs)
        streams = stack.enter_context(open_streams(source, run, stream))
        units = Units.of(streams)
        cells = [measure_cells(each, units) for each in streams]
        points = min(STREAM_POINTS, RUN_POINTS // len(streams) + 1)
        digests = [digest(s, units, c, points) for s, c in zip(streams, cells, strict=True)]
        data = {"lengthUnit": units.length, "timeUnit": units.time, "streams": digests}
        html = _template().render(title=_title(source, run), version=version("cytoloop"), run=data)
        page.write_text(html, encoding="utf-8")
        for draft in cells_csv:
            _write_cells(pd.concat(cells), draft)


def _template() -> jinja2.Template:
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__name__, "page"), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template("report.html")


def _title(source: Source, run: str | None) -> str:
    if folder := run_folder(source, run):
        return f"Run {folder.name}"
    return Path(source).name if isinstance(source, str | os.PathLike) else "Tracks"


def _write_cells(cells: pd.DataFrame, path: Path) -> None:
    guarded = {name: cells[name].map(guard, na_action="ignore") for name in ("stream", "label")}
    # The byte order mark makes Excel read µ rightly.
    cells.assign(**guarded).to_csv(path, index=False, float_format="%.6g", encoding="utf-8-sig")
