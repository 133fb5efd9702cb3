"""The tracks table's columns in Arrow, and how a table with fewer of them is completed."""

from collections.abc import Callable, Iterable, Iterator
from typing import get_args

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cytoloop_client.messages import DEFAULT_STREAM, State
from cytoloop_client.table import COLUMNS, SIGNALS, EmptyFrames

REQUIRED = ("frame", "cell", "x", "y")
SHAPE = ("area", "major_axis", "minor_axis", "orientation")
LINE = "line"  # a further column while a table is being read: each row's line in its file
_LARGEST = 2**53  # whole number that is read exactly

_TYPES = {
    **dict.fromkeys(("stream", "label", "state", "fate", "flaw", "ground"), pa.string()),
    **dict.fromkeys(("empty_frames", "outline"), pa.string()),  # JSON
    **dict.fromkeys(("frame", "cell", "parent", "step", LINE), pa.int64()),
    **dict.fromkeys(("frame_width", "frame_height"), pa.int64()),
    **dict.fromkeys(("stack_edge", "corrected"), pa.bool_()),
}
_NUMBER = r" *-?\d+(\.\d+)?([eE][-+]?\d\d?)? *"
_CORNER = rf" *\[{_NUMBER},{_NUMBER}\] *"
_OUTLINE = rf"^\[{_CORNER}(,{_CORNER})*\]$"
_decode_empty_frames = msgspec.json.Decoder(list[EmptyFrames]).decode

Tables = Iterator[pa.Table]  # a long table in parts: at least one, all with the same columns


def column_type(name: str) -> pa.DataType:
    return _TYPES.get(name, pa.float64())


def column_name(heading: str) -> str | None:
    """The column that a heading stands for in any letter case, if it is one of ours."""
    name = heading.strip().lower().replace(" ", "_")
    signal, _, channel = name.partition("_")
    if signal in SIGNALS and channel:
        return f"{signal}_{heading.strip()[len(signal) + 1 :]}"
    return name if name in COLUMNS else None


def signal_columns(names: Iterable[str]) -> list[str]:
    return [name for name in names if name.partition("_")[0] in SIGNALS]


def empty_frames(table: pa.Table) -> list[EmptyFrames]:
    """The runs of frames without cells that a table's rows tell of."""
    notes = table["empty_frames"]
    try:
        return [run for note in notes.drop_null().to_pylist() for run in _decode_empty_frames(note)]
    except msgspec.DecodeError:
        raise ValueError("the column empty_frames has been altered; delete it") from None


def complete(table: pa.Table) -> pa.Table:
    """Give a table every column in its own type. Raises ValueError for its first bad row.

    A `parent` that is missing, negative or the cell itself becomes -1.
    """
    if missing := [name for name in REQUIRED if name not in table.column_names]:
        raise ValueError(f"a tracks table needs the column {' and '.join(missing)}")
    names = (*COLUMNS, *signal_columns(table.column_names), LINE)
    columns = {name: _column(table, name) for name in names}
    for name in REQUIRED:
        refuse(table, columns[name].is_null(), name, "must be a number")
    for name in ("state", "fate", "flaw", "ground"):
        columns[name] = pc.utf8_lower(columns[name])
    if "state" in table.column_names:
        unknown = pc.invert(pc.is_in(columns["state"], pa.array(get_args(State))))
        refuse(table, unknown, "state", "must be tracking, uncertain or lost")
    malformed = pc.invert(pc.match_substring_regex(columns["outline"], _OUTLINE))
    refuse(table, malformed, "outline", "must be corners such as [[0,0],[9,0],[0,9]]")
    columns["stream"] = columns["stream"].fill_null(DEFAULT_STREAM)
    columns["state"] = columns["state"].fill_null("tracking")
    columns["step"] = pc.coalesce(columns["step"], columns["frame"])
    parents = columns["parent"].fill_null(-1).to_numpy()
    own = (parents == columns["cell"].to_numpy()) & (parents != 0)
    columns["parent"] = np.where(own, -1, parents.clip(-1))
    return pa.table(columns)


def refuse(table: pa.Table, bad: pa.ChunkedArray, name: str, rule: str) -> None:
    """Raise ValueError for the first row that is `bad`."""
    if pc.any(bad).as_py():
        row = pc.index(bad, True).as_py()
        value = table[name][row].as_py()
        found = "empty" if value is None else f"{value!r:.40}"
        raise ValueError(f"{row_name(table, row)}: {name} {rule}, not {found}")


def row_name(table: pa.Table, row: int) -> str:
    line = table[LINE][row].as_py() if LINE in table.column_names else None
    return f"line {line}" if line else f"row {row} (from 0)"


def rewrite_text(table: pa.Table, rewrite: Callable[[str], str | None]) -> pa.Table:
    """Pass each distinct piece of text in a table, outlines apart, through a function."""
    for index, field in enumerate(table.schema):
        if pa.types.is_string(field.type) and field.name != "outline":
            old = table[index].unique().drop_null()
            new = pa.array(map(rewrite, old.to_pylist()), pa.string())
            if not new.equals(old):
                table = table.set_column(index, field, new.take(pc.index_in(table[index], old)))
    return table


def _column(table: pa.Table, name: str) -> pa.ChunkedArray:
    kind = column_type(name)
    if name not in table.column_names or table[name].null_count == len(table):
        return pa.chunked_array([pa.nulls(len(table), kind)])
    column = table[name]
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_finite(column), column, None)
        if pa.types.is_integer(kind):
            refuse(table, pc.not_equal(pc.floor(column), column), name, "must be a whole number")
            refuse(table, pc.greater(pc.abs(column), float(_LARGEST)), name, "must be under 9e15")
    try:
        return column.cast(kind)
    except pa.ArrowException as error:
        raise ValueError(f"bad value in the column {name}: {error}") from None
