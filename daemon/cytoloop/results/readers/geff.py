"""GEFF, as `export` and napari's track editors write it."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cytoloop.extras import needs_extra
from cytoloop.formats.units import MICROMETRES, SECONDS, unit_size
from cytoloop.results.polygons import Polygons
from cytoloop.results.readers.graph import find_rows, graph_table
from cytoloop.results.schema import Tables, column_name


def is_geff(folder: Path) -> bool:
    return _group(folder) is not None


def read_geff(folder: Path) -> Tables:
    with needs_extra("zarr", "Reading GEFF"):
        from geff.core_io import read_to_memory

    graph = read_to_memory(_group(folder))
    metadata, properties = graph["metadata"], graph["node_props"]
    times, space = (
        [a for a in metadata.axes or () if a.type == kind] for kind in ("time", "space")
    )
    if len(times) != 1 or len(space) < 2:
        raise ValueError("its axes must include one of time and two of space")
    names = [axis.name.lower()[-1:] for axis in space]
    x, y = (names.index(a) if a in names else default for a, default in (("x", -1), ("y", -2)))
    columns = {name: _values(each) for name, each in properties.items() if each["values"].ndim == 1}
    nodes = pd.DataFrame({n: v for n, v in columns.items() if _is_measure(n, properties[n])})
    nodes = nodes.assign(x=columns[space[x].name], y=columns[space[y].name])
    nodes = nodes.assign(**_timing(columns[times[0].name], times[0], "time" in nodes))
    if micrometres := _size(space[x], MICROMETRES):
        nodes["pixel_size"] = micrometres
    if "cell" not in nodes:
        nodes["cell"] = columns.get((metadata.track_node_props or {}).get("tracklet", ""), np.nan)
    if metadata.polygon in properties:
        polygons = _polygons(properties[metadata.polygon], len(space), x, y)
        nodes["outline"] = polygons.moved(nodes.x.to_numpy(), nodes.y.to_numpy()).column()
        if "width" not in nodes:
            nodes[["width", "height"]] = polygons.sizes()
    elif metadata.sphere in columns and "width" not in nodes:
        nodes["width"] = nodes["height"] = 2 * columns[metadata.sphere]
    ours = metadata.extra.get("cytoloop", {})
    nodes["stream"] = ours.get("stream")
    nodes["frame_height"], nodes["frame_width"] = ours.get("shape", (None, None))
    yield graph_table(nodes, find_rows(graph["node_ids"], graph["edge_ids"]))


def _group(folder: Path) -> Path | None:
    """The graph may be one group of a larger store, beside its images."""
    groups = (path.parent.parent for p in ("nodes/ids", "*/nodes/ids") for path in folder.glob(p))
    return next(groups, None)


def _is_measure(name: str, described: Any) -> bool:
    """Another program's `label` is a number in its masks, and no name."""
    if name in ("label", "state", "fate", "flaw", "ground"):
        return described["values"].dtype.kind in "OUT"
    return column_name(name) == name and name not in ("step", "stream", "outline", "empty_frames")


def _values(described: Any) -> pd.Series:
    values, missing = described["values"], described["missing"]
    column = pd.Series(values.astype(object) if values.dtype.kind in "UT" else values)
    return column if missing is None else column.mask(missing)


def _size(axis: Any, sizes: dict[str, float]) -> float | None:
    """One step along an axis, in micrometres or seconds."""
    if axis.scale and (size := unit_size(axis.scaled_unit, sizes)):
        return axis.scale * size
    return unit_size(axis.unit, sizes)


def _timing(values: pd.Series, axis: Any, stamped: bool) -> dict[str, pd.Series]:
    """Where the axis is not in frames, the distinct times are numbered."""
    in_frames = not unit_size(axis.unit, SECONDS) and (values % 1 == 0).all()
    timing = {"frame": values if in_frames else values.rank(method="dense") - 1}
    if seconds := _size(axis, SECONDS):
        return timing if stamped and axis.name != "time" else timing | {"time": values * seconds}
    return timing | {"time": values * np.nan} if axis.name == "time" else timing


def _polygons(described: Any, axes: int, x: int, y: int) -> Polygons:
    missing = described["missing"]
    return Polygons.of_arrays(
        [
            corners.reshape(-1, axes)[: 0 if missing is not None and missing[row] else None, [x, y]]
            for row, corners in enumerate(described["values"])
        ]
    )
