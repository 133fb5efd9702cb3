"""When a cell is dead, gone from the field, or given up."""

import numpy as np

from cytoloop.tracking import parameters
from cytoloop.tracking.lineage.lives import Lives, in_intervals
from cytoloop.tracking.link.linker import Links
from cytoloop.tracking.method import Scene
from cytoloop.tracking.scorers import Scorer
from cytoloop_client.messages import Event

_SHRUNK = 0.9  # of its grown size: arrest in mitosis looks like death, but keeps the cell's bulk
_SUSPECT = 0.06  # the trunk's probability of death, for a cell that has collapsed
_STILL = 0.3  # grown sizes travelled in three frames


def deaths(links: Links, lives: Lives, scene: Scene, scorer: Scorer) -> list[Event]:
    """Remains are tracked on, hidden, so that they start no new track. A marked cell stays."""
    (rows,) = (
        (links.cells.size < _SHRUNK * lives.grown_size) & (lives.cell > 0) & ~lives.dead
    ).nonzero()
    dying = lives.dying[rows]
    lives.dying[:] = 0
    if not len(rows):
        return []
    cells, history = links.cells.take(rows), links.history.take(rows)
    travel = np.abs(cells.centre - lives.centres[rows, 3])
    features = {
        "dead": cells.dead,
        "mean dead": lives.deadness[rows],
        "mitosis": lives.mitosis[rows],
        "shrinkage": np.log(cells.size / lives.grown_size[rows]),
        "travel": np.log(travel / cells.size + 0.02),
        "score": history.score,
        "cut": cells.cut,
        "stretch": np.abs(cells.stretch),
        "undetected": np.log1p(history.undetected),
    }
    looks_dead = (scorer(features, history.key) > 0) & (lives.deadness[rows] > lives.seeming[rows])
    looks_dead |= (
        (cells.size < parameters.COLLAPSED * lives.grown_size[rows])
        & (lives.deadness[rows] > _SUSPECT)
        & (travel < _STILL * lives.grown_size[rows])
        & ~cells.cut
    )
    lives.dying[rows] = (dying + scene.elapsed) * looks_dead
    died = rows[lives.dying[rows] >= in_intervals(parameters.DYING, scene.interval)]
    events = lives.events("died", died)
    lives.dead[died] = True
    lives.cell[died[~lives.pinned[died]]] = 0
    return events


def departures(links: Links, lives: Lives, scene: Scene) -> tuple[np.ndarray, list[Event]]:
    """The rows of the unseen tracks that end on this frame, and the events that tell why."""
    (rows,) = links.history.unseen.nonzero()
    if not len(rows):
        return rows, []
    history, pinned = links.history.take(rows), lives.pinned[rows]
    centres, radii = links.cells.centre[rows], links.cells.radius[rows]
    at_edge = _inset(centres, scene) < 1.4 * radii
    # A marked cell that the field carried off is waited for, since the stage may come back.
    walked_out = _inset((centres - scene.offset) / scene.zoom, scene) < 1.4 * radii
    lives.leaving[rows] = np.where(history.unseen > scene.elapsed, lives.leaving[rows], walked_out)
    left = at_edge & (history.unseen >= parameters.LEAVING) & (lives.leaving[rows] | ~pinned)
    patience = np.minimum(history.detections + 1, parameters.HIDDEN_PATIENCE)
    patience[(lives.cell[rows] > 0) | lives.dropped[rows]] = parameters.PATIENCE
    patience[pinned] = parameters.PINNED_PATIENCE
    given_up = (history.unseen > patience) & ~left
    events = lives.events("left", rows[left]) + lives.events("ended", rows[given_up])
    return rows[left | given_up], events


def _inset(places: np.ndarray, scene: Scene) -> np.ndarray:
    """How far within the frame each place lies."""
    (height, width), x, y = scene.image.shape, places.real, places.imag
    return np.minimum(np.minimum(x, width - 1 - x), np.minimum(y, height - 1 - y))
