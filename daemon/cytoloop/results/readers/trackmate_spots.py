"""The table of spots that TrackMate exports, which names their tracks but not their links."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from cytoloop.formats.sheet import Layout, find_layout
from cytoloop.results.readers.graph import find_rows, graph_table
from cytoloop.results.readers.text_columns import numbers, read_numbers, text_columns, title_rows
from cytoloop.results.readers.trackmate import PLACE, is_read, spot_columns
from cytoloop.results.schema import LINE, Tables, refuse

HEADINGS = [(f"track{s}id", f"position{s}x", f"position{s}y", "frame") for s in "_ "]
_EDGE_HEADINGS = ("spot_source_id", "spot_target_id")


def read_spots(path: Path, layout: Layout) -> Tables:
    """The links come from the table of edges beside it or, failing that, are inferred."""
    keys = {at: name.upper().replace(" ", "_") for at, name in enumerate(layout.headings) if name}
    keys = dict(sorted(keys.items(), key=lambda item: item[1] != "FRAME"))
    text = pa.concat_tables(text_columns(path, layout, keys))
    titles = title_rows(text, "FRAME")
    text = text.slice(len(titles))
    measures = [key for key in keys.values() if key != "LABEL" and is_read(key)]
    table = pa.table({key: numbers(text, key, layout.decimal) for key in measures})
    for key in PLACE:
        refuse(text, table[key].is_null(), key, "must be a number")
    spots = table.append_column(LINE, text[LINE]).to_pandas()
    if "LABEL" in keys.values():
        spots["name"] = text["LABEL"].to_pandas()
    spots = spots[spots.TRACK_ID.notna()].reset_index(drop=True)
    names, units = (titles[0], titles[-1]) if titles else ({}, {})
    length = units.get("POSITION_X")
    known = spots.get("PIXEL_SIZE", pd.Series(np.nan)).median() if length != "(pixel)" else np.nan
    nodes = spot_columns(spots, names, known if known > 0 else 1.0, length, units.get("POSITION_T"))
    links = _saved_links(path, spots)
    yield graph_table(nodes, _inferred_links(nodes, spots.TRACK_ID) if links is None else links)


def _saved_links(path: Path, spots: pd.DataFrame) -> np.ndarray | None:
    edges = path.with_name("edges".join(path.name.rsplit("spots", 1)))
    if edges == path or not edges.is_file() or "ID" not in spots:
        return None
    ends = read_numbers(edges, find_layout(edges, _EDGE_HEADINGS), _EDGE_HEADINGS, titled=True)
    links = find_rows(spots.ID.to_numpy(), ends[list(_EDGE_HEADINGS)].to_numpy())
    return links if len(links) else None


def _inferred_links(nodes: pd.DataFrame, tracks: pd.Series) -> np.ndarray:
    """Within a track, each spot continues the nearest branch, or else divides from one."""
    order = np.lexsort([nodes.frame, tracks])
    frames, track = nodes.frame.to_numpy()[order], tracks.to_numpy()[order]
    same_track = np.diff(track) == 0
    branched = np.unique(track[1:][same_track & (np.diff(frames) == 0)])
    plain = same_track & ~np.isin(track[1:], branched)
    links = list(zip(order[:-1][plain], order[1:][plain], strict=True))
    known = nodes.reindex(columns=["frame", "x", "y", "width", "cell", "parent"])
    for _, family in known[tracks.isin(branched)].groupby(tracks):
        links += _family_links(family)
    return np.array(links, int).reshape(-1, 2)


def _family_links(family: pd.DataFrame) -> list[tuple[int, int]]:
    """Cheapest first. The cost is the distance; a second daughter or a gap adds a cell's width."""
    frame, x, y, width, cell, parent = family.to_numpy(float).T
    places, penalty = x + 1j * y, np.nan_to_num(width, nan=0.0).mean()
    links, ends = [], np.empty(0, int)
    for _, spots in sorted(family.groupby("frame").indices.items()):
        costs = abs(places[spots, None] - places[ends])
        costs += penalty * (frame[spots[0]] - frame[ends] > 1)
        costs[(cell[spots, None] == cell[ends]) | (parent[spots, None] == cell[ends])] = -np.inf
        continued, linked = np.zeros(len(ends), bool), set()
        for offer in np.argsort(np.hstack([costs, costs + penalty]), axis=None, kind="stable"):
            spot, second, end = np.unravel_index(offer, (len(spots), 2, len(ends)))
            if spot not in linked and (second or not continued[end]):
                links.append((family.index[ends[end]], family.index[spots[spot]]))
                continued[end] = True
                linked.add(spot)
                if len(linked) == len(spots):
                    break
        ends = np.concatenate([ends[~continued], spots])
    return links
