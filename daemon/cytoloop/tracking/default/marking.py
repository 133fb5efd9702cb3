"""From a user's boxes to tracks."""

import numpy as np

from cytoloop.tracking.default import arrivals
from cytoloop.tracking.default.maps import Maps
from cytoloop.tracking.default.neighbours import best_pairs, near_pairs
from cytoloop.tracking.default.tracks import ESTABLISHED, Tracks
from cytoloop_models import layout

REACH = 2.5  # of the first view around a mark
_NO_PEAK = 0.1
_LARGER, _CENTRED = 0.25, 0.12
_SLACK = 0.4  # how far a cell's peak may lie from its mark, as a share of its size


def hidden_under(marked: Tracks, known: Tracks) -> np.ndarray:
    """The rows of the hidden tracks that the marked ones replace."""
    (hidden,) = (known.cell == 0).nonzero()
    return hidden[_same_cells(marked, known.position[hidden], known.size[hidden])[1]]


def fitted(marked: Tracks, known: Tracks, maps: Maps) -> tuple[Tracks, Tracks | None]:
    """The marked tracks with their first samples, and new ones for their neighbours.

    A sample is taken at the peak that the box holds or, without one, at its centre.
    """
    peaks = maps.peaks()
    rows, picks = _same_cells(marked, peaks.position, peaks.size)
    points = maps.around(marked.position, 0).ravel()
    points[rows] = peaks.point[picks]
    spots = maps.read(points)._replace(position=marked.position, size=marked.size)
    pictures = maps.pictures(points)
    marked = Tracks.at(spots, pictures, known.usual_spread)
    marked.blind = (spots.heat < _NO_PEAK) & (maps.probability(points, layout.FOREGROUND) < 0.5)
    marked.blind &= _has_structure(pictures)

    _, taken = near_pairs(known.position, peaks.position, _slack(known))
    neighbours = arrivals.newcomers(known, maps, peaks, np.concatenate((picks, taken)))
    if neighbours:
        neighbours.standing[:] = neighbours.age[:] = ESTABLISHED
    return marked, neighbours


def _same_cells(
    marked: Tracks, positions: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pair marks with the cells seen at these places.

    A mark to one side of something larger is taken at its word: the user sees two cells there.
    """
    slack = _slack(marked)
    rows, others = near_pairs(marked.position, positions, slack)
    distance = np.abs(marked.position[rows] - positions[others])
    larger = sizes[others].mean(1) - marked.mean_size[rows] > _LARGER
    (whole,) = (~larger | (distance < _CENTRED)).nonzero()
    chosen = whole[best_pairs(rows[whole], others[whole], -distance[whole])]
    return rows[chosen], others[chosen]


def _has_structure(pictures: np.ndarray) -> np.ndarray:
    """Which show more than noise, in which pixels two apart differ as much as any."""
    steps = pictures[:, 2:, 2:].astype(np.float32) - pictures[:, :-2, :-2]
    return steps.var((1, 2)) < 1.7 * pictures.var((1, 2))


def _slack(tracks: Tracks) -> np.ndarray:
    return _SLACK * np.exp(np.maximum(tracks.grown_size, -0.2))
