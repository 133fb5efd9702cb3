"""A stream's ids and parents, and the events that each frame's links come to."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cytoloop.tracking import parameters
from cytoloop.tracking.lineage import endings, mitosis
from cytoloop.tracking.lineage.lives import Lives, in_intervals
from cytoloop.tracking.lineage.newcomers import (
    Newcomers,
    arrival_features,
    division_features,
    frames_back,
)
from cytoloop.tracking.link.linker import Links
from cytoloop.tracking.method import Scene
from cytoloop.tracking.neighbours import best_pairs
from cytoloop.tracking.scorers import Scorers, probability
from cytoloop_client.messages import Event

_POSSIBLE = -2.0  # log odds of being a daughter, at which an arrival waits for another frame
_REVIVED = 0.1  # the trunk's probability of death, below which remains may be a cell again
_RESTORED = 0.75  # and the share of its grown size that it must have again
_LARGEST_JOINT = 0.3  # log size of both daughters over their mother's; 0.35 is twice her area
_CELL_LIKE = 0.5  # a usual score: a marked thing with less may be no cell, and come apart anyhow
_BUD = 0.65  # of her sister's size: the larger daughter is the mother, and keeps her label


class Verdict(NamedTuple):
    events: list[Event]
    ended: np.ndarray  # rows
    mothers: np.ndarray  # the rows of the tracks that went on as daughters
    sisters: np.ndarray  # and of the other daughters
    confidence: np.ndarray  # in each of those pairs
    untracked: int  # cells past the limit


class Lineage:
    """Its rows are those of the links that it is given."""

    def __init__(self, scorers: Scorers, new_id: Callable[[], int]) -> None:
        self.lives = Lives()
        self._scorers, self._new_id = scorers, new_id
        self._finding = False
        self._turnover = 0.03  # the share of tracks begun on a frame: high if detection is poor
        self._divisions, self._exposure = 1.0, 20.0  # lately: a count, and cells times intervals

    def step(self, links: Links, scene: Scene, room: int) -> Verdict:
        """With room for so many more ids."""
        lives, finding = self.lives, bool(scene.diameter)
        if (known := len(lives)) < len(links.cells):
            lives.extend(links)
        if known:
            self._turnover += 0.2 * ((len(lives) - known) / (known + 3) - self._turnover)
        lives.record(links, scene.elapsed)
        mitosis.assess(links, lives, self._scorers.mitosis)
        events = self.note_lost(links.history.unseen > 0)
        if scene.labels is None:
            events += endings.deaths(links, lives, scene, self._scorers.death)
        ended, news = endings.departures(links, lives, scene)
        verdict = Verdict(events + news, ended, ended[:0], ended[:0], lives.mitosis[:0], 0)
        self._count_exposure(links, scene.elapsed)

        young = (links.history.detections <= parameters.NEWBORN_FRAMES) & ~lives.pinned
        on_trial = young | (lives.cell == 0) if finding else young
        (rows,) = (on_trial & (links.history.undetected == 0) & ~lives.dropped).nonzero()
        begun = self._finding and (lives.cell.any() or lives.dead.any())
        first_look, self._finding = finding and not begun, finding
        if len(rows):
            newcomers = Newcomers.among(links, lives, rows)
            waiting = np.zeros(len(rows), bool)
            if not first_look:
                verdict = self._divide(links, scene, newcomers, young[rows], waiting, room, verdict)
            if finding:
                room -= len(verdict.mothers)
                verdict = self._admit(links, scene, newcomers, waiting, first_look, room, verdict)
        verdict.events.extend(mitosis.entries(lives))
        return verdict

    def note_lost(self, lost: np.ndarray) -> list[Event]:
        lives = self.lives
        if not (changed := lives.lost != lost).any():
            return []
        lives.lost[:] = lost
        return lives.events("lost", changed & lost) + lives.events("found", changed & ~lost)

    def _count_exposure(self, links: Links, elapsed: float) -> None:
        fading = math.exp(-elapsed / parameters.DOUBLING_MEMORY)
        self._divisions *= fading
        self._exposure = fading * self._exposure + elapsed * np.count_nonzero(self.lives.cell)

    def _divide(
        self,
        links: Links,
        scene: Scene,
        newcomers: Newcomers,
        young: np.ndarray,
        waiting: np.ndarray,
        room: int,
        verdict: Verdict,
    ) -> Verdict:
        """Also set `waiting` for the newcomers that may yet prove to be daughters."""
        lives, history = self.lives, links.history
        doubling = math.log(2) * self._exposure / (self._divisions + 0.5)
        first, mothers = newcomers.first, newcomers.other
        sisters = newcomers.rows[first]
        older = (history.age[mothers] > history.age[sisters]) & (history.detections[mothers] > 2)
        able = young[first] & older & (history.undetected[mothers] == 0) & ~lives.dead[mothers]
        if not scene.diameter:  # at a window's edge, a newcomer is a neighbour that comes into view
            able &= ~history.entered[sisters] & (history.score[mothers] > _CELL_LIKE)
        (pairs,) = (able & self._grown(links, scene, mothers, sisters, doubling)).nonzero()
        if not len(pairs):
            return verdict
        features = division_features(links, lives, newcomers, pairs, doubling)
        features["given"] = np.full(len(pairs), scene.labels is not None)
        features["turnover"] = np.full(len(pairs), math.log(self._turnover + 0.003))
        first, mothers, sisters = first[pairs], mothers[pairs], sisters[pairs]
        odds = self._scorers.division(features, history.key[mothers], history.key[sisters])
        odds[features["joint size"] > _LARGEST_JOINT] = -np.inf
        waiting[first[(odds > _POSSIBLE) & (history.detections[sisters] < 3)]] = True
        (likely,) = (odds > parameters.DIVISION_ODDS).nonzero()
        chosen = likely[best_pairs(sisters[likely], mothers[likely], odds[likely])]
        chosen = chosen[~np.isin(mothers[chosen], sisters[chosen])]
        chosen = chosen[(lives.cell[mothers[chosen]] > 0).cumsum() <= room]
        mothers, sisters = mothers[chosen], sisters[chosen]
        confidence = lives.confidence[mothers, frames_back(links, sisters)]
        confidence *= np.sqrt(probability(odds[chosen]))
        for pair in zip(mothers.tolist(), sisters.tolist(), strict=True):
            verdict.events.extend(self._name_daughters(links, list(pair)))
        return verdict._replace(mothers=mothers, sisters=sisters, confidence=confidence)

    def _grown(
        self, links: Links, scene: Scene, mothers: np.ndarray, sisters: np.ndarray, doubling: float
    ) -> np.ndarray:
        """Whether each could divide again. Where cells divide seldom, none does so soon."""
        lives = self.lives
        age, birth_size = lives.age[mothers], lives.birth_size[mothers]
        bar = min(
            parameters.CYCLE_SHARE * doubling, in_intervals(parameters.LONGEST_BAR, scene.interval)
        )
        size = lives.sizes[mothers, frames_back(links, sisters)]
        regrown = ~lives.born_rounded[mothers] & (size > parameters.REGROWTH * birth_size)
        possible = age > in_intervals(parameters.SHORTEST_CYCLE, scene.interval)
        return (birth_size == 0) | (possible & ((age > bar) | regrown))

    def _name_daughters(self, links: Links, pair: list[int]) -> list[Event]:
        """The daughters of a hidden mother stay hidden."""
        lives, sizes, (row, sister) = self.lives, links.cells.size[pair], pair
        lives.birth_size[pair] = lives.grown_size[pair] = sizes
        lives.born_rounded[pair], lives.age[pair] = (
            max(lives.rounded[row], lives.seeming[row]) > 0.2,
            0,
        )
        lives.in_mitosis[pair], lives.dead[sister] = True, False
        lives.kept[sister], lives.dropped[sister] = lives.kept[row], lives.dropped[row]
        if not (mother := int(lives.cell[row])):
            return []
        events = lives.events("ended", np.array([sister]))  # it had been taken for an arrival
        if sizes[0] < _BUD * sizes[1]:
            lives.pinned[pair], pair = (False, lives.pinned[row]), pair[::-1]
        lives.cell[pair] = daughters = self._new_id(), self._new_id()
        lives.parent[pair] = mother
        self._divisions += 1
        return [*events, Event("divided", mother, daughters=daughters)]

    def _admit(
        self,
        links: Links,
        scene: Scene,
        newcomers: Newcomers,
        waiting: np.ndarray,
        first_look: bool,
        room: int,
        verdict: Verdict,
    ) -> Verdict:
        """Give ids to the newcomers that are cells. Another program's all are."""
        lives, rows = self.lives, newcomers.rows
        proven = (lives.cell[rows] == 0) & ~lives.dropped[rows]
        if scene.labels is None and proven.any():
            features = arrival_features(links, lives, newcomers, first_look)
            features["turnover"] = np.full(len(rows), math.log(self._turnover + 0.003))
            likely = self._scorers.arrival(features, links.history.key[rows], proven) > 0
            plain = (features["usual score"] > parameters.PLAIN_SCORE) & (
                features["attachment"] < -3
            )
            proven &= likely | (
                plain & (links.history.detections[rows] > 2) & (features["dead"] < _REVIVED)
            )
            shrunk = links.cells.size[rows] < _RESTORED * lives.grown_size[rows]
            remains = lives.dead[rows] & (shrunk | (lives.deadness[rows] > _REVIVED))
            proven &= ~waiting & ~remains
        admitted = rows[proven][: max(room, 0)]
        lives.cell[admitted] = [self._new_id() for _ in admitted]
        lives.parent[admitted] = lives.dead[admitted] = 0
        verdict.events.extend(lives.events("appeared", admitted))
        return verdict._replace(untracked=int(proven.sum()) - len(admitted))
