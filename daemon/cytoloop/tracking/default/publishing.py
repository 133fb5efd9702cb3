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
    cells = [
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
    turn = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    circle = np.stack([np.cos(turn), np.sin(turn)], 1) / 2
    for cell, mitosis in zip(cells, tracks.dividing[tracks.cell > 0].tolist(), strict=True):
        cell.mitosis = round(mitosis, 2)
        if cell.state != "lost":
            cell.outline = (circle * (cell.width, cell.height) + (cell.x, cell.y)).round(1).tolist()
            cell.area = round(np.pi / 4 * cell.width * cell.height, 1)
            cell.minor_axis, cell.major_axis = sorted((cell.width, cell.height))
            cell.orientation = 0.0 if cell.width >= cell.height else 90.0
    return cells
