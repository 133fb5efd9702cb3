"""How likely it is that each track is still on its own cell."""

import numpy as np

from cytoloop.tracking.default.association import Sightings
from cytoloop.tracking.default.tracks import Tracks

SURE = 0.75  # from here up, a cell is `tracking`
_FACTOR, _POWER = 1.0, 0.55  # from doubt to the odds of being wrong: benchmarks/confidence.py
_UNSEEN_FADING = 0.5
_SLOWEST, _FASTEST = 0.9, 0.4  # the share of doubt that is left after a frame


def assess(tracks: Tracks, seen: Sightings) -> None:
    """Doubt comes from choices between peaks, and goes as the head recognises its cell."""
    fall = tracks.likeness.take(seen.rows) - seen.likeness
    left = np.minimum(np.maximum(_FASTEST + 3 * fall, _FASTEST), _SLOWEST)
    tracks.doubt[seen.rows] = doubt = 1 - seen.belief * (1 - left * tracks.doubt.take(seen.rows))
    fade(tracks)
    tracks.confidence[seen.rows] = 1 / (1 + _FACTOR * (doubt / (1.001 - doubt) + 0.001) ** _POWER)


def fade(tracks: Tracks) -> None:
    tracks.confidence *= _UNSEEN_FADING
