"""From tracks to the cells of a message."""

import numpy as np

from cytoloop.tracking.default.confidence import SURE
from cytoloop.tracking.default.tracks import Tracks
from cytoloop_client.messages import Cell


def as_cells(tracks: Tracks, diameter: float) -> list[Cell]:
    """The tracks that have ids, in pixels rounded to hundredths."""
    boxes = np.concatenate((tracks.position[:, None].view(float), np.exp(tracks.size)), 1)
    boxes = np.rint(boxes * (100 * diameter)) / 100
    columns = tracks.cell, tracks.parent, boxes, tracks.confidence, tracks.unseen, tracks.updated
    return [
        Cell(
            *(cell, parent, None, x, y, width, height, round(sure * 1000) / 1000),
            "lost" if unseen else "tracking" if sure >= SURE else "uncertain",
            updated,
        )
        for cell, parent, (x, y, width, height), sure, unseen, updated in zip(
            *[column.tolist() for column in columns], strict=True
        )
        if cell
    ]
