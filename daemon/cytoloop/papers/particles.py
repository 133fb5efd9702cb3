"""The motion model of both papers: a particle filter over boxes. Neither gives its spreads."""

import numpy as np

from cytoloop.tracking.method import Box

STEP = 0.15  # standard deviation of a frame's move, in box sizes
DOUBTFUL_STEP = 0.45  # the same after a frame that scored at or below the update threshold
GROWTH = 0.01  # of the logs of width and height
SURVIVORS = 0.02  # a particle's weight falls by a factor e with each such share that beats it
SIZE_RANGE = 5.0  # a box stays within this factor of its first size
LONGEST_GAP = 9.0  # frames; the walk spreads no further after a longer pause


class Particles:
    """Candidate boxes, as rows of (x, y, width, height)."""

    def __init__(self, box: Box, count: int, rng: np.random.Generator) -> None:
        self.boxes = np.tile(np.array(box, float), (count, 1))
        self._size_limits = np.outer((1 / SIZE_RANGE, SIZE_RANGE), box[2:])
        self._rng = rng

    def shift(self, by: complex) -> None:
        self.boxes[:, :2] += by.real, by.imag

    def walk(self, frames: float, sure: bool) -> None:
        """A Gaussian random walk with diagonal covariance."""
        draws = self._rng.normal(0, np.sqrt(min(frames, LONGEST_GAP)), self.boxes.shape)
        sizes, step = self.boxes[:, 2:], STEP if sure else DOUBTFUL_STEP
        self.boxes[:, :2] += step * np.sqrt(sizes.prod(1, keepdims=True)) * draws[:, :2]
        self.boxes[:, 2:] = (sizes * np.exp(GROWTH * draws[:, 2:])).clip(*self._size_limits)

    def resample(self, scores: np.ndarray) -> None:
        """Weights go by rank, since a well-trained classifier gives many boxes a score near 1."""
        ranks = (-scores).argsort().argsort()
        weights = np.exp(-ranks / (SURVIVORS * len(ranks)))
        self.boxes = self._rng.choice(self.boxes, len(self.boxes), p=weights / weights.sum())
