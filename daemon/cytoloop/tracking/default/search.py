"""Where a cell without a peak is, going by its head alone."""

import numpy as np

from cytoloop.tracking.default.association import LIKENESS, Sightings
from cytoloop.tracking.default.maps import Maps
from cytoloop.tracking.default.neighbours import near_pairs
from cytoloop.tracking.default.particles import Forecast
from cytoloop.tracking.default.tracks import Tracks
from cytoloop_models import layout

_RADIUS = 5  # grid points
_OBJECTNESS = 0.5
_BESIDE = 1.2  # how near a hidden neighbour must be to be worth holding
_MERGED = 0.6  # of a cell's width

_LEAST_LIKENESS, _UNMISTAKABLE = 0.35, 0.6
_FAMILIAR, _ESTRANGED = 0.1, 0.35  # falls from a cell's usual likeness
_FAINT, _SOLID = 0.15, 0.5  # the foreground under a marked cell, and under any other
_PATIENCE, _PATIENCE_SHARE = 15, 0.6  # frames for an unmarked cell: at most, and of its standing
_BELIEF, _ACCUSTOMED_BELIEF = 0.7, 0.95


def by_head(tracks: Tracks, expected: Forecast, maps: Maps, seen: Sightings) -> Sightings:
    """Add the cells without a peak that their heads still find, near where they should be."""
    rows = _sought(tracks, expected, seen)
    if not len(rows):
        return seen
    points, positions, likeness = _best_places(tracks, expected, maps, rows)
    foreground = maps.probability(points, layout.FOREGROUND)
    (found,) = _is_there(tracks, rows, likeness, foreground).nonzero()
    if not len(found):
        return seen
    rows, likeness = rows[found], likeness[found]
    spots = maps.read(points[found])._replace(position=positions[found], size=tracks.size[rows])

    familiar = likeness > tracks.likeness[rows] - _FAMILIAR
    accustomed = tracks.blind[rows] | tracks.pinned[rows] & (tracks.peakless[rows] > 2) & familiar
    belief = np.concatenate((seen.belief, np.where(accustomed, _ACCUSTOMED_BELIEF, _BELIEF)))
    # Two cells that show as one leave it open which of them the peak is.
    reach = _MERGED * np.exp(spots.size.min(1))
    held, hosts = near_pairs(spots.position, seen.spots.position, reach)
    merged = np.concatenate((hosts, held + len(seen.rows)))
    belief[merged] = np.minimum(belief[merged], _BELIEF)
    return Sightings(
        np.concatenate((seen.rows, rows)),
        seen.spots.join(spots),
        np.concatenate((seen.likeness, likeness)),
        belief,
        seen.peaks,
    )


def _sought(tracks: Tracks, expected: Forecast, seen: Sightings) -> np.ndarray:
    """The rows without a peak that are marked, or were in view a frame ago and matter."""
    patience = np.minimum(_PATIENCE_SHARE * tracks.standing, _PATIENCE)
    wanted = tracks.pinned | (tracks.unseen == 0) & (tracks.peakless < patience)
    wanted[seen.rows] = False
    (rows,) = wanted.nonzero()
    matter = tracks.cell[rows] > 0
    shown = expected.centre[tracks.cell > 0]
    matter[near_pairs(expected.centre[rows], shown, np.full(len(rows), _BESIDE))[0]] = True
    return rows[matter]


def _best_places(
    tracks: Tracks, expected: Forecast, maps: Maps, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each, the likeliest grid point, a finer position about it, and the response there."""
    squares = maps.around(expected.centre[rows], _RADIUS + 2)
    response = maps.respond(tracks.template[rows], squares).reshape(len(rows), -1)
    points = squares[:, 2:-2, 2:-2].reshape(len(rows), -1)
    places = maps.place(points)
    distance = np.abs(places - expected.centre[rows, None]) / expected.spread[rows, None]
    score = LIKENESS * response - 2.5 * np.log1p(distance**2 / 3)
    score += _OBJECTNESS * ~tracks.blind[rows, None] * np.log(maps.probability(points, layout.HEAT))
    best = np.arange(len(rows)), score.argmax(1)
    weights = np.exp(3 * (score - score[best][:, None]))
    weights *= np.abs(places - places[best][:, None]) < 0.2
    return points[best], (weights * places).sum(1) / weights.sum(1), response[best]


def _is_there(
    tracks: Tracks, rows: np.ndarray, likeness: np.ndarray, foreground: np.ndarray
) -> np.ndarray:
    remains = tracks.dead[rows] & (likeness > _UNMISTAKABLE)
    faint = tracks.pinned[rows] & ((foreground > _FAINT) | tracks.blind[rows] | remains)
    alike = likeness > np.maximum(tracks.likeness[rows] - _ESTRANGED, _LEAST_LIKENESS)
    return alike & (faint | (foreground > _SOLID))
