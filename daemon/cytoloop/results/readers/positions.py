"""Positions, as the engine gives them and the record holds them."""

from collections.abc import Iterable, Iterator
from itertools import chain
from operator import attrgetter

import numpy as np
import pyarrow as pa

from cytoloop.results.schema import Tables, column_type, complete
from cytoloop.results.spool import Spool
from cytoloop_client.messages import Cell, Positions
from cytoloop_client.table import COLUMNS, TableFrame, Tabulator

_PART_ROWS = 5_000
_OF_CELL = [name for name in COLUMNS if name in Cell.__struct_fields__ and name != "outline"]


def read_messages(positions: Iterable[Positions]) -> Tables:
    """The parts wait on disk, because a channel's columns may turn up on any frame."""
    with Spool() as spool:
        parts = [spool.store(_tabulate(frames)) for frames in _in_parts(positions)]
        names = dict.fromkeys(chain.from_iterable(part.columns for part in parts))
        for part in parts:
            table = spool.load(part)
            absent = pa.nulls(len(table), pa.float64())
            yield complete(pa.table({n: table[n] if n in part.columns else absent for n in names}))


def _in_parts(positions: Iterable[Positions]) -> Iterator[list[TableFrame]]:
    tabulator = Tabulator()
    part: list[TableFrame] = []
    rows = 0
    for message in positions:
        part += tabulator.add(message)
        rows += len(message.cells)
        if rows >= _PART_ROWS:
            yield part
            part, rows = [], 0
    yield part + tabulator.finish()


def _tabulate(frames: list[TableFrame]) -> pa.Table:
    messages = [frame.positions for frame in frames]
    cells = [cell for message in messages for cell in message.cells]
    counts = np.array([len(message.cells) for message in messages], int)
    of_frame = {
        **{
            name: [getattr(message, name) for message in messages]
            for name in ("stream", "frame", "time", "pixel_size", "flaw", "ground")
        },
        "step": [frame.step for frame in frames],
        "drift_x": [frame.drift[0] for frame in frames],
        "drift_y": [frame.drift[1] for frame in frames],
        "frame_width": [message.shape[1] for message in messages],
        "frame_height": [message.shape[0] for message in messages],
    }
    of_cell = {
        **{name: list(map(attrgetter(name), cells)) for name in _OF_CELL},
        "fate": [frame.fates.get(cell.cell) for frame in frames for cell in frame.positions.cells],
        "empty_frames": [note for frame in frames for note in frame.notes()],
        "outline": [outline for frame in frames for outline in frame.outlines()],
    }
    for frame, end in zip(frames, counts.cumsum().tolist(), strict=True):
        for name, means in frame.signals().items():
            if name not in of_cell:
                of_cell[name] = [None] * len(cells)
            of_cell[name][end - len(means) : end] = means
    owners = np.arange(len(frames)).repeat(counts)
    columns = {n: pa.array(values, column_type(n)).take(owners) for n, values in of_frame.items()}
    return pa.table(columns | {n: pa.array(v, column_type(n)) for n, v in of_cell.items()})
