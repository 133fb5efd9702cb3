"""From sightings and the links between them, as editors save a lineage, to the tracks table."""

import numpy as np
import pandas as pd
import pyarrow as pa

from cytoloop.results.schema import complete


def find_rows(ids: np.ndarray, links: np.ndarray) -> np.ndarray:
    """Links between ids as links between rows, less those to an id that is not there."""
    index = pd.Index(ids)
    if not index.is_unique:
        raise ValueError(f"two spots have the id {index[index.duplicated()][0]:.0f}")
    rows = index.get_indexer(links.ravel()).reshape(-1, 2)
    return rows[(rows >= 0).all(1)]


def graph_table(nodes: pd.DataFrame, links: np.ndarray) -> pa.Table:
    """`nodes` has the table's columns, and `links` pairs of its rows in either order.

    The links decide who is who. A `cell` in `nodes` is only the id that a cell would like to
    keep, since an editor leaves stale ones on the spots that it relinks.
    """
    nodes = nodes.reset_index(drop=True)
    previous = _previous(nodes, links)
    linked = previous >= 0
    divides = np.bincount(previous[linked], minlength=len(nodes)) > 1
    continues = linked & ~divides[previous]
    first = np.where(continues, previous, np.arange(len(nodes)))
    while (first[first] != first).any():
        first = first[first]
    wanted = nodes.get("cell", pd.Series(np.nan, nodes.index)).astype(float)
    cells = _choose_ids(first, wanted, nodes.frame)
    parents = np.where(linked[first], cells[previous[first]], 0)
    if "label" in nodes:
        own = (wanted == cells) | ~wanted.notna().any()
        nodes["label"] = nodes.label.where(
            own, nodes.label.where(own).groupby(cells).transform("last")
        )
    last = ~np.isin(np.arange(len(nodes)), previous)
    ending = nodes.get("fate", pd.Series(None, nodes.index, object))
    fates = ending.astype(object).where(last & (ending != "divided"), None).mask(divides, "divided")
    rows = nodes.assign(cell=cells, parent=parents, fate=fates).sort_values("frame", kind="stable")
    return complete(pa.Table.from_pandas(rows, preserve_index=False))


def _previous(nodes: pd.DataFrame, links: np.ndarray) -> np.ndarray:
    """Each row's row before. Where two cells merge, the nearer goes on and the other ends."""
    frames, places = nodes.frame.to_numpy(), nodes.x.to_numpy() + 1j * nodes.y.to_numpy()
    links = np.take_along_axis(links, np.argsort(frames[links], axis=1), axis=1)
    earlier, later = links[frames[links[:, 0]] < frames[links[:, 1]]].T
    order = np.argsort(abs(places[later] - places[earlier]), kind="stable")
    rows, nearest = np.unique(later[order], return_index=True)
    previous = np.full(len(nodes), -1)
    previous[rows] = earlier[order][nearest]
    return previous


def _choose_ids(first: np.ndarray, wanted: pd.Series, frames: pd.Series) -> np.ndarray:
    """The earliest cell that wants an id gets it. `first` is the first row of each row's cell."""
    in_time = np.argsort(frames.to_numpy(), kind="stable")
    ids = wanted.where(wanted > 0).iloc[in_time].groupby(first[in_time], sort=False).first()
    new = ids.isna() | ids.duplicated()
    ids[new] = np.nanmax(wanted.to_numpy(), initial=0) + 1 + np.arange(new.sum())
    return ids.loc[first].to_numpy(np.int64)
