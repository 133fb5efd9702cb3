"""Each cell's own model: a small filter on the embedding, fitted to its confidence queue."""

import math
from typing import Any

import numpy as np

from cytoloop.tracking.default.association import Sightings
from cytoloop.tracking.default.maps import Maps
from cytoloop.tracking.default.tracks import Tracks
from cytoloop.tracking.queue import ConfidenceQueues

_EVEN_ODDS = 0.62  # the response at which a head gives probability one half
_STEEPNESS = 10.0
_SURE_ENOUGH = 0.9  # the belief in a sighting that a model may learn from
_LIKELY = 0.75
_LIKENESS_RATE = 0.2


def fit_of(response: Any) -> Any:
    """He's t: the head's probability that a sample, or each of several, is its cell."""
    return 1 / (1 + math.e ** (_STEEPNESS * (_EVEN_ODDS - response)))


def learn(
    tracks: Tracks, queues: ConfidenceQueues, seen: Sightings, maps: Maps, threshold: float
) -> None:
    """Offer each queue its cell's new sample, and refit the heads that no longer fit.

    A sighting that may be of another cell, or of none, does neither.
    """
    count = len(tracks)
    response = np.vecdot(tracks.head.take(seen.rows, 0), seen.spots.sample)
    sure = seen.belief > _SURE_ENOUGH
    fits, sighting = np.zeros(count, np.float32), np.zeros(count, np.intp)
    fits[seen.rows] = fit_of(response) * sure
    sighting[seen.rows] = np.arange(len(seen.rows))
    samples = seen.spots.sample.take(sighting, 0) if len(seen.rows) else tracks.head
    rows, places = queues.offer(samples, fits)
    if len(rows):
        tracks.pictures[rows, places] = maps.pictures(seen.spots.point.take(sighting.take(rows)))

    likely = seen.belief > _LIKELY
    tracks.latest[seen.rows[likely]] = seen.spots.sample[likely]
    usual = tracks.likeness.take(seen.rows)
    tracks.likeness[seen.rows] = usual + _LIKENESS_RATE * sure * (seen.likeness - usual)
    tracks.updated = (fits > 0) & (fits <= threshold)
    (stale,) = tracks.updated.nonzero()
    if len(stale):
        tracks.head[stale] = _fit(queues.samples[stale], queues.confidences[stale], samples[stale])


def _fit(samples: np.ndarray, confidences: np.ndarray, newest: np.ndarray) -> np.ndarray:
    """Unit filters, halfway between the newest samples and the queues' weighted means."""
    head = (confidences[:, None] @ samples)[:, 0] / confidences.sum(1, keepdims=True) + newest
    return head / np.sqrt(np.vecdot(head, head))[:, None]
