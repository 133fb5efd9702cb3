"""The confidence queue of He et al. (2017), for many cells at once."""

import numpy as np

from cytoloop.tracking.compiled import helper
from cytoloop.tracking.table import Column, Row, Table

LENGTH = 10
FADING = 0.1  # phi: an unchallenged queue turns over in about 30 frames


class ConfidenceQueues(Table):
    """The confidence in each of a cell's positive samples, which the queue's owner keeps.

    A sample stays in its place until it is replaced, so that none is copied as it ages.
    """

    confidences = Column(np.float32, LENGTH)
    slots = Column(np.int8, LENGTH)  # each sample's rank in its queue, with 0 the newest

    def newest_first(self, row: int) -> np.ndarray:
        """The places of one queue's samples."""
        return self.slots[row].argsort()


@helper
def start(queue: Row) -> None:
    for place in range(LENGTH):
        queue.confidences[place], queue.slots[place] = 1, place


@helper
def offer(queue: Row, fit: float) -> int:
    """Let a frame pass, and offer a sample of this confidence. Returns its place, or -1."""
    confidences, slots, weakest = queue.confidences, queue.slots, 0
    for place in range(LENGTH):
        remaining = LENGTH - slots[place]  # N - i + 1 for slot i
        confidences[place] *= remaining / (remaining + FADING)
        if confidences[place] < confidences[weakest]:
            weakest = place
    if fit <= confidences[weakest]:
        return -1
    for place in range(LENGTH):
        if slots[place] < slots[weakest]:
            slots[place] += 1
    slots[weakest], confidences[weakest] = 0, fit
    return weakest
