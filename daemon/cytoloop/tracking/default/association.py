"""Which peak is which cell. Neighbours compete for the peaks, by belief propagation."""

from typing import NamedTuple

import numpy as np

from cytoloop.tracking.default.maps import Maps, Spots
from cytoloop.tracking.default.neighbours import best_pairs, near_pairs
from cytoloop.tracking.default.particles import MAX_REACH, Forecast
from cytoloop.tracking.default.tracks import Tracks
from cytoloop_models import layout

# A pairing's log odds against the cell going unseen and the peak being something new.
_BIAS = 5.0
_LIKENESS = 10.0
_OBJECTNESS = 1.5
_SIZE_CHANGE = 2.0
_UNPROVEN = 2.0
_FAINT = 3.0
_ROUNDS = 5

_SEARCH_RADIUS = 6  # grid points
_LIKENESS_SLACK = 0.25
_LEAST_LIKENESS = 0.45
_HELD_FRAMES = 3  # for which an unmarked cell is followed by its head alone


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
    likeness = np.vecdot(tracks.head.take(rows, 0), peaks.sample.take(picks, 0))
    size_change = np.add.reduce(np.abs(tracks.size.take(rows, 0) - peaks.size.take(picks, 0)), 1)
    change = _LIKENESS * (likeness - tracks.likeness.take(rows)) - _SIZE_CHANGE * size_change
    # A cell in mitosis changes its looks, and an unproven one may be no cell.
    tolerance = 1 - 0.5 * tracks.dividing
    prior = _BIAS - _UNPROVEN / (tracks.age + 1.0) - _FAINT * (1 - tracks.heat)
    odds = np.exp(prior.take(rows) + tolerance.take(rows) * change)
    odds *= expected.density(rows, peaks.position.take(picks))
    odds *= peaks.heat.take(picks) ** _OBJECTNESS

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


def search_by_head(tracks: Tracks, expected: Forecast, maps: Maps, seen: Sightings) -> Sightings:
    """Add the cells without a peak that their heads still find, near where they should be."""
    wanted = (tracks.cell > 0) & (tracks.pinned | (tracks.unseen == 0))
    wanted[seen.rows] = False
    (rows,) = wanted.nonzero()
    if not len(rows):
        return seen
    squares = maps.around(expected.centre[rows], _SEARCH_RADIUS + 2)
    response = maps.respond(tracks.head[rows], squares).reshape(len(rows), -1)
    points = squares[:, 2:-2, 2:-2].reshape(len(rows), -1)
    places = maps.place(points)
    distance = np.abs(places - expected.centre[rows, None]) / expected.spread[rows, None]
    score = _LIKENESS * response - 2.5 * np.log1p(distance**2 / 3)
    best = np.arange(len(rows)), score.argmax(1)
    likeness = response[best]
    weights = np.exp(3 * (score - score[best][:, None]))
    weights *= np.abs(places - places[best][:, None]) < 0.2
    position = (weights * places).sum(1) / weights.sum(1)

    found = likeness > np.maximum(tracks.likeness[rows] - _LIKENESS_SLACK, _LEAST_LIKENESS)
    solid = maps.probability(points[best], layout.FOREGROUND) > 0.5
    found &= tracks.pinned[rows] | solid & (tracks.peakless[rows] < _HELD_FRAMES)
    if not found.any():
        return seen
    rows = rows[found]
    spots = maps.read(points[best][found])._replace(
        position=position[found], size=tracks.size[rows]
    )
    return Sightings(
        np.concatenate((seen.rows, rows)),
        seen.spots.join(spots),
        np.concatenate((seen.likeness, likeness[found])),
        np.concatenate((seen.belief, np.maximum(1 - tracks.heat[rows], 0.6))),
        seen.peaks,
    )
