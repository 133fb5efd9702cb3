"""The running measures of each track."""

import numpy as np

from cytoloop.tracking.default.association import Sightings
from cytoloop.tracking.default.tracks import EVEN_HEAT, Tracks
from cytoloop_client.messages import Event

SIZE_RATE = 0.5
_GROWTH_RATE = 0.15
_HEAT_RATE = 0.05
_KNOWN_HEAT = 0.25  # the trunk does see a thing whose peaks are usually this high
_MITOSIS_MEMORY, _LONG_MEMORY = 0.7, 0.92


def record(tracks: Tracks, seen: Sightings) -> list[Event]:
    """Bring the measures up to date, and tell of the lost cells that are found."""
    spots, count = seen.spots, len(seen.peaks)
    peaked = seen.rows[:count]
    size = tracks.size.take(seen.rows, 0)
    tracks.size[seen.rows] = size + SIZE_RATE * (spots.size - size)
    tracks.height[:] = 0
    tracks.height[peaked] = spots.heat[:count]
    tracks.blind &= tracks.heat < _KNOWN_HEAT
    tracks.evidence = np.maximum(tracks.evidence + (tracks.height - EVEN_HEAT), 0)
    tracks.heat += _HEAT_RATE * (tracks.height - tracks.heat)
    tracks.grown_size += _GROWTH_RATE * (tracks.mean_size - tracks.grown_size) * ~tracks.weak
    remembered = _MITOSIS_MEMORY * tracks.dividing.take(seen.rows)
    tracks.dividing[seen.rows] = np.maximum(remembered, spots.dividing)
    tracks.rounded = np.maximum(_LONG_MEMORY * tracks.rounded, tracks.dividing)
    tracks.trail = np.concatenate((tracks.position[:, None], tracks.trail[:, :-1]), 1)

    found = seen.rows[tracks.unseen.take(seen.rows) > 0]
    tracks.age += 1
    tracks.standing[peaked] += 1
    tracks.peakless += 1
    tracks.unseen += 1
    tracks.peakless[peaked] = tracks.unseen[seen.rows] = 0
    return tracks.events("found", found)
