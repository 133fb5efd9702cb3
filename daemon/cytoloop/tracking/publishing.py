"""From tracks to the cells of a message."""

import numpy as np

from cytoloop.tracking.detect.detections import Detections, View
from cytoloop.tracking.detect.outlines import trace
from cytoloop.tracking.detect.regions import Regions
from cytoloop.tracking.lineage.lives import Lives
from cytoloop.tracking.link.linker import Links
from cytoloop.tracking.neighbours import near_pairs
from cytoloop.tracking.parameters import NEWBORN_FRAMES, SURE
from cytoloop_client.messages import Cell

_CELL_LIKE = 0.4  # a score
_DIGITS = 10.0 ** np.array([2, 2, 2, 2, 3, 1, 2, 2, 1, 2])[:, None]


def as_cells(
    links: Links,
    lives: Lives,
    rows: np.ndarray,
    view: View | None,
    shape: tuple[int, ...],
    flawed: bool,
) -> list[Cell]:
    """These tracks, with their outlines and what is measured from those, rounded."""
    if not len(rows):
        return []
    outlines = trace(*_with_fragments(links, lives, rows, view), shape)
    shapes, lost = outlines.shapes(), lives.lost[rows]
    confidence = links.confidence[rows] * np.where(lives.dead[rows], 0.5, 1)
    sure = (confidence >= SURE) & (not flawed)
    columns = (
        *(shapes.centre.real, shapes.centre.imag, *shapes.extent.T, confidence),
        *(shapes.area, *shapes.axes.T, shapes.orientation, lives.mitosis[rows]),
    )
    numbers = (np.rint(np.array(columns) * _DIGITS) / _DIGITS).T.tolist()
    corners = (np.rint(outlines.corners.view(float) * 10) / 10).reshape(-1, 2).tolist()
    facts = lives.cell[rows], lives.parent[rows], lost, sure, links.updated[rows]
    cells = []
    for values, start, stop, (cell, parent, is_lost, is_sure, updated) in zip(
        numbers,
        outlines.starts.tolist(),
        outlines.starts[1:].tolist(),
        zip(*[column.tolist() for column in facts], strict=True),
        strict=False,
    ):
        state = "lost" if is_lost else "tracking" if is_sure else "uncertain"
        cells.append(each := Cell(cell, parent, None, *values[:5], state, updated))  # type: ignore[call-arg]
        each.mitosis = values[9]
        if not is_lost:
            each.area, each.major_axis, each.minor_axis, each.orientation = values[5:9]
            each.outline = corners[start:stop]
    return cells


def _with_fragments(
    links: Links, lives: Lives, rows: np.ndarray, view: View | None
) -> tuple[Regions | None, Detections]:
    """These tracks' regions, each with the detections of its group that are no cell themselves."""
    cells = links.cells.take(rows)
    if view is None or not (cells.attachment * cells.region > 0).any():
        return view.regions if view else None, cells
    groups, labels = view.detections.group, np.arange(1, len(view.detections) + 1)
    distinct = (links.history.detections > NEWBORN_FRAMES) & (links.history.score > _CELL_LIKE)
    shown = links.cells.region[(lives.cell > 0) | distinct]
    owner = np.zeros(groups.max() + 1, int)
    owner[cells.group[cells.region > 0]] = cells.region[cells.region > 0]
    spare = (owner[groups] > 0) & (groups > 0) & ~np.isin(labels, shown)
    regions, renumbered = view.regions.united(np.where(spare, owner[groups], labels))
    cells.region[:] = renumbered[cells.region]
    return regions, cells


def hidden_neighbours(
    links: Links, lives: Lives, regions: Regions, shape: tuple[int, ...]
) -> list[np.ndarray]:
    """The outlines of the hidden cells that may reach into a published one's surroundings."""
    cells = links.cells
    (hidden,) = (
        (lives.cell == 0) & (cells.region > 0) & (cells.score > _CELL_LIKE) & (cells.attachment < 0)
    ).nonzero()
    if len(hidden) and lives.cell.any():
        (shown,) = lives.cell.nonzero()
        reach = 1.5 * cells.radius[shown] + 1.2 * cells.size[shown]
        hidden = np.unique(hidden[near_pairs(cells.centre[shown], cells.centre[hidden], reach)[1]])
        if len(hidden):
            polygons = trace(regions, cells.take(hidden), shape).polygons()
            return [polygon.view(float).reshape(-1, 2) for polygon in polygons]
    return []
