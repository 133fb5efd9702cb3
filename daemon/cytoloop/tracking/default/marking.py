"""From a user's boxes to tracks."""

import numpy as np

from cytoloop.tracking.default import lineage
from cytoloop.tracking.default.maps import Maps
from cytoloop.tracking.default.neighbours import best_pairs, near_pairs
from cytoloop.tracking.default.tracks import ESTABLISHED, Tracks
from cytoloop_models import layout

REACH = 2.5  # of the first view around a mark
_NO_PEAK = 0.1
_SLACK = 0.4  # how far a cell's peak may lie from its mark, as a share of its size


def hidden_under(marked: Tracks, known: Tracks) -> np.ndarray:
    """The rows of the hidden tracks that the marked ones replace."""
    (hidden,) = (known.cell == 0).nonzero()
    rows, others = near_pairs(marked.position, known.position[hidden], _slack(marked))
    distance = np.abs(marked.position[rows] - known.position[hidden[others]])
    return hidden[others[best_pairs(rows, others, -distance)]]


def fitted(marked: Tracks, known: Tracks, maps: Maps) -> tuple[Tracks, Tracks | None]:
    """The marked tracks with their first samples, and new ones for their neighbours.

    A sample is taken at the peak that the box holds or, without one, at its centre.
    """
    peaks, slack = maps.peaks(), _slack(marked)
    rows, picks = near_pairs(marked.position, peaks.position, slack)
    nearness = 1 - np.abs(marked.position[rows] - peaks.position[picks]) / slack[rows]
    chosen = best_pairs(rows, picks, nearness * peaks.heat[picks])
    points = maps.around(marked.position, 0).ravel()
    points[rows[chosen]] = peaks.point[picks[chosen]]
    spots = maps.read(points)._replace(position=marked.position, size=marked.size)

    _, taken = near_pairs(known.position, peaks.position, _slack(known))
    neighbours = lineage.newcomers(known, maps, peaks, np.concatenate((picks[chosen], taken)))
    if neighbours:
        neighbours.standing[:] = neighbours.age[:] = ESTABLISHED
    marked = Tracks.at(spots, maps.pictures(points), known.usual_spread)
    marked.blind = (spots.heat < _NO_PEAK) & (maps.probability(points, layout.FOREGROUND) < 0.5)
    return marked, neighbours


def _slack(tracks: Tracks) -> np.ndarray:
    return _SLACK * np.exp(np.maximum(tracks.grown_size, -0.2))
