"""Tracks in the form that napari's tracks layer takes. This does not import napari."""

from typing import Any

import numpy as np

from cytoloop.results.lineage import Lineage
from cytoloop.results.paths import Source
from cytoloop.results.sources import open_streams


def napari_tracks(
    source: Source, run: str | None = None, stream: str | None = None
) -> tuple[np.ndarray, dict[str, Any]]:
    """One stream's `data` and `options` for `viewer.add_tracks(data, **options)`."""
    with open_streams(source, run, stream, outlines=False) as streams:
        if len(streams) > 1:
            raise ValueError(f"choose a stream: {', '.join(each.name for each in streams)}")
        rows = streams[0].seen()
        lineage = Lineage(rows)
        if not len(lineage.cells):
            raise ValueError("there are no cells, and napari cannot show an empty tracks layer")
        data = np.stack([rows[name][lineage.order] for name in ("cell", "step", "y", "x")], axis=1)
        features = {
            "family": np.repeat(lineage.founders(), lineage.lengths),
            "confidence": rows["confidence"][lineage.order],
        }
    born = lineage.mother >= 0
    mothers = lineage.cells[lineage.mother[born], None]
    graph = dict(zip(lineage.cells[born].tolist(), mothers.tolist(), strict=True))
    return data, {"name": f"tracks ({rows.name})", "graph": graph, "features": features}
