"""The confidence queue of He et al. (2017), for many cells at once."""

import numpy as np

from cytoloop.tracking.table import Column, Table

LENGTH = 10
START_NOISE = 1e-4  # tau
FADING = 0.1  # phi: an unchallenged queue turns over in about 30 frames

_REMAINING = np.arange(LENGTH, 0, -1, dtype=np.float32)  # N - i + 1 for slot i
_DECAY = _REMAINING / (_REMAINING + FADING)


class ConfidenceQueues(Table):
    """Each cell's positive samples, and the confidence in each.

    A sample stays in its place until it is replaced, so that none is copied as it ages.
    """

    samples = Column(np.float32, LENGTH, 0)
    confidences = Column(np.float32, LENGTH)
    slots = Column(np.int8, LENGTH)  # each sample's place in its queue, with 0 the newest

    @classmethod
    def starting(cls, first: np.ndarray, rng: np.random.Generator) -> "ConfidenceQueues":
        """A queue for each of these samples, filled with ever noisier copies of it."""
        shape = first.shape[1:]
        noise = rng.standard_normal((*shape, LENGTH), np.float32) * START_NOISE * np.arange(LENGTH)
        queues = cls(np.empty(len(first), cls.dtype_with(samples=(LENGTH, *shape))))
        queues.samples[:] = first[:, None] + np.moveaxis(noise, -1, 0)
        queues.confidences[:], queues.slots[:] = 1, np.arange(LENGTH)
        return queues

    def offer(self, fits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Let a frame pass, and offer each queue a sample of confidence `fits` (0 for none).

        Returns the rows that take theirs, and the place in `samples` where each is to be written.
        """
        self.confidences[:] *= _DECAY[self.slots]
        (rows,) = (fits > np.minimum.reduce(self.confidences, 1)).nonzero()
        if not len(rows):
            return rows, rows
        places = self.confidences.argmin(1)[rows]
        slots = self.slots[rows]
        self.slots[rows] = slots + (slots < self.slots[rows, places, None])
        self.slots[rows, places] = 0
        self.confidences[rows, places] = fits[rows]
        return rows, places

    def newest_first(self, row: int) -> np.ndarray:
        """The places of one queue's samples, in the order of their slots."""
        return self.slots[row].argsort()
