"""When a cell that has lost its peak is dead, gone from the field, or given up."""

import numpy as np

from cytoloop.tracking.default.maps import Maps
from cytoloop.tracking.default.tracks import Tracks

# Frames for which an unseen cell is looked for.
HIDDEN_PATIENCE = 1
PATIENCE = 12
PINNED_PATIENCE = 2000
_LEAVING_FRAMES = 3
_DEAD_FRAMES = 5
_REMAINS_CONTRAST = 20.0  # in the bytes of a normalised picture
_SHRUNK = 0.1


def have_left(tracks: Tracks, rows: np.ndarray, extent: complex) -> np.ndarray:
    """Which of these tracks vanished at the edge of the field, or beyond it."""
    position = tracks.position[rows]
    width, height = np.exp(tracks.size[rows]).T
    across = np.minimum(position.real, extent.real - position.real) / width
    down = np.minimum(position.imag, extent.imag - position.imag) / height
    return (np.minimum(across, down) < 0.5) & (tracks.unseen[rows] >= _LEAVING_FRAMES)


def have_died(tracks: Tracks, rows: np.ndarray, maps: Maps) -> np.ndarray:
    """Which of these tracks shrank or rounded up, and left remains that have since lain still."""
    pictures = maps.pictures(maps.around(tracks.position[rows], 0).ravel())
    remains = pictures[:, 6:-6, 6:-6].std((1, 2)) > _REMAINS_CONTRAST
    shrunk = tracks.size[rows].mean(1) < tracks.grown_size[rows] - _SHRUNK
    resting = np.abs(tracks.position[rows] - tracks.trail[rows, -1]) < 0.3
    lifeless = remains & resting & (shrunk | (tracks.dividing[rows] > 0.3))
    tracks.still[rows] += lifeless
    return (tracks.still[rows] >= _DEAD_FRAMES) & ~tracks.dead[rows]


def given_up(tracks: Tracks, rows: np.ndarray) -> np.ndarray:
    patience = np.where(tracks.pinned[rows], PINNED_PATIENCE, PATIENCE)
    return tracks.unseen[rows] > np.where(tracks.cell[rows] > 0, patience, HIDDEN_PATIENCE)
