"""How likely it is that each track is still on its own cell."""


from cytoloop.tracking.default.association import Sightings
from cytoloop.tracking.default.tracks import Tracks

SURE = 0.8  # from here up, a cell is `tracking`
UNSEEN_FADING = 0.5


def assess(tracks: Tracks, seen: Sightings) -> None:
    doubt = 0.7 * tracks.doubt.take(seen.rows)
    doubt = doubt + (1 - doubt) * (1 - seen.belief)
    tracks.doubt[seen.rows] = doubt
    tracks.confidence *= UNSEEN_FADING
    tracks.confidence[seen.rows] = 1 - doubt
