"""One field of view's rows, kept on disk and loaded a column at a time."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from natsort import natsorted

from cytoloop.results.schema import Tables
from cytoloop_client.messages import DEFAULT_STREAM

_ROWS_AT_ONCE = 50_000


@dataclass(frozen=True)
class Stream:
    """`stream["x"]` is a column of numbers in order of time, with NaN for the unknown."""

    name: str
    schema: pa.Schema
    _spool: Path
    _batches: list[int]
    _rows: np.ndarray | slice

    def __getitem__(self, name: str) -> np.ndarray:
        return self._load(name).to_numpy()[self._rows]

    def text(self, name: str) -> pd.Categorical:
        return self._load(name).dictionary_encode().to_pandas().array[self._rows]

    def seen(self) -> "Stream":
        """Without the rows of lost cells, which hold only a guess."""
        seen = self.text("state") != "lost"
        stored = np.arange(len(seen)) if isinstance(self._rows, slice) else self._rows
        return replace(self, _rows=stored[seen])

    @cached_property
    def pixel_size(self) -> float | None:
        """Micrometres to a pixel, if that is known and never changes."""
        sizes = self["pixel_size"]
        sizes = np.unique(sizes[sizes > 0])
        return float(sizes[0]) if len(sizes) == 1 else None

    @cached_property
    def shape(self) -> tuple[int, int]:
        """The frames' height and width or, failing that, enough to hold every cell."""
        height, width = (
            np.nanmax(self[f"frame_{side}"], initial=0)
            or np.max(self[axis] + np.nan_to_num(self[side]) / 2, initial=0) + 1.5
            for axis, side in (("y", "height"), ("x", "width"))
        )
        return int(height), int(width)

    @cached_property
    def interval(self) -> float | None:
        """The usual seconds from one frame to the next, if most time stamps advance."""
        intervals = self._intervals()
        return float(np.median(intervals[intervals > 0])) if _mostly(intervals > 0) else None

    def seconds(self) -> np.ndarray | None:
        """Each row's time. If some stamps are missing or run backwards, evenly spaced ones."""
        if self.interval is None:
            return None
        if (self._intervals() > 0).all():
            return self["time"]
        even = self["step"] * self.interval
        return even + np.nanmedian(self["time"] - even)

    def _intervals(self) -> np.ndarray:
        steps = self["step"]
        starts = run_starts(steps)
        return np.diff(self["time"][starts]) / np.diff(steps[starts])

    def _load(self, name: str) -> pa.ChunkedArray:
        only = pa.ipc.IpcReadOptions(included_fields=[self.schema.get_field_index(name)])
        with pa.OSFile(str(self._spool)) as file:
            reader = pa.ipc.open_file(file, options=only)
            parts = [reader.get_batch(index)[0] for index in self._batches]
        return pa.chunked_array(parts, self.schema.field(name).type)


@contextmanager
def split_streams(tables: Tables) -> Iterator[list[Stream]]:
    """Sort a table's rows into streams. A table without rows gives one empty stream."""
    with tempfile.TemporaryDirectory() as scratch:
        spool = Path(scratch, "rows.arrow")
        schema, batches = _spool(tables, spool)
        yield [
            _in_order(Stream(name, schema, spool, batches[name], slice(None)))
            for name in natsorted(batches) or [DEFAULT_STREAM]
        ]


def run_starts(values: np.ndarray) -> np.ndarray:
    """Where each run of equal values begins."""
    return np.flatnonzero(np.diff(values, prepend=values[:1] - 1))


def each_row(*columns: np.ndarray) -> Iterator[tuple[Any, ...]]:
    """Zip long columns into rows of plain Python values."""
    for start in range(0, len(columns[0]), _ROWS_AT_ONCE):
        part = (column[start : start + _ROWS_AT_ONCE].tolist() for column in columns)
        yield from zip(*part, strict=True)


def _spool(tables: Tables, path: Path) -> tuple[pa.Schema, dict[str, list[int]]]:
    """Store the rows in batches of one stream each, and note which batches are whose."""
    first = next(tables)
    batches: dict[str, list[int]] = defaultdict(list)
    options = pa.ipc.IpcWriteOptions(compression="lz4")
    with pa.ipc.new_file(str(path), first.schema, options=options) as writer:
        for table in chain([first], tables):
            names = table["stream"].to_pandas()
            table = table.combine_chunks()
            for name, rows in names.groupby(names).indices.items():
                batches[name].append(writer.stats.num_record_batches)
                writer.write_table(table.take(rows))
    return first.schema, batches


def _in_order(stream: Stream) -> Stream:
    steps = stream["step"]
    if (np.diff(steps) >= 0).all():
        return stream
    return replace(stream, _rows=np.argsort(steps, kind="stable"))


def _mostly(flags: np.ndarray) -> bool:
    return bool(2 * flags.sum() > len(flags))
