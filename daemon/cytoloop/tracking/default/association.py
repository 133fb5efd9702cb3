"""Which peak is which cell. Neighbours compete for the peaks, by belief propagation."""

from typing import NamedTuple

import numpy as np

from cytoloop.tracking.default.maps import Spots
from cytoloop.tracking.default.neighbours import best_pairs, near_pairs
from cytoloop.tracking.default.particles import Forecast
from cytoloop.tracking.default.tracks import Tracks

MAX_REACH = 4.5  # from a cell's forecast to its peak

# A pairing's log odds against the cell going unseen and the peak being something new.
_BIAS = 9.0
LIKENESS = 16.0  # for each unit of the head's response
_UNLIKE = 0.25  # a cell's looks can change at a stroke: a greater fall in likeness says no more
_OBJECTNESS = 2.0  # for each unit of the peak's log height
_SIZE_CHANGE = 1.5
_MITOTIC_TOLERANCE = 0.5  # the share of a change that is forgiven in mitosis
_BLIND = 4.0  # against a thing that has had no peaks
_ABSENCE, _LONG_ABSENCE = 0.25, 2.5  # against a lost cell: for each frame, and at most
_FIRST_CLAIM, _CLAIM_GROWTH = 2.0, 0.7  # the most that a newcomer can have, and its rise a frame

_ROUNDS = 3  # of belief propagation


class Sightings(NamedTuple):
    """The tracks that were seen on a frame, a row for each."""

    rows: np.ndarray  # in the tracks
    spots: Spots
    likeness: np.ndarray  # the head's response
    belief: np.ndarray  # the probability of this pairing, given all others
    peaks: np.ndarray  # which peaks they took; rows past its length were found by the head


def pair_with_peaks(tracks: Tracks, expected: Forecast, peaks: Spots) -> Sightings:
    reach = np.minimum(5 * expected.spread + 1, MAX_REACH)
    rows, picks = near_pairs(expected.centre, peaks.position, reach)
    likeness = np.vecdot(tracks.template.take(rows, 0), peaks.sample.take(picks, 0))
    size_change = np.add.reduce(np.abs(tracks.size.take(rows, 0) - peaks.size.take(picks, 0)), 1)
    fall = np.minimum(tracks.likeness.take(rows) - likeness, _UNLIKE)
    change = LIKENESS * fall + _SIZE_CHANGE * np.minimum(size_change, 1.5)
    tolerance = 1 - _MITOTIC_TOLERANCE * tracks.dividing
    prior = _BIAS - _BLIND * tracks.blind - np.minimum(_ABSENCE * tracks.unseen, _LONG_ABSENCE)
    odds = np.exp(prior.take(rows) - tolerance.take(rows) * change)
    odds *= expected.density(rows, peaks.position.take(picks))
    odds *= peaks.heat.take(picks) ** _OBJECTNESS
    # A newcomer may be only a known cell that was missed, so its claim grows with its age.
    claim = np.exp(-_FIRST_CLAIM - _CLAIM_GROWTH * np.minimum(tracks.standing, 20))
    odds /= 1 + (np.bincount(rows, odds, len(claim)) * claim).take(rows)

    belief = _marginals(rows, picks, odds)
    (likely,) = ((belief > 0.1) & (odds > 1)).nonzero()
    chosen = likely.take(best_pairs(rows.take(likely), picks.take(likely), belief.take(likely)))
    picks = picks.take(chosen)
    return Sightings(
        rows.take(chosen), peaks.take(picks), likeness.take(chosen), belief.take(chosen), picks
    )


def _marginals(rows: np.ndarray, picks: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """Each pairing's probability when no peak can be two cells (Williams and Lau, 2014)."""
    offered = odds
    for _ in range(_ROUNDS if len(rows) > 1 and rows[0] != rows[-1] else 0):
        claim = odds / (np.bincount(rows, offered).take(rows) - offered + 1)
        offered = odds / (np.bincount(picks, claim).take(picks) - claim + 1)
    return offered / (np.bincount(rows, offered).take(rows) + 1)
