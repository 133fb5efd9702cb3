"""Which newcomers are daughters, and whose."""

import numpy as np

from cytoloop.tracking.default.arrivals import plausible
from cytoloop.tracking.default.neighbours import best_pairs, near_pairs
from cytoloop.tracking.default.tracks import ESTABLISHED, TRAIL, Tracks
from cytoloop_client.messages import Event

_SISTER_REACH = 2.2
_TRIAL_FRAMES = TRAIL - 2  # a sister is recognised by then, or not at all
_FRAGMENT = 0.8  # in log size below the mother: too small for a daughter
_GROWN_AGE = 15
_PARTIAL_VIEW = 0.7  # in a window, a newcomer may be a neighbour that has just come into view


def find(tracks: Tracks, whole_view: bool) -> np.ndarray:
    """Pairs of rows: a mother, whose track has gone on with one daughter, and the other one."""
    (young,) = ((tracks.age <= _TRIAL_FRAMES) & plausible(tracks)).nonzero()
    if not len(young):
        return np.empty((0, 2), np.intp)
    (elders,) = ((tracks.cell > 0) & (tracks.peakless == 0)).nonzero()
    reach = np.full(len(young), _SISTER_REACH)
    first, second = near_pairs(tracks.position[young], tracks.position[elders], reach)
    if not len(first):
        return np.empty((0, 2), np.intp)
    sisters, mothers = young[first], elders[second]
    odds = _kinship(tracks, mothers, sisters) - (0 if whole_view else _PARTIAL_VIEW)
    (likely,) = ((odds > 0) & (tracks.age[mothers] > tracks.age[sisters])).nonzero()
    chosen = likely[best_pairs(sisters[likely], mothers[likely], odds[likely])]
    return np.stack((mothers[chosen], sisters[chosen]), 1)


def divide(tracks: Tracks, pair: np.ndarray, daughters: tuple[int, int]) -> Event:
    mother = int(tracks.cell[pair[0]])
    tracks.cell[pair], tracks.parent[pair] = daughters, mother
    tracks.age[pair], tracks.standing[pair] = _TRIAL_FRAMES, ESTABLISHED
    tracks.dead[pair] = False
    tracks.grown_size[pair] = tracks.size[pair].mean(1)
    return Event("divided", mother, daughters=daughters)


def _kinship(tracks: Tracks, mothers: np.ndarray, sisters: np.ndarray) -> np.ndarray:
    """The log odds that each pair are daughters: two clear cells, alike, that have sprung to
    either side of where a larger, grown and rounded one was.
    """
    size, sister_size = tracks.mean_size[mothers], tracks.mean_size[sisters]
    grown_size = tracks.grown_size[mothers]
    age = np.where(tracks.parent > 0, tracks.age, tracks.standing)[mothers]
    return (
        _parting(tracks, mothers, sisters)
        + 2.0 * tracks.rounded[mothers]
        + 1.0 * tracks.dividing[sisters]
        + 1.7 * tracks.height[mothers]
        + 4.0 * tracks.height[sisters]
        + 2.3 * np.vecdot(tracks.latest[mothers], tracks.latest[sisters])
        - 2.3 * np.abs(size - sister_size)
        + 6.0 * np.clip(grown_size - size, -0.3, 0.4)
        - 10.0 * np.maximum(grown_size - sister_size - _FRAGMENT, 0)
        + 1.3 * np.minimum(age / _GROWN_AGE, 1)
        - 0.8 * tracks.age[sisters]
        - 5.6
    )


def _parting(tracks: Tracks, mothers: np.ndarray, sisters: np.ndarray) -> np.ndarray:
    """What their places add to those odds. The sister may have gone unnoticed for a frame."""
    one, other = tracks.position[mothers, None], tracks.position[sisters, None]
    since = np.minimum(tracks.age[sisters, None] + [1, 2], TRAIL - 1)
    origins = tracks.trail[mothers[:, None], since]
    sprung, off_centre = np.abs(one - origins), np.abs((one + other) / 2 - origins)
    return (3.3 * sprung - 8.0 * off_centre - 0.5 * np.abs(one - other) - [0, 1]).max(1)
