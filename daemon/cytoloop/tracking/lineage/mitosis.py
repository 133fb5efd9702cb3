"""Which cells are in mitosis."""

import numpy as np

from cytoloop.tracking.lineage.lives import Lives
from cytoloop.tracking.link.linker import Links
from cytoloop.tracking.parameters import COLLAPSED, MITOSIS_ENTRY, MITOSIS_EXIT
from cytoloop.tracking.scorers import Scorer, probability
from cytoloop_client.messages import Event

_CONTRACTED = -0.1  # in log size
_EVIDENCE = 2.5  # the factor by which that raises the trunk's odds


def assess(links: Links, lives: Lives, scorer: Scorer) -> None:
    """Set the probabilities. The trunk sees one frame; the track tells what has changed."""
    if not len(lives):
        return
    cells, stretch = links.cells, np.abs(links.cells.stretch)
    features = {
        "mitosis": np.log(cells.mitosis + 0.003),
        "mean mitosis": np.log(lives.seeming + 0.003),
        "dead": lives.deadness,
        "shrinkage": np.log(cells.size / lives.grown_size),
        "recent shrinkage": np.log(cells.size / lives.sizes[:, 2]),
        "stretch": stretch,
        "stretching": stretch - lives.usual_stretch,
        "brightening": cells.brightness - lives.usual_brightness,
        "score": links.history.score,
        "cover": cells.cover,
        "cut": cells.cut,
        "newborn": (lives.birth_size > 0) / (1 + lives.age / 4),
        "age": np.log1p(np.minimum(lives.age, 8)),
    }
    # The scorer discounts cells that always look mitotic. One that has also contracted does not.
    contracted = (features["shrinkage"] < _CONTRACTED) & (cells.size > COLLAPSED * lives.grown_size)
    judged = probability(scorer(features, links.history.key))
    seeming = _EVIDENCE * lives.seeming / (1 + (_EVIDENCE - 1) * lives.seeming)
    lives.mitosis[:] = np.maximum(judged, seeming * contracted)


def entries(lives: Lives) -> list[Event]:
    """Tell of each cell once, as it enters."""
    entering = (lives.mitosis > MITOSIS_ENTRY) & ~lives.in_mitosis & (lives.cell > 0)
    lives.in_mitosis[:] = entering | (
        lives.in_mitosis & (np.maximum(lives.mitosis, lives.rounded) > MITOSIS_EXIT)
    )
    return lives.events("mitosis", entering & ~lives.dead)
