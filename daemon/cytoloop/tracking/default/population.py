"""The cells of about one size in a stream, which share one view of each frame."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from cytoloop.tracking.default import association, confidence, endings, heads, lineage, particles
from cytoloop.tracking.default.association import Sightings
from cytoloop.tracking.default.maps import Maps, Spots
from cytoloop.tracking.default.neighbours import best_pairs, near_pairs
from cytoloop.tracking.default.particles import Forecast
from cytoloop.tracking.default.tracks import FIRST_SPREAD, SAMPLE, Tracks
from cytoloop.tracking.default.windows import Windows, whole_frame, windows_around
from cytoloop.tracking.method import Box, Scene
from cytoloop.tracking.queue import ConfidenceQueues
from cytoloop.tracking.settings import TrackingSettings
from cytoloop_client.messages import Cell, Event, EventKind, State
from cytoloop_models.runtime import Runner

_STATES: tuple[State, ...] = ("lost", "uncertain", "tracking")
_SIZE_RATE, _GROWTH_RATE, _HEAT_RATE = 0.5, 0.15, 0.2
_MITOSIS_MEMORY = 0.7
_MARK_SLACK = 0.4  # of a mark's size: how far off its cell's peak may lie


class Look(NamedTuple):
    """A frame as a population sees it, before anything is changed."""

    expected: Forecast
    maps: Maps
    peaks: Spots
    seen: Sightings


class Population:
    def __init__(
        self, diameter: float, run: Runner, settings: TrackingSettings, new_id: Callable[[], int]
    ) -> None:
        self.diameter = diameter
        self.finds_all = False
        self.untracked = 0
        self.tracks = Tracks.unfitted(np.empty(0, complex), np.empty((0, 2), np.float32))
        self.queues = ConfidenceQueues((SAMPLE,), settings.seed)
        self._run = run
        self._settings = settings
        self._new_id = new_id

    def look(self, scene: Scene) -> Look:
        tracks = self.tracks
        expected = particles.forecast(tracks, scene.elapsed, scene.shift / self.diameter)
        maps = Maps(self._run, scene.image, self.diameter, self._windows(expected, scene.image))
        peaks = maps.peaks()
        seen = association.pair_with_peaks(tracks, expected, peaks)
        if len(seen.rows) < len(tracks):
            seen = association.search_by_head(tracks, expected, maps, seen)
        return Look(expected, maps, peaks, seen)

    def is_surprised(self, look: Look) -> bool:
        """Whether a cell that was in plain view is suddenly hard to find."""
        belief = np.zeros(len(self.tracks))
        belief[look.seen.rows] = look.seen.belief
        return bool(((belief < 0.9) & (self.tracks.cell > 0)).any())

    def coast(self, scene: Scene) -> None:
        """Pass a flawed frame: follow what is plain to see, and conclude nothing."""
        tracks = self.tracks
        if scene.flaw in ("defocused", "moving"):
            expected, _, _, seen = self.look(scene)
            self._advance(expected)
            (plain,) = (seen.belief > 0.9).nonzero()
            positions = seen.spots.position[plain]
            particles.resample(tracks, expected, seen.rows[plain], positions, seen.belief[plain])
        else:
            self._advance(particles.forecast(tracks, scene.elapsed, scene.shift / self.diameter))
        tracks.confidence *= confidence.UNSEEN_FADING
        tracks.updated[:] = False

    def update(self, look: Look, image: np.ndarray, room: int) -> list[Event]:
        """Take in what was seen, with room for so many more cells."""
        tracks, seen = self.tracks, look.seen
        self._advance(look.expected)
        particles.resample(tracks, look.expected, seen.rows, seen.spots.position, seen.belief)
        confidence.assess(tracks, seen)
        heads.learn(tracks, self.queues, seen, look.maps, self._settings.update_threshold)
        events = self._record(seen)
        if len(seen.peaks) < len(tracks):
            events += self._end(look.maps, self._extent(image))
        if len(seen.peaks) < len(look.peaks.point):
            self._admit(look.maps, look.peaks, seen.peaks)
        return events + self._announce(room)

    def cells(self) -> list[Cell]:
        tracks = self.tracks
        columns = (
            *(tracks.cell, tracks.parent, tracks.position * self.diameter),
            *(
                np.exp(tracks.size) * self.diameter,
                tracks.confidence,
                tracks.unseen,
                tracks.updated,
            ),
        )
        return [
            Cell(
                *(cell, parent, None, _round(at.real), _round(at.imag), _round(w), _round(h)),
                round(sure * 1000) / 1000,
                _STATES[0 if unseen else 1 + (sure >= confidence.SURE)],
                updated,
            )
            for cell, parent, at, (w, h), sure, unseen, updated in zip(
                *[column.tolist() for column in columns], strict=True
            )
            if cell
        ]

    def start(self, image: np.ndarray, boxes: Mapping[int, Box]) -> None:
        """Begin pinned tracks: on the peaks that the boxes hold, or else just where they are."""
        table = np.array(list(boxes.values())) / self.diameter
        centres, sizes = table[:, 0] + 1j * table[:, 1], table[:, 2:]
        windows = windows_around(centres.tolist(), [2.0] * len(boxes), self._extent(image))
        maps = Maps(self._run, image, self.diameter, windows)
        peaks = maps.peaks()
        slack = _MARK_SLACK * np.sqrt(sizes.prod(1))
        rows, picks = near_pairs(centres, peaks.position, slack)
        nearness = 1 - np.abs(centres[rows] - peaks.position[picks]) / slack[rows]
        chosen = best_pairs(rows, picks, nearness * peaks.heat[picks])
        rows, picks = rows[chosen], picks[chosen]
        points = maps.around(centres, 0).ravel()
        points[rows] = peaks.point[picks]
        spots = maps.read(points)._replace(position=centres, size=np.log(sizes, dtype="f4"))

        hidden = np.flatnonzero(self.tracks.cell == 0)
        _, replaced = near_pairs(centres, self.tracks.position[hidden], slack)
        self.remove(hidden[replaced])
        marked = Tracks.at(spots, maps.pictures(points), self._usual_spread())
        marked.cell[:], marked.pinned[:], marked.confidence[:] = list(boxes), True, 1
        self.add(marked)
        self._admit(maps, peaks, picks)

    def add(self, tracks: Tracks) -> None:
        self.tracks.add(tracks)
        self.queues.add(tracks.head)

    def remove(self, rows: np.ndarray) -> None:
        if len(rows):
            kept = np.ones(len(self.tracks), bool)
            kept[rows] = False
            self.tracks.keep(kept.nonzero()[0])
            self.queues.keep(kept)

    def _extent(self, image: np.ndarray) -> complex:
        return complex(image.shape[1], image.shape[0]) / self.diameter

    def _windows(self, expected: Forecast, image: np.ndarray) -> Windows:
        if self.finds_all:
            return whole_frame(self._extent(image))
        tracks = self.tracks
        (rows,) = tracks.cell.nonzero()
        reach = 0.7 * np.exp(tracks.grown_size) + 4 * expected.spread + 0.3
        reach = np.minimum(reach.take(rows), particles.MAX_REACH)
        centres = expected.centre.take(rows)
        return windows_around(centres.tolist(), reach.tolist(), self._extent(image))

    def _usual_spread(self) -> float:
        """What a newcomer's motion is expected to be, going by the others'."""
        return (1.3 * float(self.tracks.spread.sum()) + FIRST_SPREAD) / (len(self.tracks) + 1)

    def _advance(self, expected: Forecast) -> None:
        tracks = self.tracks
        if expected.shift:
            tracks.move(expected.shift)
        tracks.position, tracks.gap = expected.centre.copy(), expected.gap.copy()

    def _record(self, seen: Sightings) -> list[Event]:
        """Bring each track's running measures up to date."""
        tracks, spots = self.tracks, seen.spots
        peaked, count = seen.rows[: len(seen.peaks)], len(seen.peaks)
        size = tracks.size.take(seen.rows, 0)
        tracks.size[seen.rows] = size = size + _SIZE_RATE * (spots.size - size)
        grown = tracks.grown_size.take(peaked)
        mean_size = 0.5 * np.add.reduce(size[:count], 1)
        tracks.grown_size[peaked] = grown + _GROWTH_RATE * (mean_size - grown)
        tracks.heat *= 1 - _HEAT_RATE
        tracks.heat[peaked] += _HEAT_RATE * spots.heat[:count]
        remembered = _MITOSIS_MEMORY * tracks.dividing.take(seen.rows)
        tracks.dividing[seen.rows] = np.maximum(remembered, spots.dividing)
        lineage.weigh_evidence(tracks, peaked, spots.heat[:count])
        tracks.trail[:, 1:], tracks.trail[:, 0] = tracks.trail[:, :-1].copy(), tracks.position

        found = seen.rows[tracks.unseen.take(seen.rows) > 0]
        tracks.age += 1
        tracks.peakless += 1
        tracks.unseen += 1
        tracks.peakless[peaked] = tracks.still[peaked] = tracks.unseen[seen.rows] = 0
        return self._events("found", found)

    def _end(self, maps: Maps, extent: complex) -> list[Event]:
        tracks = self.tracks
        (rows,) = tracks.peakless.nonzero()
        over = endings.given_up(tracks, rows)
        if not tracks.cell[rows].any():
            self.remove(rows[over])
            return []
        left = endings.have_left(tracks, rows, extent)
        died = endings.have_died(tracks, rows, maps) & ~left
        tracks.dead[rows[died]] = True
        # Arrest in mitosis looks like death, so a marked cell is kept while anything shows.
        buried = died & ~tracks.pinned[rows]
        over &= ~left & ~died
        events = [
            *self._events("lost", rows[(tracks.unseen[rows] == 1) & ~buried]),
            *self._events("left", rows[left]),
            *self._events("died", rows[died]),
            *self._events("ended", rows[over]),
        ]
        self.remove(rows[left | buried | over])
        return events

    def _admit(self, maps: Maps, peaks: Spots, taken: np.ndarray) -> None:
        """Put the peaks that no track claimed on trial."""
        free = peaks.heat > lineage.BIRTH_HEAT
        free[taken] = False
        (picks,) = free.nonzero()
        if len(picks):
            spots = peaks.take(picks)
            newcomers = Tracks.at(spots, maps.pictures(spots.point), self._usual_spread())
            lineage.weigh_evidence(newcomers, np.arange(len(picks)), spots.heat)
            self.add(newcomers)

    def _announce(self, room: int) -> list[Event]:
        """Give ids to daughters and, if every cell is wanted, to other proven newcomers."""
        tracks = self.tracks
        shown = np.count_nonzero(tracks.cell)
        self.untracked = 0
        if shown == len(tracks):
            return []
        (proven,) = lineage.proven(tracks, first=not shown).nonzero()
        events = []
        if shown and len(proven) and tracks.age[proven].min() <= lineage._TRIAL_FRAMES:
            mothers, sisters = lineage.find_divisions(tracks, proven)
            events = [self._divide(pair) for pair in np.stack((mothers, sisters), 1)[:room]]
        if not self.finds_all:
            return events
        proven = proven[tracks.cell[proven] == 0]
        arrivals = proven[: room - len(events)]
        self.untracked = len(proven) - len(arrivals)
        tracks.cell[arrivals] = [self._new_id() for _ in arrivals]
        return events + self._events("appeared", arrivals)

    def _divide(self, rows: np.ndarray) -> Event:
        tracks = self.tracks
        mother, daughters = int(tracks.cell[rows[0]]), (self._new_id(), self._new_id())
        tracks.cell[rows], tracks.parent[rows], tracks.age[rows] = daughters, mother, 3
        tracks.grown_size[rows] = tracks.size[rows].mean(1)
        return Event("divided", mother, daughters=daughters)

    def _events(self, kind: EventKind, rows: np.ndarray) -> list[Event]:
        return [Event(kind, cell) for cell in self.tracks.cell.take(rows).tolist() if cell]


def _round(pixels: float) -> float:
    return round(pixels * 100) / 100
