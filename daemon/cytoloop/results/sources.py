"""The rows of a run or a table, read a part at a time."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from natsort import natsorted

from cytoloop.formats.table import write_table
from cytoloop.results.csv_rows import read_csv_rows
from cytoloop.results.schema import REQUIRED, Tables, column_name, complete
from cytoloop.service.record import find_run, read_positions
from cytoloop_client.messages import Positions

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Iterable[Positions]

_PART_ROWS = 100_000


def read_tracks(source: Source, run: str | None = None, stream: str | None = None) -> pd.DataFrame:
    """The tracks table: a row for each cell on each frame."""
    return pa.concat_tables(read_rows(source, run, stream)).to_pandas()


def read_rows(source: Source, run: str | None = None, stream: str | None = None) -> Tables:
    tables = _all_rows(source, run)
    return _in_parts(tables if stream is None else _only(stream, tables))


def run_folder(source: Source, run: str | None) -> Path | None:
    """The folder of the run that a source means, unless the source is a table."""
    if isinstance(source, str | os.PathLike) and Path(source).is_dir():
        return find_run(Path(source), run)
    if run is not None:
        raise ValueError("a run can be chosen only from a data folder, not from a table")
    return None


def check_spares_source(source: Source, path: Path) -> None:
    if isinstance(source, str | os.PathLike) and path.exists() and path.samefile(source):
        raise ValueError(f"{path} is what is being read; choose another name for the output")


def _all_rows(source: Source, run: str | None) -> Tables:
    if folder := run_folder(source, run):
        return _tabulate(read_positions(folder))
    if isinstance(source, pd.DataFrame):
        ours = source[[name for name in source if column_name(str(name))]]
        return iter([_adopt(pa.Table.from_pandas(ours, preserve_index=False))])
    if not isinstance(source, str | os.PathLike):
        return _tabulate(source)
    path = Path(source)
    return _parquet_rows(path) if path.suffix.lower() == ".parquet" else read_csv_rows(path)


def _tabulate(positions: Iterable[Positions]) -> Tables:
    """Go by way of a file, because a channel's column may turn up on any frame."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        path = Path(scratch, "tracks.csv")
        write_table(positions, path)
        yield from read_csv_rows(path)


def _parquet_rows(path: Path) -> Tables:
    try:
        with pq.ParquetFile(path, pre_buffer=False) as file:
            yield _adopt(file.schema_arrow.empty_table())
            yield from (_adopt(pa.table(batch)) for batch in file.iter_batches())
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _adopt(table: pa.Table) -> pa.Table:
    table = table.rename_columns([column_name(name) or name for name in table.column_names])
    if missing := [name for name in REQUIRED if name not in table.column_names]:
        raise ValueError(f"a tracks table needs the column {' and '.join(missing)}")
    return complete(table)


def _only(stream: str, tables: Tables) -> Tables:
    names = set()
    for table in tables:
        names.update(table["stream"].unique().to_pylist())
        yield table.filter(pc.field("stream") == stream)
    if stream not in names:
        known = ", ".join(natsorted(names)) or "none"
        raise ValueError(f"there is no stream {stream!r}; streams with cells: {known}")


def _in_parts(tables: Tables) -> Tables:
    """Gather small tables into parts that are worth compressing."""
    part: list[pa.Table] = []
    rows = 0
    for table in tables:
        if rows >= _PART_ROWS:
            yield pa.concat_tables(part)
            part, rows = [], 0
        part.append(table)
        rows += len(table)
    yield pa.concat_tables(part)
