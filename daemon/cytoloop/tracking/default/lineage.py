"""Newcomers: which of them are cells, and which are daughters."""

from collections.abc import Sequence

import numpy as np

from cytoloop.tracking.default.maps import Maps, Spots
from cytoloop.tracking.default.neighbours import best_pairs, near_pairs
from cytoloop.tracking.default.tracks import ESTABLISHED, TRAIL, Tracks
from cytoloop_client.messages import Event

_BIRTH_HEAT = 0.25
_OVERLAP, _MISSING_REACH = 0.9, 2.5
_PROOF = 0.55
_FIRST_PROOF = 0.1
_REVIVED_HEAT = 0.65
_SISTER_PROOF = 0.25
_SISTER_REACH = 2.2
_TRIAL_FRAMES = TRAIL - 2  # a sister is recognised by then, or not at all

# The log odds that a newcomer is the sister of an older track.
_BIAS = 2.8
_MITOSIS = 5.0
_OFF_CENTRE = 6.0
_APART = 1.5
_UNEQUAL = 2.0
_SHRINKING = 3.0
_YOUNG = 4.0
_PARTIAL_VIEW = 2.0  # in a window, a newcomer may be a neighbour that has just come into view


def newcomers(known: Tracks, maps: Maps, peaks: Spots, taken: np.ndarray) -> Tracks | None:
    """Hidden tracks, on trial, for the clear peaks that no cell has taken."""
    free = peaks.heat > _BIRTH_HEAT
    free[taken] = False
    (picks,) = free.nonzero()
    if not len(picks):
        return None
    spots = peaks.take(picks)
    tracks = Tracks.at(spots, maps.pictures(spots.point), known.usual_spread)
    # One that lies on a known cell, or near a missing one, may be just that cell.
    reach = np.where(known.peakless, _MISSING_REACH, _OVERLAP * np.exp(known.grown_size))
    _, suspect = near_pairs(known.position, spots.position, reach)
    tracks.standing[:] = ESTABLISHED
    tracks.standing[suspect] = 0
    return tracks


def proven(tracks: Tracks, first: bool) -> np.ndarray:
    """The rows of the hidden tracks that are surely cells. The `first` need no second look."""
    hidden = (tracks.cell == 0) & (~tracks.dead | (tracks.heat > _REVIVED_HEAT))
    return _newcomers_with(tracks, _FIRST_PROOF if first else _PROOF, hidden)


def arrive(tracks: Tracks, rows: np.ndarray, ids: Sequence[int], first: bool) -> list[Event]:
    tracks.cell[rows], tracks.parent[rows], tracks.dead[rows] = ids, 0, False
    if first:
        tracks.standing[rows] = ESTABLISHED
    return tracks.events("appeared", rows)


def find_divisions(tracks: Tracks, whole_view: bool) -> np.ndarray:
    """Pairs of rows: a mother, whose track has gone on with one daughter, and the other one."""
    young = (tracks.age <= _TRIAL_FRAMES) & (tracks.cell == 0)
    if not np.count_nonzero(young):
        return np.empty((0, 2), np.intp)
    young = _newcomers_with(tracks, _SISTER_PROOF, young)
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


def _newcomers_with(tracks: Tracks, proof: float, among: np.ndarray) -> np.ndarray:
    return (among & (tracks.evidence > proof) & (tracks.peakless == 0)).nonzero()[0]


def _kinship(tracks: Tracks, mothers: np.ndarray, sisters: np.ndarray) -> np.ndarray:
    """Daughters look mitotic, alike and smaller than their mother, and lie either side of her."""
    one, other = tracks.position[mothers], tracks.position[sisters]
    origin = tracks.trail[mothers, tracks.age[sisters] + 1]
    sizes = tracks.mean_size
    return (
        _BIAS
        + _MITOSIS * (tracks.dividing[mothers] + tracks.dividing[sisters]) / 2
        - _OFF_CENTRE * np.abs((one + other) / 2 - origin)
        - _APART * np.abs(one - other)
        - _UNEQUAL * np.abs(sizes[mothers] - sizes[sisters])
        + _SHRINKING * np.minimum(tracks.grown_size[mothers] - sizes[mothers], 0.3)
        - _YOUNG * (tracks.parent[mothers] > 0) * (tracks.age[mothers] < 8)
    )
