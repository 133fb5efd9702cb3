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
_FIRST_PROOF = 0.16
_REVIVED_HEAT = 0.65
_SISTER_PROOF = 0.1
_SISTER_REACH = 2.2
_RECLAIM_FRAMES, _RECLAIM_REACH = 3, 1.2
_PART_FRAMES = 8  # for which a mark on part of a cell is taken for a cell of its own
_TRIAL_FRAMES = TRAIL - 2  # a sister is recognised by then, or not at all

_LATE_COST = 1.0
_FRAGMENT = 0.8  # in log size below the mother
_GROWN_AGE = 15
_KINSHIP_BIAS = -5.6
_PARTIAL_VIEW = 0.7  # in a window, a newcomer may be a neighbour that has just come into view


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


def reclaim(tracks: Tracks) -> np.ndarray:
    """Hand each newly lost cell's identity to a hidden track that began where it vanished.

    The two never had peaks at once, so they are likely one cell that changed beyond recognition.
    Returns the rows that are left over.
    """
    never_peaked = (tracks.standing <= ESTABLISHED) & ~tracks.blind
    missing = (tracks.unseen > 0) & (tracks.unseen <= _RECLAIM_FRAMES)
    (lost,) = (
        tracks.pinned & (missing | never_peaked & (tracks.peakless > _PART_FRAMES))
    ).nonzero()
    if not len(lost):
        return lost
    heirs = _newcomers_with(tracks, _SISTER_PROOF, tracks.cell == 0)
    length = np.exp(tracks.size.max(1))
    distance = np.abs(tracks.position[lost, None] - tracks.position[heirs])
    near = distance < _RECLAIM_REACH * missing[lost, None] + 0.6 * np.maximum(
        length[lost, None], length[heirs]
    )
    later = (tracks.age[heirs] <= tracks.peakless[lost, None] + 1) | never_peaked[lost, None]
    first, second = (near & later).nonzero()
    chosen = best_pairs(first, second, -distance[first, second])
    lost, heirs = lost[first[chosen]], heirs[second[chosen]]
    for column in (tracks.cell, tracks.parent, tracks.pinned, tracks.standing):
        column[heirs] = column[lost]
    tracks.doubt[heirs] = tracks.confidence[heirs] = 0.5
    return lost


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
    """The log odds that each pair are daughters: two clear cells, alike, that have sprung to
    either side of where a larger, grown and rounded one was.
    """
    one, other = tracks.position[mothers], tracks.position[sisters]
    # The sister may have gone unnoticed for a frame.
    since = np.minimum(tracks.age[sisters, None] + [1, 2], TRAIL - 1)
    origins = tracks.trail[mothers[:, None], since]
    parting = 3.3 * np.abs(one[:, None] - origins) - 8 * np.abs(
        (one + other)[:, None] / 2 - origins
    )
    sizes = tracks.mean_size
    age = np.where(tracks.parent > 0, tracks.age, tracks.standing)[mothers]
    return (
        _KINSHIP_BIAS
        + 2.0 * tracks.rounded[mothers]
        + 1.0 * tracks.dividing[sisters]
        + 1.7 * tracks.height[mothers]
        + 4.0 * tracks.height[sisters]
        + (parting - [0, _LATE_COST]).max(1)
        - 0.5 * np.abs(one - other)
        + 2.3 * np.vecdot(tracks.latest[mothers], tracks.latest[sisters])
        - 2.3 * np.abs(sizes[mothers] - sizes[sisters])
        + 6.0 * np.clip(tracks.grown_size[mothers] - sizes[mothers], -0.3, 0.4)
        - 10 * np.maximum(tracks.grown_size[mothers] - sizes[sisters] - _FRAGMENT, 0)
        + 1.3 * np.minimum(age / _GROWN_AGE, 1)
        - 0.8 * tracks.age[sisters]
    )
