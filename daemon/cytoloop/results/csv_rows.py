"""Reading a CSV tracks table of any length, also after a spreadsheet has saved it."""

from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from cytoloop.formats.sheet import Layout, Row, find_layout, read_sheet
from cytoloop.results.schema import (
    REQUIRED,
    Tables,
    column_name,
    column_type,
    complete,
    rewrite_text,
)
from cytoloop_client.table import unguard

_BLOCK_BYTES = 2**20
_BLOCK_ROWS = 20_000
_LARGEST = 2**53  # whole number that is read exactly


def read_csv_rows(path: Path) -> Tables:
    """Arrow reads for as long as the table is regular, and the tolerant reader does the rest."""
    layout = find_layout(path, REQUIRED)
    done = 0
    try:
        for table in _regular_rows(path, layout):
            yield table
            done += len(table)
        if done:
            return
    except ValueError:
        pass
    rows = islice(read_sheet(path, REQUIRED), done, None)
    while True:
        table = _parse(list(islice(rows, _BLOCK_ROWS)), layout)
        yield table
        if len(table) < _BLOCK_ROWS:
            return


def _regular_rows(path: Path, layout: Layout) -> Tables:
    names = _names(layout)
    types = {name: column_type(name) for name in names if name}
    # With any other separator, a point in a number may be there to group thousands.
    if layout.separator != "," or any(names.count(name) > 1 for name in types):
        raise ValueError("not a regular table")
    with pyarrow.csv.open_csv(
        path,
        pyarrow.csv.ReadOptions(
            column_names=names, skip_rows=layout.header_line + 1, block_size=_BLOCK_BYTES
        ),
        pyarrow.csv.ParseOptions(newlines_in_values=True),
        pyarrow.csv.ConvertOptions(column_types=types, include_columns=types, null_values=[""]),
    ) as batches:
        for batch in batches:
            yield _finish(pa.table(batch))


def _parse(rows: list[Row], layout: Layout) -> pa.Table:
    columns = {
        name: pa.array([_value(row, heading, name) for row in rows], column_type(name))
        for heading, name in zip(layout.headings, _names(layout), strict=True)
        if name
    }
    return _finish(pa.table(columns))


def _value(row: Row, heading: str, name: str) -> str | float | None:
    kind = column_type(name)
    if pa.types.is_string(kind):
        return row.text(heading)
    if heading not in row and name not in REQUIRED:
        return None
    if not pa.types.is_integer(kind):
        return row.number(heading)
    if abs(number := row.integer(heading)) > _LARGEST:
        raise ValueError(f"{row.where}: {name} is too large")
    return number


def _names(layout: Layout) -> list[str]:
    """Our name for each of the file's columns; empty for one that is not ours."""
    return [
        column_name(unguard(spelled)) or column_name(heading) or ""
        for spelled, heading in zip(layout.spelled, layout.headings, strict=True)
    ]


def _finish(table: pa.Table) -> pa.Table:
    return complete(rewrite_text(table, lambda text: unguard(text.strip()) or None))
