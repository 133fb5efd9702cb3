"""From tracks to the cells of a message."""

import numpy as np

from cytoloop.tracking.arithmetic import length
from cytoloop.tracking.compiled import compiled
from cytoloop.tracking.detect.detections import Detections, View
from cytoloop.tracking.detect.maps import NO_MAPS
from cytoloop.tracking.detect.outlines import trace
from cytoloop.tracking.detect.regions import NO_REGIONS, Regions
from cytoloop.tracking.lineage.lives import Lives
from cytoloop.tracking.link.heads import Heads
from cytoloop.tracking.link.identity import Identities
from cytoloop.tracking.link.linker import Links
from cytoloop.tracking.parameters import SURE
from cytoloop.tracking.steadying import Centres, steady
from cytoloop.tracking.table import Column, Indices, Table
from cytoloop_client.messages import Cell
from cytoloop_client.outlines import Outline

_CELL_LIKE = 0.4  # a score


class Facts(Table):
    """Rounded for publication."""

    cell = Column(np.int64)
    parent = Column(np.int64)
    confidence = Column(np.float64)
    mitosis = Column(np.float64)
    lost = Column(bool)
    updated = Column(bool)


def as_cells(
    links: Links,
    lives: Lives,
    centres: Centres,
    rows: Indices,
    view: View | None,
    shape: tuple[int, ...],
    flawed: bool,
) -> list[Cell]:
    """These tracks, with their outlines and what is measured from those."""
    regions, maps = (
        view.regions if view else NO_REGIONS,
        view.maps if view and not flawed else NO_MAPS,
    )
    polygons, cells = trace(regions, links.cells, rows, shape), []
    steady(shapes := polygons.shapes(), rows, centres, lives.lost, maps.grid, maps.inputs)
    _gather(facts := Facts(len(rows)), rows, lives, links.identities, links.heads)
    each = zip(facts.rows.tolist(), shapes.rows.tolist(), polygons.outlines(), strict=True)
    for (number, parent, confidence, mitosis, lost, updated), shaped, outline in each:
        state = "lost" if lost else "uncertain" if flawed or confidence < SURE else "tracking"
        cells.append(cell := Cell(number, parent, None, *shaped[:4], confidence, state, updated))  # type: ignore[call-arg]
        cell.mitosis = mitosis
        if not lost:
            cell.area, cell.major_axis, cell.minor_axis, cell.orientation = shaped[4:]
            cell.outline = outline
    return cells


def hidden_neighbours(
    links: Links, lives: Lives, regions: Regions, shape: tuple[int, ...]
) -> list[Outline]:
    """The outlines of the hidden cells that may reach into a published one's surroundings."""
    rows = _hidden_nearby(lives, links.cells)
    return [*trace(regions, links.cells, rows, shape).outlines()] if len(rows) else []


@compiled
def _gather(
    facts: Facts, rows: Indices, lives: Lives, identities: Identities, heads: Heads
) -> None:
    for index, row in enumerate(rows):
        own, life = facts[index], lives[row]
        own.cell, own.parent, own.lost, own.updated = (
            life.cell,
            life.parent,
            life.lost,
            heads[row].updated,
        )
        own.confidence = round(identities[row].confidence * (500 if life.dead else 1000)) / 1000
        own.mitosis = round(life.mitosis * 100) / 100


@compiled
def _hidden_nearby(lives: Lives, cells: Detections) -> Indices:
    rows, count = np.empty(len(cells), np.intp), 0
    for row, hidden in enumerate(cells):
        if lives[row].cell or not hidden.region or hidden.score <= _CELL_LIKE:
            continue
        for other, shown in enumerate(cells):
            reach = 1.5 * shown.radius + 1.2 * shown.diameter
            if lives[other].cell and length(hidden.centre - shown.centre) < reach:
                rows[count] = row
                count += 1
                break
    return rows[:count]
