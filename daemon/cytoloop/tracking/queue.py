"""The confidence queue of He et al. (2017), for many cells at once."""

import numpy as np

LENGTH = 10
START_NOISE = 1e-4  # tau
FADING = 0.1  # phi, which the paper leaves open: an unchallenged queue turns over in ~30 frames

_REMAINING = np.arange(LENGTH, 0, -1, dtype=np.float32)  # N - i + 1 for slot i
_DECAY = _REMAINING / (_REMAINING + FADING)


class ConfidenceQueues:
    """Each cell's positive samples, and the confidence in each.

    A sample stays in its place until it is replaced, so that none is copied as it ages.

    Attributes:
        samples: (cells, LENGTH, *sample_shape).
        confidences: (cells, LENGTH).
        slots: (cells, LENGTH), each sample's place in its queue, with 0 the newest.
    """

    def __init__(self, sample_shape: tuple[int, ...], seed: int = 0) -> None:
        noise = np.random.default_rng(seed).standard_normal((*sample_shape, LENGTH))
        self._noise = np.moveaxis(noise * START_NOISE * np.arange(LENGTH), -1, 0).astype("f4", "C")
        self.samples = np.empty((0, LENGTH, *sample_shape), np.float32)
        self.confidences = np.empty((0, LENGTH), np.float32)
        self.slots = np.empty((0, LENGTH), np.intp)

    def add(self, first: np.ndarray) -> None:
        """Start a queue from each of these samples and noisy copies of it."""
        count = len(first)
        self.samples = np.concatenate((self.samples, first[:, None] + self._noise), dtype="f4")
        self.confidences = np.concatenate((self.confidences, np.ones((count, LENGTH), "f4")))
        self.slots = np.concatenate((self.slots, np.arange(LENGTH)[None].repeat(count, 0)))

    def keep(self, rows: np.ndarray) -> None:
        """Keep the queues that a mask or a list of rows picks."""
        self.samples = self.samples[rows]
        self.confidences = self.confidences[rows]
        self.slots = self.slots[rows]

    def offer(self, samples: np.ndarray, fits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Let a frame pass, and offer each queue a sample of confidence `fits` (0 for none).

        Returns the rows that took theirs, and the place where each put it.
        """
        self.confidences *= _DECAY.take(self.slots)
        (rows,) = (fits > np.minimum.reduce(self.confidences, 1)).nonzero()
        if not len(rows):
            return rows, rows
        places = self.confidences.argmin(1)[rows]
        slots = self.slots[rows]
        self.slots[rows] = slots + (slots < self.slots[rows, places, None])
        self.slots[rows, places] = 0
        self.confidences[rows, places] = fits[rows]
        self.samples[rows, places] = samples[rows]
        return rows, places

    def newest_first(self, row: int) -> np.ndarray:
        """The places of one queue's samples, in the order of their slots."""
        return self.slots[row].argsort()
