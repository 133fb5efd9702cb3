"""One self-contained HTML page about a run, for the morning after."""

import logging
import os
from collections.abc import Sequence
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import msgspec
import numpy as np
import pandas as pd

from cytoloop.formats.atomic import replacing
from cytoloop.results.cells import join_cells
from cytoloop.results.conditions import Conditions, assign_conditions
from cytoloop.results.drift import DriftRule
from cytoloop.results.paths import Source, check_spares_source, run_folder, several_files
from cytoloop.results.report.comparison import compare, figures
from cytoloop.results.report.curves import Grids
from cytoloop.results.report.summary import Summary, summarise
from cytoloop.results.sources import open_streams
from cytoloop.results.units import Units
from cytoloop_client.table import guard
from cytoloop_client.text import listed

if TYPE_CHECKING:
    from cytoloop.formats.movies import Movie

logger = logging.getLogger(__name__)

RUN_POINTS = 1_000_000  # points of trajectory in the whole page, and as many of signals
STREAM_POINTS = 100_000


def write_report(
    source: Source,
    path: str | os.PathLike[str],
    run: str | None = None,
    stream: str | None = None,
    table: str | os.PathLike[str] | None = None,
    conditions: Conditions = None,
    drift: DriftRule = "auto",
    movies: Sequence["Movie | str | os.PathLike[str]"] = (),
    channel: str | None = None,
) -> None:
    """Write the page to `path`, and its table of cells as CSV to `table` if that is given.

    With `movies`, doubtful moments get pictures, in `channel` or else the first.
    """
    outputs = [Path(output) for output in (path, table) if output]
    for output, suffixes in zip(outputs, [(".html", ".htm"), (".csv",)], strict=False):
        for read in (source, conditions if isinstance(conditions, str | os.PathLike) else ()):
            check_spares_source(read, output)
        if output.suffix.lower() not in suffixes:
            raise ValueError(f"cannot write {output}: end its name with {suffixes[0]}")
    with ExitStack() as stack:
        page, *cells_csv = (stack.enter_context(replacing(output)) for output in outputs)
        damage: list[str] = []
        opened = open_streams(source, run, stream, outlines=False, on_damage=damage.append)
        streams = stack.enter_context(opened)
        for sentence in damage:
            logger.warning("%s", sentence)
        groups = assign_conditions([each.name for each in streams], conditions)
        units = Units.of(streams)
        grids = Grids.of(streams, units)
        points = min(STREAM_POINTS, RUN_POINTS // len(streams) + 1)
        summaries = [summarise(s, units, grids, groups[s.name], drift, points) for s in streams]
        if movies:
            from cytoloop.results.report.pictures import add_pictures

            add_pictures(
                streams, [summary.page["doubts"] for summary in summaries], movies, channel
            )
        html = _render(_title(source, run), damage, units, grids, summaries)
        page.write_text(html, encoding="utf-8")
        for draft in cells_csv:
            _write_cells(join_cells(summary.cells for summary in summaries), draft)


def _render(
    title: str, warnings: list[str], units: Units, grids: Grids, summaries: list[Summary]
) -> str:
    data = {
        "lengthUnit": units.length,
        "timeUnit": units.time,
        "span": grids.span,
        "figures": figures(summaries),
        "measures": {
            name: title for summary in summaries for name, title in summary.titles.items()
        },
        "conditions": compare(summaries, grids),
        "streams": [summary.page | {"figures": figures([summary])} for summary in summaries],
    }
    shared = jinja2.PackageLoader("cytoloop_client.dashboard", "static/js")
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(__name__, "page"), shared])
    environment = jinja2.Environment(loader=loader, autoescape=True)
    environment.policies |= {"json.dumps_function": _json, "json.dumps_kwargs": {}}
    template = environment.get_template("report.html")
    return template.render(title=title, warnings=warnings, version=version("cytoloop"), run=data)


def _json(data: Any) -> str:
    """NaN becomes null."""
    return msgspec.json.encode(data, enc_hook=lambda array: np.asarray(array).tolist()).decode()


def _title(source: Source, run: str | None) -> str:
    if folder := run_folder(source, run):
        return f"Run {folder.name}"
    if isinstance(source, str | os.PathLike):
        return Path(source).resolve().name
    return listed((path.name for path in several_files(source)), 4) or "Tracks"


def _write_cells(cells: pd.DataFrame, path: Path) -> None:
    texts = ("stream", "label", "condition")
    guarded = {name: cells[name].map(guard, na_action="ignore") for name in texts}
    cells = cells.assign(**guarded).rename(columns=guard)
    # The byte order mark makes Excel read µ rightly.
    cells.to_csv(path, index=False, float_format="%.6g", encoding="utf-8-sig")
