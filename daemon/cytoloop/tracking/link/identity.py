"""How likely it is that each track is still on its own cell.

Doubt comes from links that had rivals, from sharing a detection and from going unseen. Time does
not remove it. Only the head as it was before the doubt can, by recognising its cell and no other.
"""

import numpy as np

from cytoloop.tracking import parameters
from cytoloop.tracking.detect.detections import Detections
from cytoloop.tracking.link.heads import UNKNOWN_RESPONSE, Heads
from cytoloop.tracking.link.holding import Sightings
from cytoloop.tracking.link.matching import Matching, Tracks
from cytoloop.tracking.scorers import Scorer, probability
from cytoloop.tracking.table import Column, Table
from cytoloop_models import head

_ROOM = 2.0  # sizes: a cell further off is no rival
_RIVAL_SCORE = 0.3
_ALIKE = 0.07  # a margin under which the reference cannot tell two cells apart
_RECOGNISED = 0.9  # of its usual response, if it gives the other cell as much
_OVERLAPPING = 0.8  # sizes between two centres
_CONFUSED = 0.6  # the highest confidence that look-alikes leave
_UNSEEN_FADING = 0.5  # of the confidence that is published, on each frame


class Identities(Table):
    confidence = Column()
    settled = Column()  # the probability that the reference is of the right cell

    # The reference: the cell as it was when last beyond doubt
    weights = Column(np.float32, head.SAMPLE)
    usual = Column()
    size = Column()
    brightness = Column()

    # Since then
    frames = Column()  # on which it was seen
    doubt = Column()  # the sum of -log(probability) over its links and holds
    unseen = Column()  # intervals
    shared = Column()  # frames
    calm = Column()  # intervals since any of those grew
    response = Column()  # the reference head's, as a running mean
    margin = Column()  # of that over its response to the likeliest other cell, likewise

    def refer(self, rows: np.ndarray, cells: Detections, heads: Heads) -> None:
        """Take these cells, with their present heads, as the references."""
        own = Identities(len(rows))
        own.confidence[:], own.settled[:] = self.confidence[rows], self.settled[rows]
        own.weights[:], own.usual[:] = heads.weights[rows], heads.usual[rows]
        own.size[:], own.brightness[:] = cells.size, cells.brightness
        self.put(rows, own)

    def fade(self) -> None:
        self.confidence[:] *= _UNSEEN_FADING

    def assess(
        self, tracks: Tracks, matching: Matching, seen: Sightings, scorer: Scorer
    ) -> np.ndarray:
        """Set the confidences. Returns the sightings that are to be the new references."""
        rows, cells, own = seen.rows, seen.cells, self.take(seen.rows)
        response = np.vecdot(own.weights, cells.sample)
        margin, room = self._rivals(matching, seen, response)
        if not (known := own.weights[:, 0] != 0).all():
            response[~known], own.brightness[~known] = UNKNOWN_RESPONSE, cells.brightness[~known]
        step_doubt, unseen = -np.log(seen.belief), tracks.history.unseen[rows]
        own.frames[:] += 1
        own.doubt[:] += step_doubt
        own.unseen[:] += unseen
        own.shared[:] += seen.shared
        own.calm[:] = (own.calm + seen.view.scene.elapsed) * (
            step_doubt + unseen + seen.shared < 0.05
        )
        rate = np.maximum(1 / own.frames, 0.4)
        own.response[:] += rate * (response - own.response)
        # A rival that has gone out of reach is no evidence.
        own.margin[:] += rate * (margin - own.margin) * ((room < _ROOM) | (own.frames == 1))
        features = {
            "link doubt": np.log(step_doubt + 1e-4),
            "doubt": np.log(own.doubt + 1e-4),
            "unseen": np.log1p(own.unseen),
            "shared before": np.log1p(own.shared),
            "shared": seen.shared,
            "held": np.arange(len(rows)) >= seen.detected,
            "head": response,
            "mean head": own.response,
            "head fall": own.usual - own.response,
            "margin": margin,
            "mean margin": own.margin,
            "room": room,
            "growth": np.log(cells.size / own.size),
            "recent growth": np.log(cells.size / tracks.last.size[rows]),
            "brightness change": np.log(np.abs(cells.brightness - own.brightness) + 0.05),
            "surprise": np.log(
                np.abs(cells.centre - tracks.expected.centre[rows]) / cells.size + 0.1
            ),
            "score": cells.score,
            "attachment": cells.attachment,
            "mitosis": np.maximum(cells.mitosis, tracks.last.mitosis[rows]),
            "cut": cells.cut,
        }
        right = probability(scorer(features, tracks.history.key[rows], cells, own.frames))
        right = np.where(tracks.history.blind[rows], seen.belief, right)
        alike = (own.margin < _ALIKE) & (own.response - own.margin > _RECOGNISED * own.usual)
        contest = own.doubt + own.unseen + own.shared
        right = np.minimum(right, 1 - (1 - _CONFUSED) * (alike & (contest > 0.4)))
        own.confidence[:] = np.minimum(
            own.settled * right, 1 - (1 - _CONFUSED) * (alike & (room < _OVERLAPPING))
        )
        clear = right > np.where(contest < 0.03, parameters.UNCONTESTED, parameters.BEYOND_DOUBT)
        # A reference goes stale, so in the end the doubt that it could not clear is kept.
        stale = (own.calm > parameters.SETTLING) & ~clear
        if stale.any():
            own.settled[stale] *= np.maximum(right, np.exp(-contest))[stale]
        self.fade()
        self.put(rows, own)
        return (clear | stale | ~known).nonzero()[0]

    def _rivals(
        self, matching: Matching, seen: Sightings, response: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """By how much each reference prefers its cell to any other nearby; and the nearest one's
        distance, in sizes.
        """
        sighting = np.full(len(self), -1)
        sighting[seen.rows] = np.arange(len(seen.rows))
        owners, cells = sighting[matching.rows], seen.cells
        best, room = np.full((2, len(seen.rows)), [[0.2], [_ROOM]], np.float32)
        clear = seen.view.detections.score[matching.picks] > _RIVAL_SCORE
        (pairs,) = ((owners >= 0) & clear & (matching.picks + 1 != cells.region[owners])).nonzero()
        if len(pairs):
            owners, others = owners[pairs], seen.view.detections.take(matching.picks[pairs])
            np.maximum.at(
                best, owners, np.vecdot(self.weights[matching.rows[pairs]], others.sample)
            )
            np.minimum.at(
                room, owners, np.abs(others.centre - cells.centre[owners]) / cells.size[owners]
            )
        return response - best, room
