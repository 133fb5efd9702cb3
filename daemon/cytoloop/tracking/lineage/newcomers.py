"""The tracks that are on trial as arrivals or daughters, and how they lie among the others."""

from typing import NamedTuple

import numpy as np

from cytoloop.tracking import parameters
from cytoloop.tracking.arithmetic import length
from cytoloop.tracking.compiled import compiled, helper
from cytoloop.tracking.detect.detections import Detections
from cytoloop.tracking.lineage.lives import Lives
from cytoloop.tracking.link.history import History
from cytoloop.tracking.link.linker import Links
from cytoloop.tracking.neighbours import near_pairs
from cytoloop.tracking.table import Column, Floats, Indices, Row, Table

_FAR = 3.0  # diameters


class Surroundings(Table):
    """A row for each newcomer. Distances are in its diameters."""

    nearest = Column()  # the gap to a track that is seen
    missing = Column()  # the distance to a cell that has no detection
    waiting = Column(bool)  # it may yet prove to be a daughter


class Newcomers(NamedTuple):
    rows: Indices
    surroundings: Surroundings
    typical: float  # the diameter of the tracks
    # For each pair of one with a track nearby
    first: Indices  # into `rows`
    other: Indices  # the track's row
    gaps: Floats  # between their bodies, in the newcomer's diameters

    @classmethod
    def among(cls, links: Links, lives: Lives, finding: bool) -> "Newcomers | None":
        cells = links.cells
        rows, reaches, typical = _on_trial(lives, cells, links.history, finding)
        if not len(rows):
            return None
        pairs, around = (
            near_pairs(cells.centre[rows], cells.centre, reaches),
            Surroundings(len(rows)),
        )
        return cls(rows, around, typical, *pairs, _gaps(around, rows, *pairs, cells, links.history))


@helper
def is_young(life: Row, past: Row) -> bool:
    return past.detections <= parameters.NEWBORN_FRAMES and not life.pinned


@compiled
def _on_trial(
    lives: Lives, cells: Detections, history: History, finding: bool
) -> tuple[Indices, Floats, float]:
    """Their rows; how far off a sister may be; and the typical diameter."""
    total, weights = 0.0, 1e-9
    for cell in cells:
        total, weights = total + cell.score**2 * np.log(cell.diameter), weights + cell.score**2
    typical, count = np.exp(total / weights), 0
    rows, reaches = np.empty(len(lives), np.intp), np.empty(len(lives), np.float32)
    for row, life in enumerate(lives):
        wanted = is_young(life, history[row]) or (finding and not life.cell)
        if wanted and not history[row].undetected and not life.dropped:
            reach = parameters.SISTER_REACH * max(cells[row].diameter, typical)
            rows[count], reaches[count] = row, reach + cells[row].radius
            count += 1
    return rows[:count], reaches[:count], typical


@compiled
def _gaps(
    surroundings: Surroundings,
    rows: Indices,
    first: Indices,
    other: Indices,
    cells: Detections,
    history: History,
) -> Floats:
    for around in surroundings:
        around.nearest = around.missing = _FAR
    gaps = np.zeros(len(first), np.float32)
    for pair, index in enumerate(first):
        if other[pair] == rows[index]:
            continue
        own, theirs, past = cells[rows[index]], cells[other[pair]], history[other[pair]]
        offset, around = theirs.centre - own.centre, surroundings[index]
        distance, toward = length(offset), offset / (length(offset) + 1e-6)
        gaps[pair] = (distance - _reach(own, toward) - _reach(theirs, -toward)) / own.diameter
        if not past.unseen:
            around.nearest = min(around.nearest, gaps[pair])
        if past.undetected and past.detections > 2:
            around.missing = min(around.missing, distance / own.diameter)
    return gaps


@helper
def _reach(cell: Row, direction: complex) -> float:
    """Of its body's farthest point that way."""
    reach = -np.inf
    for offset in cell.body:
        reach = max(reach, (offset * direction.conjugate()).real)
    return reach
