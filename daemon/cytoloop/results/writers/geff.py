"""GEFF, the graph exchange format: a Zarr group with a node for each cell on each frame."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from cytoloop.extras import needs_extra
from cytoloop.results.lineage import Lineage
from cytoloop.results.schema import intensities
from cytoloop.results.streams import Stream

CONTENTS = (".zattrs", ".zgroup", "nodes", "edges")
_MEASURES = ("time", "width", "height", "stage_x", "stage_y", "confidence")


def write_geff(stream: Stream, path: Path) -> None:
    with needs_extra("zarr", "Writing GEFF"):
        from geff import GeffMetadata
        from geff.core_io._base_write import write_id_arrays, write_props_arrays

    rows = stream.seen()
    lineage = Lineage(rows)
    write_id_arrays(path, np.arange(len(lineage.order)), lineage.links())
    write_props_arrays(path, "edges", {})
    # geff's public writers take every property at once, which needs several times the memory.
    described = {}
    for name, values, missing in _properties(rows, lineage):
        stored: Any = {name: {"values": values, "missing": missing}}
        [described[name]] = write_props_arrays(path, "nodes", stored)
    metadata: dict[str, Any] = {
        "directed": True,
        "axes": _axes(stream),
        "node_props_metadata": described,
        "edge_props_metadata": {},
        "track_node_props": {"tracklet": "tracklet", "lineage": "family"},
        "extra": {"cytoloop": {"stream": stream.name}},
    }
    GeffMetadata(**metadata).write(path)


def _axes(stream: Stream) -> list[dict[str, Any]]:
    def axis(name: str, kind: str, unit: str, scale: float | None, scaled: str) -> dict[str, Any]:
        scaling = {"scale": scale, "scaled_unit": scaled} if scale else {}
        return {"name": name, "type": kind, "unit": unit, **scaling}

    space = (axis(name, "space", "pixel", stream.pixel_size, "micrometer") for name in "yx")
    return [axis("t", "time", "frame", stream.interval, "second"), *space]


def _properties(
    rows: Stream, lineage: Lineage
) -> Iterator[tuple[str, np.ndarray, np.ndarray | None]]:
    """Each property's name, its values, and which of them are missing."""
    yield "t", rows["step"], None
    for name in ("y", "x", "cell"):
        yield name, rows[name], None
    yield "tracklet", lineage.per_row(lineage.unbranched()), None
    yield "family", lineage.per_row(lineage.founders()), None
    for name in (*_MEASURES, *intensities(rows.schema.names)):
        values = rows[name]
        missing = np.isnan(values)
        if not missing.all():
            yield re.sub(r"[^\w -]", "_", name), values, missing if missing.any() else None
    labels = rows.text("label")
    if len(labels.categories):
        texts = np.array([*labels.categories, ""], np.dtypes.StringDType())
        yield "label", texts[labels.codes], labels.isna()
