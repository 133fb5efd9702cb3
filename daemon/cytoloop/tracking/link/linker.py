"""A stream's tracks, and the steps that carry them onto a frame's detections."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cytoloop.tracking import parameters
from cytoloop.tracking.detect.detections import Detections, View
from cytoloop.tracking.detect.windows import Grid
from cytoloop.tracking.link.heads import Appearance
from cytoloop.tracking.link.history import LEAST_AIM, History
from cytoloop.tracking.link.holding import Sightings, hold
from cytoloop.tracking.link.identity import Identities
from cytoloop.tracking.link.matching import Matching, Tracks, match
from cytoloop.tracking.link.particles import Forecast, Particles
from cytoloop.tracking.method import Scene
from cytoloop.tracking.scorers import Scorers
from cytoloop.tracking.settings import TrackingSettings
from cytoloop.tracking.table import Table
from cytoloop_models import head

ESTABLISHED = 10  # the detections and age that a track is given if its cell is not new

_PARTED = 0.85  # of its size on the last frame: what was marked has come apart


class Links(NamedTuple):
    """The tracks after a frame, a row for each. Nothing here is to be written to."""

    cells: Detections  # each as it was when last seen
    history: History
    confidence: np.ndarray
    updated: np.ndarray  # its head was fine-tuned on this frame


class Linker:
    """Tracks are rows. New ones are added at the end, and only `remove` moves any."""

    def __init__(self, scorers: Scorers, settings: TrackingSettings) -> None:
        self._scorers = scorers
        self._cells = Detections()  # as published
        self._last = Detections()  # the same, but with the shape that it last had to itself
        self._history, self._particles, self._identities = History(), Particles(), Identities()
        self._appearance = Appearance(settings.update_threshold, settings.seed)
        self._in_view: Grid | None = None  # on the last frame
        self._next_key = 0

    @property
    def links(self) -> Links:
        updated = self._appearance.heads.updated
        return Links(self._cells, self._history, self._identities.confidence, updated)

    def move(self, zoom: float, offset: complex) -> None:
        """Carry every track along with the field."""
        self._particles.move(zoom, offset)
        self._identities.size[:] *= zoom
        for cells in (self._cells, self._last):
            cells.centre[:] = zoom * cells.centre + offset
            if zoom != 1:
                cells.magnify(zoom)

    def forget_regions(self) -> None:
        """For when the frame is looked at again, and its regions are numbered anew."""
        self._cells.region[:] = 0

    def forecast(self, elapsed: float, named: np.ndarray, pinned: np.ndarray) -> Tracks:
        expected = self._particles.forecast(self._last, elapsed)
        return Tracks(self._last, self._history, self._appearance.heads, expected, named, pinned)

    def match(self, tracks: Tracks, view: View) -> Matching:
        return match(tracks, view, self._scorers.link)

    def update(self, tracks: Tracks, view: View, matching: Matching) -> View:
        """Take in the links, and start a track for each clear detection that is left.

        Returns the view, in which detections that hold several cells are split.
        """
        seen = _linked(view, matching, matching.chosen)
        free = view.detections.score > parameters.BIRTH_SCORE
        free[seen.cells.region - 1] = False
        if len(seen.rows) < len(self._last) and view.scene.labels is None:
            seen = hold(tracks, seen, self._scorers.hold)
        references = seen.rows
        if len(seen.rows):
            references = self._identities.assess(tracks, matching, seen, self._scorers.identity)
        else:
            self._identities.fade()
        self._learn(matching, seen)
        if len(references):
            self._identities.refer(
                seen.rows[references], seen.cells.take(references), self._appearance.heads
            )
        self._history.aim[seen.rows] *= seen.cells.size > _PARTED * self._last.size[seen.rows]
        self._place(tracks.expected, seen)
        own = ~seen.shared[: seen.detected]
        scores = seen.cells.score[: seen.detected]
        self._history.record(
            view.scene.elapsed, seen.rows[: seen.detected][own], scores[own], seen.rows
        )
        if free.any():
            self._start(view.detections.take(free.nonzero()[0]), view)
        self._in_view = view.maps.grid
        return seen.view

    def coast(self, tracks: Tracks, view: View | None, matching: Matching | None) -> None:
        """Pass a flawed frame: follow what is plain, and learn and conclude nothing."""
        self._identities.fade()
        self._appearance.heads.updated[:] = False
        self.forget_regions()
        if view and matching:
            plain = matching.chosen[matching.belief[matching.chosen] > parameters.SURE_LINK]
            seen = _linked(view, matching, plain[self._history.unseen[matching.rows[plain]] == 0])
            self._place(tracks.expected, seen._replace(shared=np.ones(len(seen.rows), bool)))
        else:
            self._particles.gap[:] = tracks.expected.gap

    def add(self, cells: Detections, view: View | None) -> np.ndarray:
        """Begin tracks of cells that were there before, and return their rows."""
        rows = self._append(cells, view)
        self._history.detections[rows] = self._history.age[rows] = ESTABLISHED
        return rows

    def assume_marked(self, rows: np.ndarray, marks: np.ndarray, blind: np.ndarray) -> None:
        """Two cells may show as one when marked, so note on which side each mark lay."""
        aim = (marks - self._last.centre[rows]) / self._last.size[rows]
        self._history.aim[rows], self._history.blind[rows] = aim * (np.abs(aim) > LEAST_AIM), blind

    def assume_published(self, rows: np.ndarray, confidence: np.ndarray, lost: np.ndarray) -> None:
        self._identities.confidence[rows] = confidence
        doubtful = confidence < parameters.SURE
        self._identities.doubt[rows] = doubtful * -np.log(np.maximum(confidence, 0.3))
        self._history.unseen[rows] = self._history.undetected[rows] = lost

    def divide(self, mothers: np.ndarray, sisters: np.ndarray, confidence: np.ndarray) -> None:
        """Make daughters of these tracks, whose mothers were known with this confidence."""
        rows = np.concatenate((mothers, sisters))
        self._identities.confidence[rows] = both = np.tile(confidence, 2)
        self._identities.settled[rows] = np.where(both < parameters.SURE, both, 1)
        self._identities.refer(rows, self._last.take(rows), self._appearance.heads)
        self._history.detections[sisters] = self._history.age[sisters] = ESTABLISHED

    def remove(self, rows: np.ndarray) -> None:
        for table in self._tables().values():
            table.remove(rows)

    def patches(self, row: int) -> list[tuple[np.ndarray, float]]:
        queues = self._appearance.queues
        order = queues.newest_first(row)
        pictures = self._appearance.heads.pictures[row, order]
        return list(zip(pictures, queues.confidences[row, order].tolist(), strict=True))

    def learnt(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Copies of what these tracks have learnt, which is all but where they are."""
        return {name: column[rows] for name, column in self._learnt_columns().items()}

    def relearn(self, rows: np.ndarray, learnt: Mapping[str, np.ndarray]) -> None:
        doubt = self._identities.doubt[rows]  # as published, which may be newer
        for name, column in self._learnt_columns().items():
            column[rows] = learnt[name]
        self._identities.doubt[rows] = np.maximum(self._identities.doubt[rows], doubt)

    def _learnt_columns(self) -> dict[str, np.ndarray]:
        tables = self._tables()
        wanted = {name: list(tables[name].columns) for name in ("heads", "queues", "identities")}
        wanted |= {"last": ["sample", "brightness", "width"], "history": ["score", "blind"]}
        wanted |= {"particles": ["velocities", "persistence", "spread", "steps"]}
        return {
            f"{t}.{name}": tables[t].rows[name] for t, names in wanted.items() for name in names
        }

    def _tables(self) -> dict[str, Table]:
        return {
            "cells": self._cells,
            "last": self._last,
            "history": self._history,
            "particles": self._particles,
            "identities": self._identities,
            "heads": self._appearance.heads,
            "queues": self._appearance.queues,
        }

    def _learn(self, matching: Matching, seen: Sightings) -> None:
        """A sighting that may be of another cell, or of two, teaches nothing."""
        odds = np.exp(head.logit(matching.response))
        odds[matching.chosen] = 0
        rivals = np.bincount(matching.rows, odds, len(self._last))
        unfitted = ~self._appearance.heads.fitted[seen.rows]
        (sure,) = (((seen.belief > parameters.SURE_LINK) & ~seen.shared) | unfitted).nonzero()
        rows = seen.rows[sure]
        self._appearance.learn(rows, seen.cells.take(sure), rivals[rows], seen.view)

    def _place(self, expected: Forecast, seen: Sightings) -> None:
        """Put the tracks where they were seen, and the others where they are expected."""
        rows, cells = seen.rows, seen.cells
        belief = np.where(seen.shared, np.minimum(seen.belief, parameters.CLEAR_LINK), seen.belief)
        self._particles.resample(expected, rows, cells, belief)
        self._cells.centre[:], self._cells.region[:] = expected.centre, 0
        self._cells.put(rows, cells)
        (own,) = (~seen.shared).nonzero()
        self._last.put(rows[own], cells.take(own))
        self._last.centre[rows] = cells.centre

    def _start(self, cells: Detections, view: View) -> None:
        rows, scene = self._append(cells, view), view.scene
        self._history.entered[rows] = cells.cut | ~self._was_in_view(cells, scene)
        self._identities.confidence[rows] = 1 - (1 - cells.score) ** 2

    def _was_in_view(self, cells: Detections, scene: Scene) -> np.ndarray:
        if self._in_view is None:
            return np.zeros(len(cells), bool)
        return self._in_view.depth((cells.centre - scene.offset) / scene.zoom) > 0.4 * cells.size

    def _append(self, cells: Detections, view: View | None) -> np.ndarray:
        count, first = len(cells), len(self._last)
        history, identities = History(count), Identities(count)
        history.key[:], self._next_key = self._next_key + np.arange(count), self._next_key + count
        history.detections[:], history.score[:] = 1, cells.score
        identities.confidence[:] = identities.settled[:] = 1
        heads, queues = self._appearance.starting(cells, view)
        identities.refer(np.arange(count), cells, heads)
        new = (
            cells,
            cells,
            history,
            self._particles.starting(cells.centre),
            identities,
            heads,
            queues,
        )
        for table, rows in zip(self._tables().values(), new, strict=True):
            table.append(rows)
        return np.arange(first, first + count)


def _linked(view: View, matching: Matching, pairs: np.ndarray) -> Sightings:
    cells, unshared = view.detections.take(matching.picks[pairs]), np.zeros(len(pairs), bool)
    return Sightings(
        view, matching.rows[pairs], cells, matching.belief[pairs], unshared, len(pairs)
    )
