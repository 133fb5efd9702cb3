"""Where a cell without a peak is, going by its head alone."""

import numpy as np

from cytoloop.tracking.default.association import Sightings
from cytoloop.tracking.default.maps import Maps
from cytoloop.tracking.default.particles import Forecast
from cytoloop.tracking.default.tracks import BLIND_HEAT, Tracks
from cytoloop_models import layout

_LIKENESS = 10.0
_SEARCH_RADIUS = 6  # grid points
_HELD_OBJECTNESS = 0.7
_LIKENESS_SLACK = 0.35
_LEAST_LIKENESS = 0.35
_HELD_SHARE = 0.4
_HELD_FRAMES = 3  # for which an unmarked cell is followed by its head alone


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
    sighted = tracks.heat[rows, None] >= BLIND_HEAT
    score += _HELD_OBJECTNESS * sighted * np.log(maps.probability(points, layout.HEAT))
    best = np.arange(len(rows)), score.argmax(1)
    likeness = response[best]
    weights = np.exp(3 * (score - score[best][:, None]))
    weights *= np.abs(places - places[best][:, None]) < 0.2
    position = (weights * places).sum(1) / weights.sum(1)

    found = likeness > np.maximum(tracks.likeness[rows] - _LIKENESS_SLACK, _LEAST_LIKENESS)
    solid = maps.probability(points[best], layout.FOREGROUND) > 0.5
    found &= tracks.pinned[rows] | solid & (tracks.peakless[rows] < np.minimum(_HELD_SHARE * tracks.age[rows], _HELD_FRAMES))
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
        np.concatenate((seen.belief, np.where(sighted[found, 0], 0.7, 0.95))),
        seen.peaks,
    )
