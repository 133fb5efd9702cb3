"""Columns of a CSV file of any length, also after a spreadsheet has saved it."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cytoloop.formats.sheet import Layout, Row
from cytoloop.results.schema import LINE

_BLOCK_BYTES = 2**21


def text_columns(path: Path, layout: Layout, names: Mapping[int, str]) -> Iterator[pa.Table]:
    """The columns at some places, as text and under new names, with each row's `LINE`.

    Empty rows, comments and repeats of the header are left out.
    """
    if len(set(names.values())) < len(names):
        twice = max(names.values(), key=list(names.values()).count)
        raise ValueError(f"there are two columns headed {twice!r}")
    place, name = next(iter(names.items()))
    for table in _all_rows(path, layout, names):
        first = pc.utf8_trim_whitespace(table[name]).fill_null("")
        keep = pc.not_equal(first, layout.spelled[place])
        if pc.any(pc.equal(first, "")).as_py():
            texts = (table[each].fill_null("") for each in names.values())
            joined = pc.utf8_trim_whitespace(pc.binary_join_element_wise(*texts, ""))
            keep = pc.and_(keep, pc.invert(pc.match_substring_regex(joined, "^(#|$)")))
        yield table if pc.all(keep).as_py() else table.filter(keep)


def numbers(table: pa.Table, name: str, decimal: str) -> pa.ChunkedArray:
    """A column of text as numbers. Those that Arrow cannot read are read one by one."""
    column = table[name]
    with suppress(pa.ArrowInvalid):
        if decimal == ".":
            return column.cast(pa.float64())
        if not pc.any(pc.match_substring(column, ".")).as_py():  # which may group thousands
            return pc.replace_substring(column, ",", ".").cast(pa.float64())
    firsts = table.group_by(name, use_threads=False).aggregate([(LINE, "min")]).drop_null()
    firsts = firsts.sort_by(f"{LINE}_min")
    rows = (
        Row(f"line {first[f'{LINE}_min']}", {name: first[name].strip()}, decimal)
        for first in firsts.to_pylist()
    )
    values = pa.array([row.number(name) if name in row else None for row in rows], pa.float64())
    return values.take(pc.index_in(column, firsts[name].combine_chunks()))


def read_numbers(
    path: Path, layout: Layout, headings: Sequence[str], titled: bool = False
) -> pd.DataFrame:
    """Those of some columns that the file has, with `LINE`. The first must be there."""
    names = {layout.headings.index(name): name for name in headings if name in layout.headings}
    text = pa.concat_tables(text_columns(path, layout, names))
    text = text.slice(len(title_rows(text, headings[0])) if titled else 0)
    columns = {name: numbers(text, name, layout.decimal) for name in names.values()}
    return pa.table(columns | {LINE: text[LINE]}).to_pandas()


def title_rows(text: pa.Table, key: str) -> list[dict[str, str]]:
    """Under its header TrackMate writes up to three more: names, short names and units."""
    titles = []
    for row in text.drop_columns(LINE).slice(0, 3).to_pylist():
        if re.match(r"\s*\d", row[key] or ""):
            break
        titles.append(row)
    return titles


def _all_rows(path: Path, layout: Layout, names: Mapping[int, str]) -> Iterator[pa.Table]:
    """From the header on. Arrow sets aside rows of another length, which are put back here."""
    uneven: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven[row.number] = row.text
        return "skip"

    headings = [names.get(place, f"#{place}") for place in range(len(layout.headings))]
    types = dict.fromkeys(names.values(), pa.string())
    reading = {"skip_rows": layout.header_line, "block_size": _BLOCK_BYTES, "use_threads": False}
    parsing = {"newlines_in_values": True, "ignore_empty_lines": False}
    converting = {"include_columns": types, "null_values": [""], "strings_can_be_null": True}
    line = layout.header_line + 1
    with pyarrow.csv.open_csv(
        path,
        pyarrow.csv.ReadOptions(column_names=headings, **reading),
        pyarrow.csv.ParseOptions(
            delimiter=layout.separator, invalid_row_handler=set_aside, **parsing
        ),
        pyarrow.csv.ConvertOptions(column_types=types, **converting),
    ) as batches:
        for batch in batches:
            lines = np.arange(line, line + len(batch) + len(uneven))
            lines = lines[~np.isin(lines, list(uneven))][: len(batch)]
            line = int(lines.max(initial=line - 1)) + 1
            table = pa.table(batch).append_column(LINE, [lines])
            if among := {number: uneven.pop(number) for number in list(uneven) if number < line}:
                table = pa.concat_tables([table, _evened(among, layout, names)]).sort_by(LINE)
            yield table
    yield _evened(uneven, layout, names)


def _evened(lines: Mapping[int, str], layout: Layout, names: Mapping[int, str]) -> pa.Table:
    width, rows = len(layout.headings), []
    for line, text in lines.items():
        [cells] = csv.reader([text], delimiter=layout.separator, skipinitialspace=True)
        if text.lstrip('" ').startswith("#") and len(cells) < width:
            continue
        if any(map(str.strip, cells[width:])):
            raise ValueError(f"line {line} has more values than there are headings")
        cells += [""] * width
        rows.append({name: cells[place] or None for place, name in names.items()} | {LINE: line})
    schema = dict.fromkeys(names.values(), pa.string()) | {LINE: pa.int64()}
    return pa.Table.from_pylist(rows, pa.schema(schema))
