"""The columns of the tracks table, and how a table with fewer of them is completed."""

from collections.abc import Callable, Iterable, Iterator
from typing import get_args

import pyarrow as pa
import pyarrow.compute as pc

from cytoloop_client.messages import DEFAULT_STREAM, State
from cytoloop_client.table import COLUMNS, INTENSITY

REQUIRED = ("frame", "cell", "x", "y")
_TEXT = ("stream", "label", "state", "fate", "flaw")
_WHOLE = ("frame", "cell", "parent", "step", "frame_width", "frame_height")

Tables = Iterator[pa.Table]  # a long table in parts: at least one, all with the same columns


def column_type(name: str) -> pa.DataType:
    return pa.string() if name in _TEXT else pa.int64() if name in _WHOLE else pa.float64()


def column_name(heading: str) -> str | None:
    """The column that a heading stands for in any letter case, if it is one of ours."""
    name = heading.strip().lower().replace(" ", "_")
    if name.startswith(INTENSITY):
        return INTENSITY + heading.strip()[len(INTENSITY) :]
    return name if name in COLUMNS else None


def intensities(names: Iterable[str]) -> list[str]:
    return [name for name in names if name.startswith(INTENSITY)]


def complete(table: pa.Table) -> pa.Table:
    """Give a table every column in its own type. Raises ValueError for a row with no place."""
    columns = {name: _column(table, name) for name in (*COLUMNS, *intensities(table.column_names))}
    for name in REQUIRED:
        if columns[name].null_count:
            raise ValueError(f"every row needs a number in the column {name}")
    for name in ("state", "fate", "flaw"):
        columns[name] = pc.utf8_lower(columns[name])
    if "state" in table.column_names:
        _check_states(columns["state"])
    columns["stream"] = columns["stream"].fill_null(DEFAULT_STREAM)
    columns["state"] = columns["state"].fill_null("tracking")
    columns["step"] = pc.coalesce(columns["step"], columns["frame"])
    columns["parent"] = pc.max_element_wise(columns["parent"], 0)  # others write -1 or nothing
    return pa.table(columns)


def rewrite_text(table: pa.Table, rewrite: Callable[[str], str | None]) -> pa.Table:
    """Pass each distinct piece of text in a table through a function."""
    for index, column in enumerate(table.columns):
        if pa.types.is_string(column.type):
            old = column.unique().drop_null()
            new = pa.array(map(rewrite, old.to_pylist()), pa.string())
            if not new.equals(old):
                rewritten = new.take(pc.index_in(column, old))
                table = table.set_column(index, table.field(index), rewritten)
    return table


def _check_states(states: pa.ChunkedArray) -> None:
    if unknown := [state for state in states.unique().to_pylist() if state not in get_args(State)]:
        raise ValueError(
            f"every row's state must be tracking, uncertain or lost, not {unknown[0] or ''!r}"
        )


def _column(table: pa.Table, name: str) -> pa.ChunkedArray:
    kind = column_type(name)
    if name not in table.column_names:
        return pa.chunked_array([pa.nulls(len(table), kind)])
    column = table[name]
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_finite(column), column, None)
    try:
        return column.cast(kind)
    except pa.ArrowException as error:
        raise ValueError(f"bad value in the column {name}: {error}") from None
