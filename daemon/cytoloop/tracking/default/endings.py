"""When a cell that has lost its peak is dead, gone from the field, or given up."""

import numpy as np

from cytoloop.tracking.default.tracks import Tracks
from cytoloop_client.messages import Event

# Frames for which an unseen cell is looked for.
_HIDDEN_PATIENCE = 20  # times the square of its usual peak
_PATIENCE = 12
_PINNED_PATIENCE = 2000

_LEAVING_FRAMES = 3
_DEAD_FRAMES = 7
_SHRUNK = 0.2  # in log size
_RESTING = 0.3  # the way that remains may shift over the length of a trail


def conclude(tracks: Tracks, extent: complex, shift: complex) -> tuple[np.ndarray, list[Event]]:
    """The rows of the tracks that end on this frame, and the events that tell why."""
    (rows,) = (tracks.weak | (tracks.peakless > 0)).nonzero()
    if not len(rows):
        tracks.still[:] = 0
        return rows, []
    hidden = tracks.cell.take(rows) == 0
    faded = tracks.unseen.take(rows) > _HIDDEN_PATIENCE * tracks.heat.take(rows) ** 2
    faded, rows = rows[hidden & faded], rows[~hidden]
    if not len(rows):
        return faded, []
    pinned, unseen = tracks.pinned[rows], tracks.unseen[rows]
    at_edge = _at_edge(tracks, rows, extent, 0)
    # A marked cell that the field carried off is waited for, since the stage may come back.
    walked_out = np.where(unseen > 1, tracks.leaving[rows], _at_edge(tracks, rows, extent, shift))
    tracks.leaving[rows] = walked_out
    left = at_edge & (unseen >= _LEAVING_FRAMES) & (walked_out | ~pinned)
    died = _have_died(tracks, rows) & ~at_edge
    given_up = (unseen > np.where(pinned, _PINNED_PATIENCE, _PATIENCE)) & ~left & ~died
    events = [
        *tracks.events("lost", rows[unseen == 1]),
        *tracks.events("left", rows[left]),
        *tracks.events("died", rows[died]),
        *tracks.events("ended", rows[given_up]),
    ]
    # Remains are tracked on, hidden, so that they start no new track. Arrest in mitosis looks
    # like death, so a marked cell stays in view.
    tracks.dead[rows[died]] = True
    remains = rows[died & ~pinned]
    tracks.cell[remains], tracks.heat[remains], tracks.still[remains] = 0, tracks.height[remains], 0
    return np.concatenate((faded, rows[left | given_up])), events


def _at_edge(tracks: Tracks, rows: np.ndarray, extent: complex, shift: complex) -> np.ndarray:
    position = tracks.position[rows] - shift
    width, height = np.maximum(np.exp(tracks.size[rows]), 0.7).T
    across = np.minimum(position.real, extent.real - position.real) / width
    down = np.minimum(position.imag, extent.imag - position.imag) / height
    return np.minimum(across, down) < 0.5


def _have_died(tracks: Tracks, rows: np.ndarray) -> np.ndarray:
    """Which of these weak tracks have shrunk or broken up, and since lain still."""
    shrunk = tracks.mean_size[rows] < tracks.grown_size[rows] - _SHRUNK
    resting = np.abs(tracks.position[rows] - tracks.trail[rows, -1]) < _RESTING
    still = tracks.still[rows] + (shrunk & (resting | (tracks.unseen[rows] > 0)))
    tracks.still = np.maximum(tracks.still - 1, 0)
    tracks.still[rows] = still
    return (still >= _DEAD_FRAMES) & ~tracks.dead[rows]
