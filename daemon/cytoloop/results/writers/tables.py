"""The whole tracks table as CSV or Parquet."""

import csv
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from cytoloop.results.schema import Tables, rewrite_text
from cytoloop_client.table import guard

PARQUET_METADATA = {"cytoloop_table_version": "1"}


def write_csv(tables: Tables, path: Path) -> None:
    first = next(tables)
    with path.open("w", encoding="utf-8", newline="") as text:
        csv.writer(text, lineterminator="\n").writerow(map(guard, first.column_names))
    rows_only = pyarrow.csv.WriteOptions(include_header=False)
    with path.open("ab") as file:
        pyarrow.csv.write_csv(rewrite_text(first, guard), file, rows_only)
        for table in tables:
            pyarrow.csv.write_csv(rewrite_text(table, guard), file, rows_only)


def write_parquet(tables: Tables, path: Path) -> None:
    first: pa.Table = next(tables)
    with pq.ParquetWriter(path, first.schema.with_metadata(PARQUET_METADATA)) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
