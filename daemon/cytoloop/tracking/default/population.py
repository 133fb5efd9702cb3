"""The cells of about one size in a stream, and the steps that carry them over a frame."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from cytoloop.tracking.default import (
    arrivals,
    association,
    confidence,
    divisions,
    endings,
    heads,
    history,
    marking,
    particles,
    search,
)
from cytoloop.tracking.default.association import Sightings
from cytoloop.tracking.default.glimpse import Glimpse
from cytoloop.tracking.default.maps import Maps, Spots
from cytoloop.tracking.default.particles import Forecast
from cytoloop.tracking.default.tracks import SAMPLE, Tracks
from cytoloop.tracking.default.windows import Windows, extent_of, whole_frame, windows_around
from cytoloop.tracking.method import Box, Scene
from cytoloop.tracking.queue import ConfidenceQueues
from cytoloop.tracking.settings import TrackingSettings
from cytoloop_client.messages import Event
from cytoloop_models.runtime import Runner

_PLAIN = 0.9  # the belief in a sighting that leaves no room for surprise
_CLEAR_PEAK = 0.5
_STRANGE = 0.2  # a surprising fall in likeness
_REFOCUS_STEP, _REFOCUS_SLACK = 0.08, 0.3  # in log size
_REFOCUS_RANGE = 0.5, 2.5  # of the first diameter


class Look(NamedTuple):
    """A frame as a population sees it, before anything is changed."""

    expected: Forecast
    maps: Maps
    peaks: Spots
    seen: Sightings


class Population:
    """Cells that share one view of each frame, scaled to `diameter` pixels a cell."""

    def __init__(
        self, diameter: float, run: Runner, settings: TrackingSettings, new_id: Callable[[], int]
    ) -> None:
        self.diameter = self._first_diameter = diameter
        self.finds_all = False
        self.untracked = 0
        self.tracks = Tracks.unfitted(np.empty((0, 4)))
        self.queues = ConfidenceQueues((SAMPLE,), settings.seed)
        self._run = run
        self._threshold = settings.update_threshold
        self._new_id = new_id
        self._glimpse: Glimpse | None = None
        self._surveyed = False  # the cells that were there from the start have been found

    def glimpse(self, scene: Scene) -> bool:
        """Take the short cut through this frame if it is safe, and say whether it was."""
        glimpse = self._glimpse
        if glimpse is None or glimpse.frames < scene.elapsed:
            return False
        shift, extent = scene.shift / self.diameter, extent_of(scene.image, self.diameter)
        window = glimpse.window(shift, extent)
        maps = Maps(self._run, scene.image, self.diameter, window)
        return glimpse.follow(maps, self.queues, scene.elapsed, shift, self._threshold)

    def look(self, scene: Scene) -> Look:
        tracks = self.tracks
        expected = particles.forecast(tracks, scene.elapsed, scene.shift / self.diameter)
        maps = Maps(self._run, scene.image, self.diameter, self._windows(expected, scene.image))
        peaks = maps.peaks()
        seen = association.pair_with_peaks(tracks, expected, peaks)
        if len(seen.rows) < len(tracks):
            seen = search.by_head(tracks, expected, maps, seen)
        return Look(expected, maps, peaks, seen)

    def is_surprised(self, look: Look) -> bool:
        """Whether a cell is newly hard to find, as after a jump or on a flawed frame."""
        tracks, seen = self.tracks, look.seen
        familiar = seen.likeness > tracks.likeness.take(seen.rows) - _STRANGE
        missing = tracks.cell * ((tracks.peakless == 0) | tracks.blind)
        missing[seen.rows[(seen.belief > _PLAIN) & familiar]] = 0
        return bool(np.count_nonzero(missing))

    def coast(self, scene: Scene) -> bool:
        """Pass a flawed frame: follow what is plain, conclude nothing, and say if cells show."""
        tracks, (expected, _, peaks, seen) = self.tracks, self.look(scene)
        (plain,) = ((seen.belief > _PLAIN) & (seen.spots.heat > _CLEAR_PEAK)).nonzero()
        sighted = seen.rows[plain], seen.spots.position[plain], seen.belief[plain]
        particles.advance(tracks, expected)
        particles.resample(tracks, expected, *sighted)
        confidence.fade(tracks)
        tracks.updated[:] = False
        self._glimpse = None
        in_view = np.count_nonzero((tracks.cell > 0) & (tracks.unseen == 0))
        return bool(2 * np.count_nonzero(peaks.heat > _CLEAR_PEAK) >= in_view)

    def update(self, look: Look, image: np.ndarray, room: int) -> list[Event]:
        """Take in what was seen, with room for so many more cells."""
        tracks, (expected, maps, peaks, seen) = self.tracks, look
        particles.advance(tracks, expected)
        particles.resample(tracks, expected, seen.rows, seen.spots.position, seen.belief)
        confidence.assess(tracks, seen)
        heads.learn(tracks, self.queues, seen, maps, self._threshold)
        events = history.record(tracks, seen)
        if len(seen.peaks) < len(tracks):
            self.remove(arrivals.reclaim(tracks))
        ended, news = endings.conclude(tracks, extent_of(image, self.diameter), expected.shift)
        self.remove(ended)
        events += news
        if len(seen.peaks) < len(peaks.point):
            self.add(arrivals.newcomers(tracks, maps, peaks, seen.peaks))
        events += self._announce(room)
        if not self.finds_all:
            self._refocus()
            self._glimpse = Glimpse.after_look(tracks)
        return events

    def start(self, image: np.ndarray, boxes: Mapping[int, Box], legible: bool) -> None:
        """Begin pinned tracks. On a frame that is not `legible`, their heads wait for the next."""
        marked = Tracks.unfitted(np.array(list(boxes.values())) / self.diameter)
        self.remove(marking.hidden_under(marked, self.tracks))
        if legible:
            centres, extent = marked.position.tolist(), extent_of(image, self.diameter)
            windows = windows_around(centres, [marking.REACH] * len(boxes), extent)
            maps = Maps(self._run, image, self.diameter, windows)
            marked, neighbours = marking.fitted(marked, self.tracks, maps)
            self.add(neighbours)
        marked.adopt(list(boxes), pinned=True)
        self.add(marked)

    def find_all(self, diameter: float) -> None:
        self.finds_all, self._surveyed, self._glimpse = True, False, None
        self._first_diameter = diameter
        self._rescale(diameter)

    def add(self, tracks: Tracks | None) -> None:
        if tracks:
            self.tracks.add(tracks)
            self.queues.add(tracks.head)
            self._glimpse = None

    def remove(self, rows: np.ndarray) -> None:
        if len(rows):
            kept = np.ones(len(self.tracks), bool)
            kept[rows] = False
            (rows,) = kept.nonzero()
            self.tracks.keep(rows)
            self.queues.keep(rows)
            self._glimpse = None

    def _windows(self, expected: Forecast, image: np.ndarray) -> Windows:
        extent = extent_of(image, self.diameter)
        if self.finds_all:
            return whole_frame(extent)
        (rows,) = self.tracks.cell.nonzero()
        reach = 0.7 * np.exp(self.tracks.grown_size) + 4 * expected.spread
        # Bystanders must have tracks of their own before a lost cell's search reaches them.
        widest = association.MAX_REACH + 1.5
        reaches = np.minimum(reach + widest * self.tracks.unseen, widest).take(rows).tolist()
        return windows_around(expected.centre.take(rows).tolist(), reaches, extent)

    def _announce(self, room: int) -> list[Event]:
        """Give ids to daughters and, if every cell is wanted, to the other proven newcomers."""
        tracks, events = self.tracks, []
        first = self.finds_all and not (self._surveyed and tracks.shown)
        self._surveyed = True
        if not first:
            for pair in divisions.find(tracks, self.finds_all)[:room]:
                events.append(divisions.divide(tracks, pair, (self._new_id(), self._new_id())))
        self.untracked = 0
        if self.finds_all:
            proven = arrivals.proven(tracks, first)
            admitted = proven[: room - len(events)]
            self.untracked = len(proven) - len(admitted)
            events += arrivals.arrive(tracks, admitted, [self._new_id() for _ in admitted], first)
        return events

    def _refocus(self) -> None:
        """Keep the diameter near the size of the cells in view, which one mark tells badly."""
        tracks = self.tracks
        off = float(tracks.grown_size @ tracks.heat) / (sum(tracks.heat.tolist()) + 0.5)
        if abs(off) > _REFOCUS_SLACK:
            diameter = self.diameter * math.exp(math.copysign(_REFOCUS_STEP, off))
            if _REFOCUS_RANGE[0] < diameter / self._first_diameter < _REFOCUS_RANGE[1]:
                self._rescale(diameter)

    def _rescale(self, diameter: float) -> None:
        self.tracks.magnify(self.diameter / diameter)
        self.diameter = diameter
