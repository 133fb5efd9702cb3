"""Each cell's own model: a head, fine-tuned on its confidence queue against fresh negatives."""

import numpy as np

from cytoloop.tracking import queue
from cytoloop.tracking.detect.detections import Detections, View
from cytoloop.tracking.neighbours import near_pairs
from cytoloop.tracking.parameters import PICTURE_SIDE
from cytoloop.tracking.queue import ConfidenceQueues
from cytoloop.tracking.table import Column, Table
from cytoloop_models import head

UNKNOWN_RESPONSE = 0.75  # stands in for that of a head which has yet to be fitted

_NEIGHBOURS, _NEIGHBOURHOOD = 5, 3.0  # the nearest cells within so many sizes are negatives
_BESIDE = 0.9  # sizes: so is a place this far off
_USUAL_RATE = 0.2


class Heads(Table):
    weights = Column(np.float32, head.SAMPLE)
    usual = Column()  # its response to its own cell
    fitted = Column(bool)
    updated = Column(bool)  # on this frame
    pictures = Column(np.uint8, queue.LENGTH, PICTURE_SIDE, PICTURE_SIDE)  # of its queue's samples


class Appearance:
    """The heads and queues of a stream's tracks, a row for each."""

    def __init__(self, threshold: float, seed: int) -> None:
        self._threshold, self._rng = threshold, np.random.default_rng(seed)
        self.heads, self.queues = self.starting(Detections(), None)

    def starting(self, cells: Detections, view: View | None) -> tuple[Heads, ConfidenceQueues]:
        """Models of more cells. With no view to learn from, they wait for their first sighting."""
        heads, queues = Heads(len(cells)), ConfidenceQueues.starting(cells.sample, self._rng)
        heads.usual[:] = UNKNOWN_RESPONSE
        if view:
            heads.weights[:] = self._fine_tuned(queues, cells, view)
            heads.pictures[:], heads.fitted[:] = view.maps.pictures(cells.point)[:, None], True
            heads.usual[:] = 0.9 * np.vecdot(heads.weights, cells.sample)
        return heads, queues

    def learn(self, rows: np.ndarray, seen: Detections, rivals: np.ndarray, view: View) -> None:
        """Offer each queue its cell's new sample, and fine-tune the heads that no longer fit.

        `rivals` are each head's odds, summed, for the other cells nearby. Its probability is that
        of picking its own cell from among those, or from none: He's t.
        """
        heads, queues = self.heads, self.queues
        if not (fitted := heads.fitted[rows]).all():
            (new,) = (~fitted).nonzero()
            for table, start in zip(
                (heads, queues), self.starting(seen.take(new), view), strict=True
            ):
                table.put(rows[new], start)
        response = np.vecdot(heads.weights[rows], seen.sample)
        odds = np.exp(head.logit(response))
        fits, sighting = np.zeros(len(heads), np.float32), np.zeros(len(heads), np.intp)
        fits[rows], sighting[rows] = odds / (odds + rivals + 1), np.arange(len(rows))
        takers, places = queues.offer(fits)
        if len(takers):
            offered = sighting[takers]
            queues.samples[takers, places] = seen.sample[offered]
            heads.pictures[takers, places] = view.maps.pictures(seen.point[offered])
        heads.usual[rows] += _USUAL_RATE * (response - heads.usual[rows])
        heads.updated[:] = (fits > 0) & (fits <= self._threshold)
        (stale,) = heads.updated.nonzero()
        if len(stale):
            heads.weights[stale] = self._fine_tuned(
                queues.take(stale), seen.take(sighting[stale]), view
            )

    def _fine_tuned(self, queues: ConfidenceQueues, cells: Detections, view: View) -> np.ndarray:
        """The newest sample counts as much as the whole queue. The steps start from their mean."""
        positives = np.concatenate((queues.samples, cells.sample[:, None]), 1)
        weights = np.full(positives.shape[:2], 0.5, np.float32)
        weights[:, :-1] *= queues.confidences / queues.confidences.sum(1, keepdims=True)
        start = (weights[:, None] @ positives)[:, 0]
        start /= np.sqrt(np.vecdot(start, start))[:, None]
        return head.fine_tune(start, positives, weights, self._negatives(cells, view))

    def _negatives(self, cells: Detections, view: View) -> np.ndarray:
        """(cells, count, SAMPLE). Where there are too few neighbours, the rest are zero."""
        others = view.detections
        rows, picks = near_pairs(cells.centre, others.centre, _NEIGHBOURHOOD * cells.size)
        distance = np.abs(others.centre[picks] - cells.centre[rows])
        order = np.lexsort((distance, rows))
        order = order[(distance > 0.3 * cells.size[rows])[order]]
        rows, picks = rows[order], picks[order]
        ranks = np.arange(len(rows)) - rows.searchsorted(rows)
        near = ranks < _NEIGHBOURS
        negatives = np.zeros((len(cells), _NEIGHBOURS + 1, head.SAMPLE), np.float32)
        negatives[rows[near], ranks[near]] = others.sample[picks[near]]
        aside = _BESIDE * cells.size * np.exp(2j * np.pi * self._rng.random(len(cells)))
        places = np.array((cells.centre, cells.centre + aside)).T
        negatives[:, -1] = view.maps.samples(view.maps.grid.points(places)[:, 1])
        return negatives
