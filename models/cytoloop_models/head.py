"""A cell's head: a convolutional classifier on the trunk's embedding.

A sample is the embedding under a 3x3 filter with dilation 2, scaled to unit length. The functions
take NumPy arrays or torch tensors, so the trunk is trained through the very fit that runs live.
"""

import math
from typing import Any

import numpy as np

from cytoloop_models import layout

TAPS = 2 * (np.indices((3, 3)).reshape(2, -1).T - 1)  # rows and columns, in grid points
FEATURES = layout.EMBEDDING.stop - layout.EMBEDDING.start
SAMPLE = len(TAPS) * FEATURES
STEPS = 3

_GAIN, _EVEN_ODDS = 12.0, 0.55
_LEARNING_RATE = 0.25  # under 4 / _GAIN, so that the steps cannot oscillate


def logit(response: Any) -> Any:
    """The log odds that a sample is the head's cell, from the dot product of the two."""
    return _GAIN * (response - _EVEN_ODDS)


def probability(response: Any) -> Any:
    return 1 / (1 + math.e ** -logit(response))


def fine_tune(heads: Any, positives: Any, weights: Any, negatives: Any) -> Any:
    """Take gradient steps on the logistic loss.

    Args:
        heads: (cells, SAMPLE).
        positives: (cells, count, SAMPLE).
        weights: (cells, count), summing to 1 for each cell.
        negatives: (cells, count, SAMPLE). Together they weigh at most as much as the positives.
    """
    for _ in range(STEPS):
        missed = weights[..., None] * (1 - probability(positives @ heads[..., None]))
        mistaken = probability(negatives @ heads[..., None])
        mistaken = mistaken / mistaken.sum(1)[:, None].clip(min=1)
        heads = heads + _LEARNING_RATE * (missed.mT @ positives - mistaken.mT @ negatives)[:, 0]
    return heads
