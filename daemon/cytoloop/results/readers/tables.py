"""The tracks table itself: as CSV, as Parquet or as a data frame."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cytoloop.formats.sheet import Layout
from cytoloop.results.readers.text_columns import numbers, text_columns
from cytoloop.results.schema import LINE, Tables, column_name, column_type, complete, rewrite_text
from cytoloop_client.table import unguard


def read_csv(path: Path, layout: Layout, outlines: bool) -> Tables:
    headings = enumerate(zip(layout.spelled, layout.headings, strict=True))
    names = {
        place: name
        for place, (spelled, plain) in headings
        if (name := column_name(unguard(spelled)) or column_name(plain))
        and (outlines or name != "outline")
    }
    frame_first = dict(sorted(names.items(), key=lambda item: item[1] != "frame"))
    for text in text_columns(path, layout, frame_first):
        typed = {name: _typed(text, name, layout.decimal) for name in names.values()}
        table = pa.table(typed | {LINE: text[LINE]})
        yield complete(rewrite_text(table, lambda entry: unguard(entry.strip()) or None))


def read_parquet(path: Path) -> Tables:
    with pq.ParquetFile(path, pre_buffer=False) as file:
        yield _adopt(file.schema_arrow.empty_table(), 0)
        done = 0
        for batch in file.iter_batches():
            yield _adopt(pa.table(batch), done)
            done += len(batch)


def read_data_frame(rows: pd.DataFrame) -> Tables:
    ours = rows[[name for name in rows if column_name(str(name))]]
    yield _adopt(pa.Table.from_pandas(ours, preserve_index=False), 0)


def _typed(text: pa.Table, name: str, decimal: str) -> pa.ChunkedArray:
    kind, column = column_type(name), text[name]
    if pa.types.is_boolean(kind):
        words = pc.utf8_lower(pc.utf8_trim_whitespace(column))
        true = pc.match_substring_regex(words, r"^(true|1(\.0)?)$")
        return pc.if_else(pc.equal(words, ""), None, true)
    if name == "outline":
        column = pc.utf8_trim(column, ' "')
        return pc.if_else(pc.is_in(column, pa.array(["", "NA"])), None, column)
    return column if pa.types.is_string(kind) else numbers(text, name, decimal)


def _adopt(table: pa.Table, rows_before: int) -> pa.Table:
    """Lines count as they would in CSV, from the header."""
    table = table.select([name for name in table.column_names if column_name(name)])
    table = table.rename_columns(list(map(column_name, table.column_names)))
    return complete(table.append_column(LINE, [np.arange(len(table)) + rows_before + 2]))
