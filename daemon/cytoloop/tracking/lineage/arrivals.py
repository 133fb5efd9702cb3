"""Which hidden tracks are cells."""

import numpy as np

from cytoloop.tracking import parameters
from cytoloop.tracking.arithmetic import length
from cytoloop.tracking.compiled import compiled
from cytoloop.tracking.detect.detections import Detections
from cytoloop.tracking.lineage.lives import Lives
from cytoloop.tracking.lineage.newcomers import Newcomers, Surroundings
from cytoloop.tracking.link.history import History
from cytoloop.tracking.link.linker import Links
from cytoloop.tracking.scorers import Scorer
from cytoloop.tracking.table import Column, Flags, Floats, Indices, Table

_REVIVED = 0.1  # the trunk's probability of death, below which remains may be a cell again
_RESTORED = 0.75  # and the share of its grown size that it must have again
_APART = -3.0  # log odds of being one cell with a neighbour


class ArrivalFeatures(Table):
    score = Column()
    usual_score = Column()
    score_of_others = Column()
    cover = Column()
    detections = Column()
    missed = Column()  # frames
    dead = Column()
    mitosis = Column()
    diameter = Column()  # over the typical one
    fullness = Column()  # and over its width
    stretch = Column()
    cut = Column()
    entered = Column()
    gap = Column()
    attachment = Column()
    missing = Column()
    first_look = Column()  # there are no cells yet
    turnover = Column()


def proven(
    links: Links,
    lives: Lives,
    newcomers: Newcomers,
    first_look: bool,
    turnover: float,
    scorer: Scorer,
) -> Flags:
    """Which of the newcomers look like living cells."""
    (rows, around, typical, *_), tracks = newcomers, (lives, links.cells, links.history)
    _describe(features := ArrivalFeatures(len(rows)), rows, around, typical, *tracks)
    features.first_look, features.turnover = first_look, turnover
    return _conclude(scorer(features, links.history, rows, lives), rows, around, *tracks)


@compiled
def _describe(
    features: ArrivalFeatures,
    rows: Indices,
    surroundings: Surroundings,
    typical: float,
    lives: Lives,
    cells: Detections,
    history: History,
) -> None:
    total, weights = 0.0, 1e-9
    for cell in cells:
        total, weights = total + cell.score**3, weights + cell.score**2
    for index, row in enumerate(rows):
        case, cell, past = features[index], cells[row], history[row]
        case.score, case.usual_score, case.score_of_others = cell.score, past.score, total / weights
        case.cover, case.stretch, case.attachment = (
            cell.cover,
            length(cell.stretch),
            cell.attachment,
        )
        case.detections = np.log(min(past.detections, 12))
        case.missed = np.log1p(max(past.age + 1 - past.detections, 0))
        case.dead, case.mitosis = lives[row].deadness, lives[row].seeming
        case.diameter = np.log(cell.diameter / typical)
        case.fullness = np.log(cell.diameter / cell.width)
        case.cut, case.entered = cell.cut, past.entered
        case.gap, case.missing = surroundings[index].nearest, surroundings[index].missing


@compiled
def _conclude(
    log_odds: Floats,
    rows: Indices,
    surroundings: Surroundings,
    lives: Lives,
    cells: Detections,
    history: History,
) -> Flags:
    cell_like = np.zeros(len(rows), np.bool_)
    for index, row in enumerate(rows):
        life, cell, past = lives[row], cells[row], history[row]
        alive, whole = life.deadness < _REVIVED, cell.diameter >= _RESTORED * life.grown_size
        if not surroundings[index].waiting and (not life.dead or (alive and whole)):
            steady = past.score > parameters.PLAIN_SCORE and past.detections > 2
            cell_like[index] = log_odds[index] > 0 or (
                steady and alive and cell.attachment < _APART
            )
    return cell_like
