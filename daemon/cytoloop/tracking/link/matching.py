"""Pair tracks with detections. Neighbours compete for them, by belief propagation."""

from typing import NamedTuple

import numpy as np

from cytoloop.tracking import parameters
from cytoloop.tracking.detect.detections import Detections, View
from cytoloop.tracking.link.heads import UNKNOWN_RESPONSE, Heads
from cytoloop.tracking.link.history import History
from cytoloop.tracking.link.particles import Forecast
from cytoloop.tracking.neighbours import best_pairs, near_pairs
from cytoloop.tracking.parameters import BODY_POINTS, PARTICLES
from cytoloop.tracking.scorers import Scorer
from cytoloop_models import head

_ROUNDS = 6  # of belief propagation
_MOST_LOG_ODDS = 14.0


class Tracks(NamedTuple):
    """What is known of the tracks before a frame, a row for each."""

    last: Detections  # as each was when last seen
    history: History
    heads: Heads
    expected: Forecast
    named: np.ndarray  # it has an id
    pinned: np.ndarray


class Matching(NamedTuple):
    # For each candidate pair, in order of track
    rows: np.ndarray
    picks: np.ndarray  # the detection
    belief: np.ndarray  # the pair's probability, given all others
    response: np.ndarray  # of the track's head
    overlap: np.ndarray  # the share of the track's expected body that lies on the detection
    chosen: np.ndarray  # the indices of the pairs that are linked


def match(tracks: Tracks, view: View, scorer: Scorer) -> Matching:
    last, expected, cells = tracks.last, tracks.expected, view.detections
    reach = np.minimum(1.1 * last.size + 4 * expected.spread, parameters.LONGEST_REACH * last.size)
    rows, picks = near_pairs(
        expected.centre, cells.centre, reach + last.radius * np.abs(last.stretch)
    )
    if not len(rows):
        return Matching(rows, picks, reach[:0], reach[:0], reach[:0], rows)
    features = _features(tracks, view, rows, picks)
    log_odds = scorer(features, tracks.history.key[rows], view, rows, picks)
    odds = np.exp(np.minimum(log_odds, _MOST_LOG_ODDS), dtype=float)
    if tracks.history.undetected.any():
        odds *= _allowed(tracks, features, rows, picks, odds)
    for row in tracks.history.aim.nonzero()[0].tolist():
        _follow_aim(
            tracks, view, row, np.arange(*rows.searchsorted((row, row + 1))), picks, features, odds
        )
    belief = marginals(rows, picks, odds)
    (likely,) = ((belief > 0.1) & (odds > 1)).nonzero()
    chosen = likely[best_pairs(rows[likely], picks[likely], belief[likely])]
    return Matching(rows, picks, belief, features["head"], features["overlap"], chosen)


def marginals(rows: np.ndarray, picks: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """Each pair's probability when no detection can be two cells (Williams and Lau, 2014)."""
    offered = odds
    for _ in range(_ROUNDS if rows[0] != rows[-1] else 0):
        claim = odds / (np.bincount(rows, offered)[rows] - offered + 1)
        offered = odds / (np.bincount(picks, claim)[picks] - claim + 1)
    return offered / (np.bincount(rows, offered)[rows] + 1)


def _features(
    tracks: Tracks, view: View, rows: np.ndarray, picks: np.ndarray
) -> dict[str, np.ndarray]:
    last, history, heads, expected, named, _ = tracks
    # A cell that is expected to leave its place behind gains nothing from who stands there now.
    unmoved = np.where(
        np.abs(expected.centre - last.centre) > last.size, expected.centre, last.centre
    )
    bodies = np.array((expected.centre, unmoved)).T[..., None] + last.body[:, None]
    under = view.under(bodies.reshape(len(last), -1))[rows] == picks[:, None]
    overlaps = np.add.reduce(under.reshape(-1, 2, BODY_POINTS), 2, np.float32).T / BODY_POINTS
    was, now, history = last.take(rows), view.detections.take(picks), history.take(rows)
    response, likeness = (
        np.vecdot(heads.weights[rows], now.sample),
        np.vecdot(was.sample, now.sample),
    )
    if not heads.fitted.all():
        unfitted = ~heads.fitted[rows]
        response[unfitted] = likeness[unfitted] = UNKNOWN_RESPONSE
    density = np.add.reduce(expected.kernel(rows, now.centre), 1) / PARTICLES
    growth, step = np.log(now.size / was.size), (now.centre - was.centre) / was.size
    return {
        "density": np.log(density + 1e-12),
        "spread": np.log(expected.spread[rows] / was.size),
        "step": np.log(np.abs(step) + 0.1),
        "step along": (step * step * was.stretch.conj()).real / (np.abs(step) + 0.1),
        "overlap": overlaps[0],
        "overlap unmoved": overlaps[1],
        "head": response,
        "head fall": heads.usual[rows] - response,
        "likeness": likeness,
        "growth": growth,
        "size change": np.abs(growth),
        "shape change": np.abs(now.stretch - was.stretch),
        "brightness change": np.log(np.abs(now.brightness - was.brightness) + 0.05),
        "score": now.score,
        "attachment": np.maximum(now.attachment, was.attachment),
        "usual score": history.score,
        "mitosis": now.mitosis,
        "mitosis before": was.mitosis,
        "cut": was.cut | now.cut,
        "gap": np.log(expected.gap[rows]),
        "undetected": np.log1p(history.undetected),
        "detections": np.log1p(np.minimum(history.detections, 8)),
        "named": named[rows],
        "given": np.full(len(rows), view.scene.labels is not None),
    }


def _allowed(
    tracks: Tracks,
    features: dict[str, np.ndarray],
    rows: np.ndarray,
    picks: np.ndarray,
    odds: np.ndarray,
) -> np.ndarray:
    """A lost cell goes back only to a detection that its head accepts, and that no track explains
    which was there before it was lost, or has come in from outside.
    """
    history = tracks.history.take(rows)
    lost = tracks.named[rows] & (history.unseen > 0)
    best = np.ones(len(tracks.last))
    np.maximum.at(best, rows, odds)
    claims = (odds == best[rows]) & (history.unseen == 0) & (history.detections > 1)
    known_for = np.zeros(picks.max() + 1, np.float32)
    np.maximum.at(known_for, picks[claims], np.where(history.entered, np.inf, history.age)[claims])
    refused = tracks.pinned[rows] & (head.probability(features["head"]) < parameters.ACCEPTED)
    barred = lost & ((known_for[picks] > history.unseen + 1) | (refused & (history.unseen > 1)))
    # A thing that is no cell takes no detection of a part of it, nor that of a cell beside it.
    unlike = (features["growth"] < -0.4) | ((features["growth"] > 0.3) & (known_for[picks] > 0))
    return ~(barred | (history.blind & unlike))


def _follow_aim(
    tracks: Tracks,
    view: View,
    row: int,
    pairs: np.ndarray,
    picks: np.ndarray,
    features: dict[str, np.ndarray],
    odds: np.ndarray,
) -> None:
    """If what was marked comes apart, give its best odds to the part on the side of the mark."""
    parts = pairs[(features["overlap unmoved"][pairs] > 0.1) & (features["growth"][pairs] > -0.8)]
    if len(parts) > 1 and features["growth"][parts].max() < -0.1:
        sides = (view.detections.centre[picks[parts]] * tracks.history.aim[row].conjugate()).real
        odds[parts] = odds[parts].max() * (sides == sides.max())
