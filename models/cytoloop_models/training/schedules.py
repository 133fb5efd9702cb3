"""The two schedules of training: what the trunk is shown, for how long and how fast."""

from collections.abc import Sequence
from typing import NamedTuple

from cytoloop_models.training.scenes import Draw, Scene, still_pairs
from cytoloop_models.training.simulated import Pool, empty_pair, simulated_pair

Sets = Sequence[Sequence[Scene]]

_WARM_UP_STEPS = 20
_DECAY = 0.8  # of a cycle's steps, at its end
_SECOND_PEAK = 0.6  # of the first


class Source(NamedTuple):
    draw: Draw
    share: float  # of the crops
    inversion: float = 0.0  # the chance that a crop is shown in negative


class Schedule(NamedTuple):
    mix: list[Source]
    steps: int
    learning_rate: float
    restart: float = 1.0  # the share of the steps after which the learning rate rises again

    def rate_at(self, step: int) -> float:
        """In each cycle it warms up, holds, and falls evenly to zero."""
        first = round(self.restart * self.steps)
        start, end, peak = (0, first, 1.0) if step < first else (first, self.steps, _SECOND_PEAK)
        rise, fall = (step - start + 1) / _WARM_UP_STEPS, (end - step) / (end - start) / _DECAY
        return self.learning_rate * peak * min(rise, 1, fall)


def from_scratch(sets: Sets, mitoses: Sequence[Scene] = ()) -> Schedule:
    """Mostly the simulator, for breadth. Real stills show what it leaves out."""
    mix = _simulated(0.76)
    mix += [Source(still_pairs(scenes), 0.22 / len(sets), inversion=0.2) for scenes in sets]
    return Schedule(mix + _mitoses(mitoses), steps=102_400, learning_rate=3e-3, restart=0.625)


def adaptation(sets: Sets, mitoses: Sequence[Scene] = ()) -> Schedule:
    """Mostly a lab's own cells. The simulator keeps up what stills cannot teach: life events."""
    mix = _simulated(0.4)
    mix += [Source(still_pairs(scenes), 0.6 / len(sets)) for scenes in sets]
    return Schedule(mix + _mitoses(mitoses), steps=1000, learning_rate=1.5e-3)


def _simulated(share: float) -> list[Source]:
    return [
        Source(Pool(simulated_pair), 0.96 * share, inversion=0.05),
        Source(Pool(empty_pair), 0.04 * share, inversion=0.05),
    ]


def _mitoses(scenes: Sequence[Scene]) -> list[Source]:
    return [Source(still_pairs(scenes), 0.02)] if scenes else []
