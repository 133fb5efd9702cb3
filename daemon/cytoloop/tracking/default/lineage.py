"""Newcomers: which of them are cells, and which are daughters."""

import numpy as np

from cytoloop.tracking.default.neighbours import best_pairs, near_pairs
from cytoloop.tracking.default.tracks import TRAIL, Tracks

BIRTH_HEAT = 0.25
_EVEN_HEAT = 0.3  # a peak of this height is no evidence either way
_PROOF = 0.55
_FIRST_PROOF = 0.1
_SISTER_REACH = 2.2
_TRIAL_FRAMES = TRAIL - 2  # a sister is recognised by then, or not at all

# The log odds that a newcomer is the sister of an older track.
_BIAS = 2.0
_MITOSIS = 5.0
_OFF_CENTRE = 3.0
_APART = 1.5
_UNEQUAL = 3.0
_SHRINKING = 3.0
_YOUNG = 4.0


def weigh_evidence(tracks: Tracks, rows: np.ndarray, heat: np.ndarray) -> None:
    tracks.evidence[rows] = np.maximum(tracks.evidence.take(rows) + heat - _EVEN_HEAT, 0)


def proven(tracks: Tracks, first: bool) -> np.ndarray:
    """A mask of the hidden tracks that are surely cells. The `first` need no second look."""
    enough = tracks.evidence > (_FIRST_PROOF if first else _PROOF)
    return enough & (tracks.cell == 0) & (tracks.peakless == 0)


def find_divisions(tracks: Tracks, newcomers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows of mothers, whose tracks have gone on with one daughter, and of the other daughters."""
    newcomers = newcomers[tracks.age[newcomers] <= _TRIAL_FRAMES]
    (elders,) = ((tracks.cell > 0) & (tracks.peakless == 0)).nonzero()
    reach = np.full(len(newcomers), _SISTER_REACH)
    first, second = near_pairs(tracks.position[newcomers], tracks.position[elders], reach)
    sisters, mothers = newcomers[first], elders[second]
    odds = _kinship(tracks, mothers, sisters)
    (likely,) = ((odds > 0) & (tracks.age[mothers] > tracks.age[sisters])).nonzero()
    chosen = likely[best_pairs(sisters[likely], mothers[likely], odds[likely])]
    return mothers[chosen], sisters[chosen]


def _kinship(tracks: Tracks, mothers: np.ndarray, sisters: np.ndarray) -> np.ndarray:
    """Daughters look mitotic, alike and smaller than their mother, and lie either side of her."""
    one, other = tracks.position[mothers], tracks.position[sisters]
    origin = tracks.trail[mothers, tracks.age[sisters] + 1]
    size, sister_size = tracks.size[mothers].mean(1), tracks.size[sisters].mean(1)
    grown = tracks.grown_size[mothers]
    return (
        _BIAS
        + _MITOSIS * (tracks.dividing[mothers] + tracks.dividing[sisters]) / 2
        - _OFF_CENTRE * np.abs((one + other) / 2 - origin)
        - _APART * np.abs(one - other)
        - _UNEQUAL * np.abs(size - sister_size)
        + _SHRINKING * np.minimum(grown - size, 0.3)
        - _YOUNG * (tracks.parent[mothers] > 0) * (tracks.age[mothers] < 8)
    )
