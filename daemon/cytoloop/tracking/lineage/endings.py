"""When a cell is dead, gone from the field, or given up."""

import numpy as np

from cytoloop.tracking import parameters
from cytoloop.tracking.arithmetic import length
from cytoloop.tracking.compiled import compiled, helper
from cytoloop.tracking.detect.detections import Detections
from cytoloop.tracking.lineage.lives import Lives, has_collapsed, in_intervals
from cytoloop.tracking.link.history import History
from cytoloop.tracking.link.linker import Links
from cytoloop.tracking.method import Scene
from cytoloop.tracking.scorers import Scorer
from cytoloop.tracking.table import Column, Flags, Floats, Indices, Table
from cytoloop_client.messages import Event

_SHRUNK = 0.9  # of its grown size: arrest in mitosis looks like death, but keeps the cell's bulk
_SUSPECT = 0.06  # the trunk's probability of death, for a cell that has collapsed
_STILL = 0.3  # grown sizes travelled in three frames
_AT_EDGE = 1.4  # radii


class DeathFeatures(Table):
    dead = Column()  # the trunk's probability
    mean_dead = Column()
    mitosis = Column()
    shrinkage = Column()  # in log diameter
    travel = Column()  # in three frames
    score = Column()
    cut = Column()
    stretch = Column()
    undetected = Column()


def deaths(links: Links, lives: Lives, scene: Scene, scorer: Scorer) -> list[Event]:
    """Remains are tracked on, hidden, so that they start no new track. A marked cell stays."""
    features = DeathFeatures(len(lives))
    rows = _describe_shrunk(features, lives, links.cells, links.history)
    if not len(rows):
        return []
    log_odds = scorer(DeathFeatures(len(rows), features.rows), links.history, rows)
    limit = in_intervals(parameters.DYING, scene.interval)
    if not len(died := _dead(rows, log_odds, lives, links.cells, scene.elapsed, limit)):
        return []
    events = lives.events("died", died)
    lives.dead[died] = True
    lives.cell[died[~lives.pinned[died]]] = 0
    return events


def departures(links: Links, lives: Lives, scene: Scene) -> tuple[Indices, list[Event]]:
    """The rows of the unseen tracks that end on this frame, and the events that tell why."""
    motion = scene.zoom, scene.offset, scene.elapsed
    rows, left = _departed(lives, links.cells, links.history, *motion, *scene.image.shape)
    if not len(rows):
        return rows, []
    return rows, lives.events("left", rows[left]) + lives.events("ended", rows[~left])


@compiled
def _describe_shrunk(
    features: DeathFeatures, lives: Lives, cells: Detections, history: History
) -> Indices:
    """Fill in the first rows of `features`, and return whose they are. No other cell is dying."""
    rows, count = np.empty(len(lives), np.intp), 0
    for row, life in enumerate(lives):
        cell, case = cells[row], features[count]
        if cell.diameter >= _SHRUNK * life.grown_size or not life.cell or life.dead:
            life.dying = 0
            continue
        case.dead, case.mean_dead, case.mitosis = cell.dead, life.deadness, life.mitosis
        case.shrinkage = np.log(cell.diameter / life.grown_size)
        case.travel = np.log(length(cell.centre - life.centres[3]) / cell.diameter + 0.02)
        case.score, case.cut, case.stretch = history[row].score, cell.cut, length(cell.stretch)
        case.undetected = np.log1p(history[row].undetected)
        rows[count] = row
        count += 1
    return rows[:count]


@compiled
def _dead(
    rows: Indices, log_odds: Floats, lives: Lives, cells: Detections, elapsed: float, limit: float
) -> Indices:
    """Those that have now looked dead for `limit` intervals."""
    died, count = np.empty(len(rows), np.intp), 0
    for index, row in enumerate(rows):
        life, cell = lives[row], cells[row]
        still = length(cell.centre - life.centres[3]) < _STILL * life.grown_size
        remains = has_collapsed(life, cell) and life.deadness > _SUSPECT and still and not cell.cut
        looks_dead = remains or (log_odds[index] > 0 and life.deadness > life.seeming)
        life.dying, died[count] = life.dying + elapsed if looks_dead else 0, row
        count += life.dying >= limit
    return died[:count]


@compiled
def _departed(
    lives: Lives,
    cells: Detections,
    history: History,
    zoom: float,
    offset: complex,
    elapsed: float,
    height: int,
    width: int,
) -> tuple[Indices, Flags]:
    """Also whether each has left the field. The others are given up."""
    rows, left, count = np.empty(len(lives), np.intp), np.empty(len(lives), np.bool_), 0
    for row, past in enumerate(history):
        if not past.unseen:
            continue
        life, centre, margin = lives[row], cells[row].centre, _AT_EDGE * cells[row].radius
        # A marked cell that the field carried off is waited for, since the stage may come back.
        if past.unseen <= elapsed + 1e-3:
            life.leaving = _inset((centre - offset) / zoom, height, width) < margin
        gone = _inset(centre, height, width) < margin and past.unseen >= parameters.LEAVING
        patience = min(past.detections + 1, parameters.HIDDEN_PATIENCE)
        if life.cell or life.dropped:
            patience = parameters.PINNED_PATIENCE if life.pinned else parameters.PATIENCE
        rows[count], left[count] = row, gone and (life.leaving or not life.pinned)
        count += left[count] or past.unseen > patience
    return rows[:count], left[:count]


@helper
def _inset(place: complex, height: int, width: int) -> float:
    """How far within the frame it lies."""
    return min(place.real, place.imag, width - 1 - place.real, height - 1 - place.imag)
