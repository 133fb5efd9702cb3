"""Tracks a simulated movie, and notes each question put to a scorer with its true answer."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cytoloop.fitting.movies import Movie
from cytoloop.fitting.replay import Mode, Replay
from cytoloop.tracking.detect.detections import Detections, View
from cytoloop.tracking.detect.fragments import Fragments
from cytoloop.tracking.detect.grid import Grid, places_of
from cytoloop.tracking.detect.merging import FORECAST_FEATURES, Borders, Groups, MergeFeatures
from cytoloop.tracking.lineage.lives import Lives
from cytoloop.tracking.link.history import History, Sightings
from cytoloop.tracking.link.identity import Identities
from cytoloop.tracking.link.matching import LinkFeatures
from cytoloop.tracking.neighbours import best_pairs
from cytoloop.tracking.scorers import Scorer, Scorers, as_matrix
from cytoloop.tracking.settings import TrackingSettings
from cytoloop.tracking.table import Table
from cytoloop_models.masks import measure_regions
from cytoloop_models.runtime import Runner

UNKNOWN = -1  # as an answer
_UNTRACKED = 4  # one in so many questions of merging is also put without the forecast
_ENOUGH = 4  # of a body's points on a true cell, for it to be on that cell


class Cases(NamedTuple):
    """The questions of one call. For links, also the track and the detection of each."""

    features: Table
    answers: np.ndarray  # 1, 0 or UNKNOWN
    pairs: tuple[np.ndarray, np.ndarray] | None


class Judge:
    """Each track is known by its key. Its true cell is the one that it was last seen on."""

    def __init__(self, movie: Movie, mode: Mode, run: Runner, scorers: Scorers) -> None:
        self._cases: dict[str, list[Cases]] = defaultdict(list)
        self._movie, self._frame = movie, movie.frames[0]
        self._truth = measure_regions(self._frame.labels)
        self._parents = np.zeros(max(movie.parents, default=0) + 1, int)
        self._parents[list(movie.parents)] = list(movie.parents.values())
        self._cells: dict[int, int] = defaultdict(int)
        self._references: dict[int, int] = {}  # the true cell when it was last beyond doubt
        self._lines: dict[int, int] = {}  # the true cell when it began or last divided
        noting = Scorers(*map(self._noting, Scorers._fields, scorers))
        self._replay = Replay(movie, mode, run, noting, TrackingSettings())
        self._population = self._replay.population

    def cases(self) -> dict[str, list[Cases]]:
        """By scorer."""
        for frame in self._movie.frames:
            self._frame, self._truth = frame, measure_regions(frame.labels)
            self._padded = np.pad(frame.labels, 1)
            self._replay.step(frame)
            self._catch_up()
            keys = self._population.linker.links.history.key[self._population.lives.age == 0]
            self._lines |= {key: self._cells[key] for key in keys.tolist()}
        return self._cases

    def _noting(self, name: str, scorer: Scorer) -> Scorer:
        answer: Callable[..., np.ndarray] = getattr(self, f"_{name}")

        def noting(features: Table, *subjects: Any) -> np.ndarray:
            if len(features):
                answers = answer(features, *subjects).astype(np.int8)
                pairs = subjects[2:] if name == "link" else None
                self._cases[name].append(Cases(features, answers, pairs))
            return scorer(features, *subjects)

        return noting

    def _labels_at(self, places: np.ndarray) -> np.ndarray:
        labels = self._padded
        x, y = (np.rint(part).astype(int) + 1 for part in (places.real, places.imag))
        return labels[y.clip(0, labels.shape[0] - 1), x.clip(0, labels.shape[1] - 1)]

    def _under(self, cells: Detections) -> np.ndarray:
        return self._labels_at(cells.centre[:, None] + cells.body)

    def _descends(self, cells: Any, ancestors: Any) -> Any:
        """Whether each cell is that ancestor, her daughter or her granddaughter."""
        mothers = self._parents[cells]
        line = (cells == ancestors) | (mothers == ancestors) | (self._parents[mothers] == ancestors)
        return line & (ancestors > 0)

    def _true_cells(self, keys: np.ndarray, cells: Detections) -> list[int]:
        """For tracks seen as `cells`: the true cell so far if it is there, else the commonest."""
        under, known = self._under(cells), [self._cells[key] for key in keys.tolist()]
        votes = (under[:, :, None] == under[:, None]).sum(2) * (under > 0)
        kin = self._descends(under, np.array(known, int)[:, None])
        votes = np.where(votes >= _ENOUGH, votes + 100 * kin, 0)
        return (under[np.arange(len(under)), votes.argmax(1)] * votes.any(1)).tolist()

    def _catch_up(self) -> None:
        """Take the tracks' true cells from where they are seen now."""
        cells, history = self._population.linker.links[:2]
        (rows,) = (history.unseen == 0).nonzero()
        keys = history.key[rows]
        for key, cell, held in zip(
            keys.tolist(),
            self._true_cells(keys, cells.pick(rows)),
            history.undetected[rows] > 0,
            strict=True,
        ):
            if not held or self._descends(cell, self._cells[key]):
                self._cells[key] = cell
            if cell:
                self._lines.setdefault(key, cell)

    def _merge(
        self,
        features: MergeFeatures,
        grid: Grid,
        fragments: Fragments,
        groups: Groups,
        borders: Borders,
    ) -> np.ndarray:
        labels = self._labels_at(places_of(grid, fragments.points))
        owners = groups.owner[fragments.labels[fragments.points] - 1]
        votes = np.zeros((len(groups), labels.max() + 1))
        np.add.at(votes, (owners, labels), np.where(labels, 1, 0.3))
        first, second = votes.argmax(1)[[borders.fainter, borders.brighter]]
        answers = np.where(first | second, first == second, UNKNOWN).astype(np.int8)
        if len(self._cases["merge"]) % _UNTRACKED == 1:  # the same again, as on a first frame
            bare = features.pick(np.arange(len(features)))
            as_matrix(bare)[:, -len(FORECAST_FEATURES) :] = 0
            self._cases["merge"].append(Cases(bare, answers, None))
        return answers

    def _link(
        self,
        features: LinkFeatures,
        history: History,
        view: View,
        rows: np.ndarray,
        picks: np.ndarray,
    ) -> np.ndarray:
        """Each track takes the detection that holds most of its cell. Older tracks go first."""
        known, under = (
            [self._cells[key] for key in history.key[rows].tolist()],
            self._under(view.detections)[picks],
        )
        share, overlap = (
            self._descends(under, np.array(known)[:, None]).sum(1),
            features.overlap_unmoved,
        )
        area = share * view.detections.diameter[picks] ** 2
        # A track of something that is no cell goes on with whatever lies in its place.
        claim = np.where(
            known, np.log1p(area) * (share >= _ENOUGH), 0.1 * overlap * (overlap > 0.3)
        )
        (able,) = claim.nonzero()
        seniority = 0.3 * features.named + 0.1 * features.detections + 0.02 * share
        answers = np.zeros(len(rows), int)
        answers[
            able[best_pairs(rows[able], picks[able], (claim + (claim > 1) * seniority)[able])]
        ] = 1
        return answers

    def _hold(
        self,
        _: Table,
        history: History,
        rows: np.ndarray,
        found: Detections,
        cells: Detections,
        sightings: Sightings,
    ) -> np.ndarray:
        known = [self._cells[key] for key in history.key[rows].tolist()]
        (linked,) = sightings.seen.nonzero()
        taken = np.isin(known, self._true_cells(history.key[linked], cells.pick(linked)))
        return self._on_target(found, known) & ~taken

    def _identity(
        self,
        _: Table,
        history: History,
        rows: np.ndarray,
        cells: Detections,
        identities: Identities,
    ) -> np.ndarray:
        keys, renewed = history.key[rows], identities.frames[rows] == 1
        self._references |= {key: self._cells[key] for key in keys[renewed].tolist()}
        wanted = [self._references.get(key, 0) for key in keys.tolist()]
        asked = self._population.lives.cell[rows] * np.array(wanted)
        return np.where(asked, self._on_target(cells.pick(rows), wanted), UNKNOWN)

    def _on_target(self, cells: Detections, wanted: list[int]) -> np.ndarray:
        """Whether the nearest true centre is that cell's or a descendant's, whose box it is in."""
        ids, centres, sizes, _ = self._truth
        if not len(ids):
            return np.zeros(len(cells), bool)
        off = cells.centre[:, None] - centres @ (1, 1j)
        nearest = np.abs(off).argmin(1)
        off = off[np.arange(len(cells)), nearest]
        inside = (sizes[nearest] / 2 + 1 >= np.abs([off.real, off.imag]).T).all(1)
        return inside & self._descends(ids[nearest], np.array(wanted))

    def _arrival(self, _: Table, history: History, rows: np.ndarray, lives: Lives) -> np.ndarray:
        self._catch_up()
        links, keys, hidden = (
            self._population.linker.links,
            history.key[rows],
            lives.cell[rows] == 0,
        )
        named = links.history.key[(lives.cell > 0) & (links.history.unseen == 0)]
        taken = {0, *self._frame.dead, *(self._cells[key] for key in named.tolist())}
        sizes = dict(zip(links.history.key.tolist(), links.cells.diameter.tolist(), strict=True))
        answers = np.where(hidden, 0, UNKNOWN)
        for index in sorted(hidden.nonzero()[0], key=lambda index: -sizes[keys[index]]):
            answers[index] = (cell := self._cells[keys[index]]) not in taken
            taken.add(cell)
        return answers

    def _division(
        self, _: Table, history: History, mothers: np.ndarray, sisters: np.ndarray
    ) -> np.ndarray:
        self._catch_up()
        parent, answers = self._movie.parents.get, []
        cells = self._population.linker.links.cells
        rank = (history.unseen == 0) * (np.minimum(history.detections, 6) + cells.diameter / 100)
        main = {
            self._cells[key]: key for key in history.key[rank.argsort()].tolist()
        }  # of each cell
        for mother, sister in zip(
            history.key[mothers].tolist(), history.key[sisters].tolist(), strict=True
        ):
            one, other, line = self._cells[mother], self._cells[sister], self._lines.get(mother, 0)
            kin = one != other and parent(one, 0) == parent(other, -1) > 0
            kin = kin and (main[one], main[other]) == (mother, sister)
            answers.append(kin and line != one and self._descends(one, line))
        return np.array(answers)

    def _mitosis(self, _: Table, history: History) -> np.ndarray:
        return self._among(history.key, self._frame.mitotic)

    def _death(self, _: Table, history: History, rows: np.ndarray) -> np.ndarray:
        return self._among(history.key[rows], self._frame.dead)

    def _among(self, keys: np.ndarray, true: frozenset[int]) -> np.ndarray:
        self._catch_up()
        cells = [self._cells[key] for key in keys.tolist()]
        return np.where(cells, [cell in true for cell in cells], UNKNOWN)
