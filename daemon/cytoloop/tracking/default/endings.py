"""When a cell that has lost its peak is dead, gone from the field, or given up."""

import numpy as np

from cytoloop.tracking.default.maps import Maps
from cytoloop.tracking.default.tracks import Tracks
from cytoloop_client.messages import Event

# Frames for which an unseen cell is looked for.
_HIDDEN_PATIENCE = 3
_PATIENCE = 12
_PINNED_PATIENCE = 2000

_LEAVING_FRAMES = 3
_DEAD_FRAMES = 5
_REMAINS_CONTRAST = 20.0  # in the bytes of a normalised picture
_SHRUNK = 0.1


def conclude(tracks: Tracks, maps: Maps, extent: complex) -> tuple[np.ndarray, list[Event]]:
    """The rows of the tracks that end on this frame, and the events that tell why."""
    (rows,) = tracks.peakless.nonzero()
    hidden = tracks.cell.take(rows) == 0
    faded = tracks.unseen.take(rows) > np.minimum(tracks.age.take(rows) // 2, _HIDDEN_PATIENCE)
    faded, rows = rows[hidden & faded], rows[~hidden]
    if not len(rows):
        return faded, []
    pinned, unseen = tracks.pinned[rows], tracks.unseen[rows]
    left = _at_edge(tracks, rows, extent) & (unseen >= _LEAVING_FRAMES)
    died = _have_died(tracks, rows, maps) & ~left
    tracks.dead[rows[died]] = True
    # Arrest in mitosis looks like death, so a marked cell is kept while anything shows.
    buried = died & ~pinned
    given_up = (unseen > np.where(pinned, _PINNED_PATIENCE, _PATIENCE)) & ~left & ~died
    events = [
        *tracks.events("lost", rows[(unseen == 1) & ~buried]),
        *tracks.events("left", rows[left]),
        *tracks.events("died", rows[died]),
        *tracks.events("ended", rows[given_up]),
    ]
    return np.concatenate((faded, rows[left | buried | given_up])), events


def _at_edge(tracks: Tracks, rows: np.ndarray, extent: complex) -> np.ndarray:
    position = tracks.position[rows]
    width, height = np.exp(tracks.size[rows]).T
    across = np.minimum(position.real, extent.real - position.real) / width
    down = np.minimum(position.imag, extent.imag - position.imag) / height
    return np.minimum(across, down) < 0.5


def _have_died(tracks: Tracks, rows: np.ndarray, maps: Maps) -> np.ndarray:
    """Which of these tracks shrank or rounded up, and left remains that have since lain still."""
    pictures = maps.pictures(maps.around(tracks.position[rows], 0).ravel())
    remains = pictures[:, 6:-6, 6:-6].std((1, 2)) > _REMAINS_CONTRAST
    shrunk = tracks.mean_size[rows] < tracks.grown_size[rows] - _SHRUNK
    resting = np.abs(tracks.position[rows] - tracks.trail[rows, -1]) < 0.3
    lifeless = remains & resting & (shrunk | (tracks.dividing[rows] > 0.3))
    tracks.still[rows] = np.minimum(tracks.still[rows] + lifeless, tracks.peakless[rows])
    return (tracks.still[rows] >= _DEAD_FRAMES) & ~tracks.dead[rows]
