"""What a population has learnt of its cells, as plain arrays that outlast a restart."""

from collections.abc import Mapping

import numpy as np

from cytoloop.tracking.default.population import Population

_LEARNT = ("head", "latest", "likeness", "pictures", "spread", "heat", "pinned", "blind", "dead")
_QUEUED = ("samples", "confidences", "slots")


def save(population: Population) -> dict[str, np.ndarray]:
    (rows,) = population.tracks.cell.nonzero()
    return {name: column[rows] for name, column in _columns(population).items()} | {
        "cell": population.tracks.cell[rows],
        "diameter": np.array([population.diameter]),
    }


def load(population: Population, saved: Mapping[str, np.ndarray]) -> None:
    """Give the population's cells whatever was saved of them."""
    _, rows, sources = np.intersect1d(population.tracks.cell, saved["cell"], return_indices=True)
    for name, column in _columns(population).items():
        column[rows] = saved[name][sources]


def _columns(population: Population) -> dict[str, np.ndarray]:
    learnt = {name: getattr(population.tracks, name) for name in _LEARNT}
    return learnt | {name: getattr(population.queues, name) for name in _QUEUED}
