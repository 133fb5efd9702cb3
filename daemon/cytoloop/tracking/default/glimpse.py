"""A short cut for one slow cell in plain sight, whose neighbours cannot have reached it yet.

Its particles move along as they are, and its neighbours wait for the next full look. Anything
out of the ordinary, a fall in its head's confidence included, calls for that look at once.
"""

import numpy as np

from cytoloop.tracking.default import heads
from cytoloop.tracking.default.confidence import SURE
from cytoloop.tracking.default.maps import Maps
from cytoloop.tracking.default.tracks import Tracks
from cytoloop.tracking.default.windows import Windows, window_at
from cytoloop.tracking.queue import ConfidenceQueues

_LONGEST_WAIT = 10.0  # frames between full looks
_SIDE = 40  # working pixels
_STEP = 0.3  # the farthest that the cell may lie from where it is expected
_CLEARANCE = 1.2  # a neighbour that is not in view is at least this far off
_ROUNDING = 0.3  # a rise in the probability of mitosis
_RESHAPING = 0.2  # a change in log width or height
_SIZE_RATE = 0.5


class Glimpse:
    """Follows the cell in `row` for the `frames` that are safe."""

    def __init__(self, tracks: Tracks, row: int, frames: float) -> None:
        self.frames = frames
        self._tracks, self._row = tracks, row
        self._velocity = complex(tracks.velocities[row, 1] * tracks.persistence[row])
        self._least_heat = 0.5 * float(tracks.heat[row])
        self._most_dividing = _ROUNDING + float(tracks.dividing[row])
        self._size = tracks.size[row].copy()
        self._expected = 0j

    @classmethod
    def after_look(cls, tracks: Tracks) -> "Glimpse | None":
        rows = tracks.cell.nonzero()[0].tolist()
        if len(rows) != 1:
            return None
        (row,) = rows
        if tracks.confidence[row] < SURE or tracks.peakless[row] or tracks.blind[row]:
            return None
        distances = np.abs(tracks.position - tracks.position[row])
        distances[row] = _CLEARANCE
        if np.count_nonzero((distances < _CLEARANCE) & (tracks.age == 0)):
            return None  # that may be a sister
        pace = float(tracks.spread[row] + abs(tracks.velocities[row, 2]))
        return cls(tracks, row, min((min(distances.tolist()) - _STEP) / pace, _LONGEST_WAIT))

    def window(self, elapsed: float, shift: complex, extent: complex) -> Windows:
        self._expected = self._tracks.position.item(self._row) + shift + self._velocity * elapsed
        return window_at(self._expected, _SIDE, extent)

    def follow(
        self, maps: Maps, queues: ConfidenceQueues, elapsed: float, shift: complex, threshold: float
    ) -> bool:
        """Move the cell to its peak and say True, or else change nothing."""
        tracks, row = self._tracks, self._row
        spot = maps.highest_near(self._expected)
        position = spot.position.item()
        if abs(position - self._expected) > _STEP or spot.heat.item() < self._least_heat:
            return False
        fit = float(heads.fit_of(float(spot.sample[0].dot(tracks.head[row]))))
        width, height = (spot.size[0] - self._size).tolist()
        reshaped = max(abs(width), abs(height)) > _RESHAPING
        if fit <= threshold or reshaped or spot.dividing.item() > self._most_dividing:
            return False
        if shift:
            tracks.move(shift)
        tracks.move(position - tracks.position.item(row), row)
        tracks.gap += elapsed
        tracks.gap[row], tracks.updated[row], tracks.latest[row] = 0, False, spot.sample
        tracks.size[row] += _SIZE_RATE * (spot.size[0] - tracks.size[row])
        fits = np.zeros(len(tracks), np.float32)
        fits[row] = fit
        rows, places = queues.offer(tracks.latest, fits)
        if len(rows):
            tracks.pictures[rows, places] = maps.pictures(spot.point)
        self.frames -= elapsed
        return True
