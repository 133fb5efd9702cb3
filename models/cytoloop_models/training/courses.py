"""The two courses of training: what the trunk is shown, for how long and how fast."""

from collections.abc import Sequence
from typing import NamedTuple

from cytoloop_models.training.scenes import Scene, Source, still_source
from cytoloop_models.training.simulated import SimulatedSource, barren_pair, simulated_pair

Sets = Sequence[Sequence[Scene]]


class Ingredient(NamedTuple):
    source: Source
    share: float
    inversion: float = 0.0  # the chance that a crop is shown in negative


class Course(NamedTuple):
    diet: list[Ingredient]
    steps: int
    learning_rate: float


def from_scratch(sets: Sets, mitoses: Sequence[Scene] = ()) -> Course:
    """Mostly the simulator, for breadth. Real stills show what it leaves out."""
    diet = _simulated(0.75)
    diet += [Ingredient(still_source(scenes), 0.22 / len(sets), inversion=0.2) for scenes in sets]
    return Course(diet + _mitoses(mitoses), steps=100_000, learning_rate=3e-3)


def adaptation(sets: Sets, mitoses: Sequence[Scene] = ()) -> Course:
    """Mostly a lab's own cells. The simulator keeps up what stills cannot teach: life events."""
    diet = _simulated(0.4)
    diet += [Ingredient(still_source(scenes), 0.6 / len(sets)) for scenes in sets]
    return Course(diet + _mitoses(mitoses), steps=1000, learning_rate=1.5e-3)


def _simulated(share: float) -> list[Ingredient]:
    return [
        Ingredient(SimulatedSource(simulated_pair), 0.92 * share, inversion=0.05),
        Ingredient(SimulatedSource(barren_pair), 0.08 * share, inversion=0.05),
    ]


def _mitoses(scenes: Sequence[Scene]) -> list[Ingredient]:
    return [Ingredient(still_source(scenes), 0.03)] if scenes else []
