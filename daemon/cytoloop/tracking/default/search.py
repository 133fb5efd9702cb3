"""Where a cell without a peak is, going by its head alone."""

import numpy as np

from cytoloop.tracking.default.association import Sightings
from cytoloop.tracking.default.maps import Maps
from cytoloop.tracking.default.neighbours import near_pairs
from cytoloop.tracking.default.particles import Forecast
from cytoloop.tracking.default.tracks import Tracks
from cytoloop_models import layout

_LIKENESS = 16.0
_SEARCH_RADIUS = 5  # grid points
_HELD_OBJECTNESS = 0.5
_LIKENESS_SLACK = 0.35
_LEAST_LIKENESS = 0.35
_FAINT, _SOLID = 0.15, 0.5  # the foreground under a marked cell, and under any other
_FAMILIAR = 0.1
_UNMISTAKABLE = 0.6
_BELIEF, _BLIND_BELIEF = 0.7, 0.95
_MERGED = 0.6  # of a cell's width
_HELD_SHARE = 0.4
_HELD_FRAMES = 15  # for which an unmarked cell is followed by its head alone


def by_head(tracks: Tracks, expected: Forecast, maps: Maps, seen: Sightings) -> Sightings:
    """Add the cells without a peak that their heads still find, near where they should be."""
    wanted = (tracks.cell > 0) & (tracks.pinned | (tracks.unseen == 0))
    wanted[seen.rows] = False
    (rows,) = wanted.nonzero()
    if not len(rows):
        return seen
    squares = maps.around(expected.centre[rows], _SEARCH_RADIUS + 2)
    response = maps.respond(tracks.template[rows], squares).reshape(len(rows), -1)
    points = squares[:, 2:-2, 2:-2].reshape(len(rows), -1)
    places = maps.place(points)
    distance = np.abs(places - expected.centre[rows, None]) / expected.spread[rows, None]
    score = _LIKENESS * response - 2.5 * np.log1p(distance**2 / 3)
    blind = tracks.blind[rows]
    score += _HELD_OBJECTNESS * ~blind[:, None] * np.log(maps.probability(points, layout.HEAT))
    best = np.arange(len(rows)), score.argmax(1)
    likeness = response[best]
    weights = np.exp(3 * (score - score[best][:, None]))
    weights *= np.abs(places - places[best][:, None]) < 0.2
    position = (weights * places).sum(1) / weights.sum(1)

    found = likeness > np.maximum(tracks.likeness[rows] - _LIKENESS_SLACK, _LEAST_LIKENESS)
    foreground = maps.probability(points[best], layout.FOREGROUND)
    patient = tracks.peakless[rows] < np.minimum(_HELD_SHARE * tracks.age[rows], _HELD_FRAMES)
    visible = (foreground > _FAINT) | blind | (likeness > _UNMISTAKABLE) & tracks.dead[rows]
    found &= np.where(tracks.pinned[rows], visible, patient & (foreground > _SOLID))
    familiar = likeness > tracks.likeness[rows] - _FAMILIAR
    used_to_it = blind | tracks.pinned[rows] & (tracks.peakless[rows] > 2) & familiar
    if not found.any():
        return seen
    rows = rows[found]
    spots = maps.read(points[best][found])._replace(
        position=position[found], size=tracks.size[rows]
    )
    belief = np.concatenate((seen.belief, np.where(used_to_it[found], _BLIND_BELIEF, _BELIEF)))
    # Two cells that show as one leave it open which of them the peak is.
    held, hosts = near_pairs(
        spots.position, seen.spots.position, _MERGED * np.exp(spots.size.min(1))
    )
    merged = np.concatenate((hosts, held + len(seen.rows)))
    belief[merged] = np.minimum(belief[merged], _BELIEF)
    return Sightings(
        np.concatenate((seen.rows, rows)),
        seen.spots.join(spots),
        np.concatenate((seen.likeness, likeness[found])),
        belief,
        seen.peaks,
    )
