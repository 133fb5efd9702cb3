"""Newcomers: which of them are cells, and which are known ones in a new shape."""

from collections.abc import Sequence

import numpy as np

from cytoloop.tracking.default.maps import Maps, Spots
from cytoloop.tracking.default.neighbours import best_pairs, near_pairs
from cytoloop.tracking.default.tracks import ESTABLISHED, Tracks
from cytoloop_client.messages import Event

_BIRTH_HEAT = 0.25
_REVIVED_HEAT = 0.65  # the usual peak at which remains count as a cell again
_OVERLAP, _MISSING_REACH = 0.9, 2.5

# The evidence that a hidden track needs: to be announced, on a first frame, and to be kin.
_PROOF, _FIRST_PROOF, _KIN_PROOF = 0.55, 0.16, 0.1

_RECLAIM_FRAMES, _RECLAIM_REACH = 3, 1.2
_PART_FRAMES = 8  # for which a mark on part of a cell is taken for a cell of its own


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


def plausible(tracks: Tracks, proof: float = _KIN_PROOF) -> np.ndarray:
    """A mask of the hidden tracks that have a peak, and this much evidence."""
    return (tracks.cell == 0) & (tracks.evidence > proof) & (tracks.peakless == 0)


def proven(tracks: Tracks, first: bool) -> np.ndarray:
    """The rows of the hidden tracks that are surely cells. The `first` need no second look."""
    alive = ~tracks.dead | (tracks.heat > _REVIVED_HEAT)
    return (plausible(tracks, _FIRST_PROOF if first else _PROOF) & alive).nonzero()[0]


def arrive(tracks: Tracks, rows: np.ndarray, ids: Sequence[int], first: bool) -> list[Event]:
    tracks.cell[rows], tracks.parent[rows], tracks.dead[rows] = ids, 0, False
    if first:
        tracks.standing[rows] = ESTABLISHED
    return tracks.events("appeared", rows)


def reclaim(tracks: Tracks) -> np.ndarray:
    """Hand each newly lost, marked cell's identity to a hidden track that began where it vanished.

    The two never had peaks at once, so they are likely one cell that changed beyond recognition.
    Returns the rows that are left over.
    """
    never_peaked = (tracks.standing <= ESTABLISHED) & ~tracks.blind
    missing = (tracks.unseen > 0) & (tracks.unseen <= _RECLAIM_FRAMES)
    only_a_part = never_peaked & (tracks.peakless > _PART_FRAMES)
    (lost,) = (tracks.pinned & (missing | only_a_part)).nonzero()
    if not len(lost):
        return lost
    (heirs,) = plausible(tracks).nonzero()
    length = np.exp(tracks.size.max(1))
    overlap = 0.6 * np.maximum(length[lost, None], length[heirs])
    distance = np.abs(tracks.position[lost, None] - tracks.position[heirs])
    near = distance < overlap + _RECLAIM_REACH * missing[lost, None]
    later = (tracks.age[heirs] <= tracks.peakless[lost, None] + 1) | never_peaked[lost, None]
    first, second = (near & later).nonzero()
    chosen = best_pairs(first, second, -distance[first, second])
    lost, heirs = lost[first[chosen]], heirs[second[chosen]]
    for column in (tracks.cell, tracks.parent, tracks.pinned, tracks.standing):
        column[heirs] = column[lost]
    tracks.doubt[heirs] = tracks.confidence[heirs] = 0.5
    return lost
