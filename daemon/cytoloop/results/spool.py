"""Tables that wait in a temporary file, so that a run of any length fits in memory."""

import tempfile
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa


class Part(NamedTuple):
    """One stored table, and its place in the file in bytes."""

    start: int
    size: int
    rows: int
    columns: list[str]


class Spool(AbstractContextManager["Spool"]):
    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._path = Path(self._folder.name, "rows.arrow")

    def __exit__(self, *error: object) -> None:
        self._folder.cleanup()

    def store(self, table: pa.Table) -> Part:
        packed = pa.BufferOutputStream()
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with pa.ipc.new_file(packed, table.schema, options=options) as writer:
            writer.write_table(table)
        with self._path.open("ab") as file:
            return Part(file.tell(), file.write(packed.getvalue()), len(table), table.column_names)

    def load(self, part: Part, names: Sequence[str] = ()) -> pa.Table:
        """Some of a part's columns; all of them if none is named."""
        fields = list(map(part.columns.index, names))
        options = pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
        with pa.memory_map(str(self._path)) as file:
            file.seek(part.start)
            return pa.ipc.open_file(file.read_buffer(part.size), options=options).read_all()
