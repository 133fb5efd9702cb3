"""Where a cell with no detection is: within a neighbour's, or wherever its head says."""

from typing import NamedTuple

import numpy as np

from cytoloop.tracking import parameters
from cytoloop.tracking.detect.detections import Detections, View, split
from cytoloop.tracking.detect.maps import LOGIT
from cytoloop.tracking.link.matching import Tracks
from cytoloop.tracking.parameters import BODY_POINTS
from cytoloop.tracking.scorers import Scorer, probability
from cytoloop_models import head, layout

_RADIUS = 4  # grid points, of a head's search
_BARE = -2.5  # the logit of foreground, below which there is nothing to hold
_PROMINENT = 0.1  # a head that answers alike all around has learnt the background
_SHARED = 0.35  # the share of a cell's body on another's detection, for that to be split


class Sightings(NamedTuple):
    """The tracks that are seen on a frame, a row for each. Those with detections come first."""

    view: View
    rows: np.ndarray  # in the tracks
    cells: Detections
    belief: np.ndarray  # the probability of the link, or of the hold
    shared: np.ndarray  # it is a part of a detection that holds several cells
    detected: int  # how many have detections


def hold(tracks: Tracks, seen: Sightings, scorer: Scorer) -> Sightings:
    """Add the tracks that are still there, though they have no detection."""
    history, view = tracks.history, seen.view
    recent = (history.unseen == 0) & (tracks.named | (history.detections > 2))
    sought = (recent | tracks.pinned) & tracks.heads.fitted
    sought[seen.rows] = False
    (rows,) = sought.nonzero()
    rows = rows[view.maps.grid.depth(tracks.expected.centre[rows]) > 0]
    if not len(rows):
        return seen
    cells, response, prominence = _search(tracks, view, rows)
    hosts, features = _features(tracks, seen, rows, cells, response)
    belief = probability(
        scorer(features, history.key[rows], cells, history.key[seen.rows], seen.cells)
    )
    accepted = head.probability(response)
    belief = np.where(
        history.blind[rows],
        accepted * (prominence > _PROMINENT),
        belief * (features["foreground"] > _BARE),
    )
    # A lost cell is not taken up within another, nor where its head refuses it.
    belief *= (history.unseen[rows] <= 1) | ((hosts < 0) & (accepted > parameters.ACCEPTED))
    (held,) = (
        belief > np.where((hosts < 0) | history.blind[rows], 0.5, parameters.SHARING)
    ).nonzero()
    if not len(held):
        return seen
    every = Detections(seen.cells.rows)
    every.append(cells.take(held))
    rows, hosts = (
        np.concatenate((seen.rows, rows[held])),
        np.where(history.blind[rows], -1, hosts)[held],
    )
    shared = np.zeros(len(rows), bool)
    if (hosts >= 0).any():
        view = _share(tracks, view, rows, every, hosts, shared)
    return Sightings(
        view, rows, every, np.concatenate((seen.belief, belief[held])), shared, seen.detected
    )


def _search(
    tracks: Tracks, view: View, rows: np.ndarray
) -> tuple[Detections, np.ndarray, np.ndarray]:
    """Each cell, moved to the likeliest place near its forecast; its head's response there; and
    by how much that stands above the mean response nearby.
    """
    maps, cells, expected = view.maps, tracks.last.take(rows), tracks.expected
    template = (tracks.heads.weights[rows] + cells.sample) / 2
    centres = expected.centre[rows, None]
    points, response = maps.responses(template, maps.grid.points(centres)[:, 0], _RADIUS)
    places = maps.grid.places(points)
    distance = np.abs(places - centres) / expected.spread[rows, None]
    log_odds = head.logit(response) - 2.5 * np.log1p(distance**2 / 3)
    best = np.arange(len(rows)), log_odds.argmax(1)
    weights = np.exp(3 * (log_odds - log_odds[best][:, None]))
    weights *= np.abs(places - places[best][:, None]) < 1.6 * maps.grid.step
    cells.centre[:], cells.point[:] = (weights * places).sum(1) / weights.sum(1), points[best]
    cells.sample[:], cells.region[:] = maps.samples(points[best]), 0
    return cells, response[best], response[best] - response.mean(1)


def _features(
    tracks: Tracks, seen: Sightings, rows: np.ndarray, cells: Detections, response: np.ndarray
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Also each one's host: the sighting whose detection it lies on, or -1."""
    view, history, expected = seen.view, tracks.history.take(rows), tracks.expected
    under = view.under(cells.centre[:, None] + cells.body)
    sighting_of = np.full(len(view.detections) + 1, -1)
    sighting_of[seen.cells.region - 1] = np.arange(len(seen.rows))
    owners = sighting_of[under]
    votes = np.add.reduce(owners[:, :, None] == owners[:, None], 2) * (owners >= 0)
    overlap = np.maximum.reduce(votes, 1) / BODY_POINTS
    hosts = np.where(overlap > _SHARED, owners[np.arange(len(rows)), votes.argmax(1)], -1)
    host_now, host_before = (
        np.append(s, 1)[hosts] for s in (seen.cells.size, tracks.last.size[seen.rows])
    )
    host_centre = np.append(seen.cells.centre, 0)[hosts]
    values, has_host = LOGIT.take(view.maps.values[cells.point].T), hosts >= 0
    return hosts, {
        "overlap": overlap,
        "on cells": np.add.reduce(under >= 0, 1) / BODY_POINTS,
        "host growth": has_host * np.log(host_now / host_before),
        "host room": has_host * np.log(host_now / np.hypot(host_before, cells.size)),
        "host size": has_host * np.log(host_now / cells.size),
        "host distance": np.where(has_host, np.abs(host_centre - cells.centre) / cells.size, 1.5),
        "head": response,
        "head fall": tracks.heads.usual[rows] - response,
        "foreground": values[layout.FOREGROUND],
        "heat": values[layout.HEAT],
        "step": np.abs(cells.centre - expected.centre[rows]) / cells.size,
        "spread": np.log(expected.spread[rows] / cells.size),
        "last score": cells.score,
        "usual score": history.score,
        "mitosis": cells.mitosis,
        "cut": cells.cut,
        "undetected": np.log1p(history.undetected),
        "unseen": np.log1p(history.unseen),
        "detections": np.log1p(np.minimum(history.detections, 20)),
        "named": tracks.named[rows],
    }


def _share(
    tracks: Tracks,
    view: View,
    rows: np.ndarray,
    cells: Detections,
    hosts: np.ndarray,
    shared: np.ndarray,
) -> View:
    """Split each host's detection between it and its guests, which are the last of `cells`."""
    first_guest, groups, bodies = len(cells) - len(hosts), [], []
    for host in np.unique(hosts[hosts >= 0]).tolist():
        group = np.append(host, first_guest + (hosts == host).nonzero()[0])
        before, centres = tracks.last.take(rows[group]), cells.centre[group]
        centres[0] = tracks.expected.centre[rows[host]]
        # Together they have the detection's centre.
        centres += cells.centre[host] - np.average(centres, weights=before.size**2)
        groups.append(group)
        bodies.append(centres[:, None] + before.body)
    view, parts = split(view, [cells.region[group[0]] - 1 for group in groups], bodies)
    members = np.concatenate(groups)
    cells.region[members], shared[members] = 0, True
    cells.put(members[parts >= 0], view.detections.take(parts[parts >= 0]))
    return view
