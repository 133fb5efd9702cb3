"""The tables of btrack and of napari's track editors."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from cytoloop.formats.sheet import Layout
from cytoloop.results.readers.graph import find_rows, graph_table
from cytoloop.results.readers.text_columns import read_numbers, text_columns
from cytoloop.results.schema import LINE, Tables, complete

HEADINGS = [(ids, time, "x", "y") for ids in ("id", "track_id") for time in ("t", "frame", "time")]
_BTRACK = "ID t x y "


def spaced_layout(path: Path) -> Layout | None:
    """By default btrack separates with spaces."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        header = file.readline(10_000).strip()
    if not f"{header} ".startswith(_BTRACK):
        return None
    return Layout(" ", 0, header.lower().split(" "), header.split(" "), ".")


def read_tracker_table(path: Path, layout: Layout) -> Tables:
    """With `parent_id`, an `id` is one sighting's and names the one before; else it is a cell's."""
    time = next(name for name in ("frame", "t", "time") if name in layout.headings)
    wanted = [time, "x", "y", "id", "track_id", "parent", "parent_track_id", "parent_id"]
    rows = read_numbers(path, layout, wanted).rename(columns={time: "frame"})
    nodes = rows[["frame", "x", "y", LINE]].assign(cell=rows.get("track_id", rows.get("id")))
    if {"id", "parent_id"} <= set(rows) and rows.id.is_unique:
        links = find_rows(rows.id.to_numpy(), rows[["parent_id", "id"]].dropna().to_numpy())
        yield graph_table(nodes.assign(cell=rows.get("track_id", np.nan)), links)
        return
    parents = (rows[name] for name in ("parent", "parent_track_id", "parent_id") if name in rows)
    nodes = nodes.assign(parent=next(parents, np.nan))
    if "dummy" in layout.headings:
        nodes["state"] = np.where(nodes[LINE].isin(_dummies(path, layout)), "lost", "tracking")
    yield complete(pa.Table.from_pandas(nodes, preserve_index=False))


def _dummies(path: Path, layout: Layout) -> pd.Series:
    """The lines on which btrack filled a gap with a guess."""
    place = {layout.headings.index("dummy"): "dummy"}
    rows = pa.concat_tables(text_columns(path, layout, place)).to_pandas()
    return rows[LINE][rows.dummy.str.fullmatch(r" *(true|1(\.0*)?) *", case=False)]
