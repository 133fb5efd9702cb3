"""A short cut for one slow cell in plain sight, whose neighbours cannot have reached it yet.

Its particles move along as they are, and its neighbours wait for the next full look. Anything
out of the ordinary, a fall in its head's confidence included, calls for that look at once.
"""

import numpy as np

from cytoloop.tracking.default import heads
from cytoloop.tracking.default.confidence import SURE
from cytoloop.tracking.default.history import SIZE_RATE
from cytoloop.tracking.default.maps import Maps, Spots
from cytoloop.tracking.default.tracks import Tracks
from cytoloop.tracking.default.windows import Windows, window_at
from cytoloop.tracking.queue import ConfidenceQueues

_LONGEST_WAIT = 10.0  # frames between full looks
_SIDE = 40  # working pixels
_TRAVEL = 0.35  # the farthest that the cell may go between full looks
_INTRUDER, _CROWDING = 6, 1.1  # another cell shows as so many more grid points, and such a share
_HORIZON = 2.0  # a neighbour that is not in view is at least this far off
_CONTACT = 0.5  # as near as two cells' centres may come unwatched
_SISTER_REACH, _SISTER_HEAT = 1.4, 0.4
_LEAST_PACE = 0.02
_ROUNDING = 0.3  # a rise in the probability of mitosis
_RESHAPING = 0.25  # a change in log width or height


class Glimpse:
    """Follows the cell in `row` for the `frames` that are safe."""

    def __init__(self, tracks: Tracks, row: int, frames: float) -> None:
        self.frames = frames
        self._tracks, self._row = tracks, row
        self._least_heat = 0.5 * float(tracks.heat[row])
        self._most_dividing = _ROUNDING + float(tracks.dividing[row])
        self._size = tracks.size[row].copy()
        self._origin = self._expected = tracks.position.item(row)
        self._least_covered = _SIDE**2

    @classmethod
    def after_look(cls, tracks: Tracks) -> "Glimpse | None":
        rows = tracks.cell.nonzero()[0].tolist()
        if len(rows) != 1:
            return None
        (row,) = rows
        if tracks.confidence[row] < SURE or tracks.peakless[row] or tracks.blind[row]:
            return None
        distances = np.abs(tracks.position - tracks.position[row])
        distances[row] = _HORIZON
        newcomers = (tracks.age == 0) & (tracks.heat > _SISTER_HEAT)
        if np.count_nonzero(newcomers & (distances < _SISTER_REACH)):
            return None
        paces = np.abs(tracks.velocities[:, 2])  # the particle slowest to change
        safe = min(((distances - _CONTACT) / (paces + paces[row] + _LEAST_PACE)).tolist())
        return cls(tracks, row, min(safe, _LONGEST_WAIT))

    def window(self, shift: complex, extent: complex) -> Windows:
        self._expected = self._tracks.position.item(self._row) + shift
        return window_at(self._expected, _SIDE, extent)

    def follow(
        self, maps: Maps, queues: ConfidenceQueues, elapsed: float, shift: complex, threshold: float
    ) -> bool:
        """Move the cell to its peak and say True, or else change nothing."""
        tracks, row = self._tracks, self._row
        spot = maps.highest_near(self._expected)
        position = spot.position.item()
        fit = float(heads.fit_of(float(spot.sample[0].dot(tracks.head[row]))))
        self._origin += shift
        if fit <= threshold or self._has_changed(spot, maps.covered()):
            return False
        if shift:
            tracks.move(shift)
        tracks.move(position - tracks.position.item(row), row)
        tracks.age += 1
        tracks.gap += elapsed
        tracks.gap[row], tracks.updated[row], tracks.latest[row] = 0, False, spot.sample
        tracks.size[row] += SIZE_RATE * (spot.size[0] - tracks.size[row])
        fits = np.zeros(len(tracks), np.float32)
        fits[row] = fit
        rows, places = queues.offer(tracks.latest, fits)
        if len(rows):
            tracks.pictures[rows, places] = maps.pictures(spot.point)
        self.frames -= elapsed
        return True

    def _has_changed(self, spot: Spots, covered: int) -> bool:
        """Whether the cell has set off, faded, begun to divide, or been joined by another."""
        self._least_covered = min(self._least_covered, covered)
        width, height = (spot.size[0] - self._size).tolist()
        return (
            abs(spot.position.item() - self._origin) > _TRAVEL
            or spot.heat.item() < self._least_heat
            or spot.dividing.item() > self._most_dividing
            or max(abs(width), abs(height)) > _RESHAPING
            or covered > self._least_covered * _CROWDING + _INTRUDER
        )
