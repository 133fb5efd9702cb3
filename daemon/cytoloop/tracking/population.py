"""The cells of about one size in one field, and the stages that carry them over a frame."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from cytoloop.tracking import marking, parameters
from cytoloop.tracking.detect.detections import Detections, View
from cytoloop.tracking.detect.detector import Detector
from cytoloop.tracking.lineage.lineage import Lineage
from cytoloop.tracking.link.linker import Linker
from cytoloop.tracking.link.matching import Matching, Tracks
from cytoloop.tracking.method import Box, Outcome, Scene
from cytoloop.tracking.publishing import as_cells, hidden_neighbours
from cytoloop.tracking.scorers import Scorers
from cytoloop.tracking.settings import TrackingSettings
from cytoloop_client.messages import Cell, Event, Flaw

_CLEAR_SCORE = 0.4
_FAMILIAR_FALL = 0.2  # in a head's response, for its cell to count as recognised
_WITNESSES = 4  # tracks, for their failure to show that the field is a different one
_SAVED_LIVES = (
    "pinned",
    "kept",
    "dead",
    "in_mitosis",
    "grown_size",
    "birth_size",
    "born_rounded",
    "age",
)


class Population:
    """`width` is that of a typical cell in pixels, and sets the magnification of their view."""

    def __init__(
        self,
        width: float,
        detector: Detector,
        scorers: Scorers,
        settings: TrackingSettings,
        new_id: Callable[[], int],
    ) -> None:
        self.width = self._cells_width = width
        self.linker, self._lineage = Linker(scorers, settings), Lineage(scorers, new_id)
        self.lives = self._lineage.lives
        self.cells: dict[int, Cell] = {}  # as published, by id
        self._detector = detector

    def step(self, scene: Scene, room: int) -> Outcome:
        """Detect, link and judge, with room for so many more cells."""
        linker, lives = self.linker, self.lives
        self._move(scene.zoom, scene.offset)
        tracks = linker.forecast(scene.elapsed, lives.cell > 0, lives.pinned)
        view = self._detect(scene, tracks)
        matching = linker.match(tracks, view)
        if flaw := _flaw(scene, tracks, view, matching):
            return self._coast(scene._replace(flaw=flaw), tracks, view, matching)
        scene = scene._replace(flaw=None)
        view = linker.update(tracks, view, matching)
        verdict = self._lineage.step(linker.links, scene, room)
        if len(verdict.mothers):
            linker.divide(verdict.mothers, verdict.sisters, verdict.confidence)
        self._remove(verdict.ended)
        self._publish(scene, view)
        self._follow_width(scene)
        neighbours = []
        if not scene.diameter and len(lives) > len(self.cells):
            neighbours = hidden_neighbours(linker.links, lives, view.regions, scene.image.shape)
        return Outcome(verdict.events, None, untracked=verdict.untracked, neighbours=neighbours)

    def go_out_of_view(self, scene: Scene) -> list[Event]:
        """Pass a frame of another field."""
        tracks = self.linker.forecast(scene.elapsed, self.lives.cell > 0, self.lives.pinned)
        unmoved = scene._replace(flaw="different_field", zoom=1.0, offset=0j)
        return self._coast(unmoved, tracks, None, None).events

    def start(self, scene: Scene, boxes: Mapping[int, Box], parents: Mapping[int, int]) -> None:
        """Begin pinned tracks. On a frame that shows nothing, their heads wait for the next."""
        marked, view = marking.from_boxes(list(boxes.values())), None
        places, blind = marked.centre.copy(), np.zeros(len(marked), bool)
        if scene.flaw not in ("dark", "saturated"):
            reaches = (1.5 * marked.radius + 2 * marked.size).tolist()
            view = self._detector.around(scene, self.width, marked.centre.tolist(), reaches)
            (shown,) = ((self.lives.cell > 0) & ~self.lives.lost).nonzero()
            taken = marking.pair_with(self.linker.links.cells.take(shown), view.detections)[1]
            marked, blind, others = marking.in_view(marked, view, taken)
        self._clear_hidden(marked)
        self.linker.forget_regions()
        if view:
            others[marking.pair_with(self.linker.links.cells, view.detections)[1]] = False
            others &= view.detections.score > parameters.BIRTH_SCORE
            self.linker.add(view.detections.take(others.nonzero()[0]), view)
        rows = self._add(marked, view, list(boxes), [parents.get(cell, 0) for cell in boxes])
        self.linker.assume_marked(rows, places, blind)
        self.lives.pinned[rows] = self.lives.kept[rows] = True
        self._publish(scene._replace(flaw=None), view, rows)

    def put(self, cells: Sequence[Cell], kept: bool) -> None:
        found = marking.from_cells(cells)
        self._clear_hidden(found)
        rows = self._add(found, None, [c.cell for c in cells], [c.parent for c in cells])
        lost = np.array([cell.state == "lost" for cell in cells])
        self.linker.assume_published(rows, np.array([c.confidence for c in cells]), lost)
        self.lives.lost[rows], self.lives.kept[rows] = lost, kept
        self.lives.in_mitosis[rows] = found.mitosis > parameters.MITOSIS_EXIT
        self.cells.update((cell.cell, cell) for cell in cells)

    def rescale(self, width: float) -> None:
        self.width = self._cells_width = width

    def rows_of(self, cells: Sequence[int]) -> np.ndarray:
        return np.isin(self.lives.cell, cells).nonzero()[0]

    def hide(self, rows: np.ndarray, dropped: bool) -> None:
        """Take away their ids. The tracks go on, so that their cells are not taken for new ones."""
        lives = self.lives
        for cell in lives.cell[rows].tolist():
            self.cells.pop(cell, None)
        lives.cell[rows] = lives.pinned[rows] = lives.kept[rows] = 0
        lives.dropped[rows] = dropped

    def erase(self, rows: np.ndarray) -> None:
        self.hide(rows, dropped=False)
        self._remove(rows)

    def checkpoint(self) -> dict[str, np.ndarray]:
        lives, cells = self.lives, self.linker.links.cells
        (rows,) = lives.cell.nonzero()
        dropped = np.array((cells.centre.real, cells.centre.imag, cells.size, cells.size)).T[
            lives.dropped
        ]
        own = {f"lives.{name}": lives.rows[name][rows] for name in ("cell", *_SAVED_LIVES)}
        return own | self.linker.learnt(rows) | {"dropped": dropped}

    def restore(self, saved: Mapping[str, np.ndarray]) -> None:
        """Give the cells whatever was saved of them."""
        _, rows, sources = np.intersect1d(self.lives.cell, saved["lives.cell"], return_indices=True)
        self.linker.relearn(
            rows, {name: saved[name][sources] for name in self.linker.learnt(rows[:0])}
        )
        for name in _SAVED_LIVES:
            self.lives.rows[name][rows] = saved[f"lives.{name}"][sources]
        if len(saved["dropped"]):
            rows = self._add(marking.from_boxes(saved["dropped"].tolist()), None, 0, 0)
            self.lives.dropped[rows] = True

    def _detect(self, scene: Scene, tracks: Tracks) -> View:
        if scene.diameter or (scene.interval or 0) > parameters.SLOW_INTERVAL:
            return self._detector.everywhere(scene, self.width)
        (rows,), last = tracks.named.nonzero(), tracks.last
        size = np.maximum(last.size, 0.7 * self.lives.grown_size)  # remains need their surroundings
        reach = 1.5 * last.radius + parameters.WINDOW_REACH * size + 2.5 * tracks.expected.spread
        # Bystanders must have tracks of their own before a lost cell's search reaches them.
        widest = (parameters.LONGEST_REACH + 1.5) * size + last.radius
        reach = np.where(tracks.history.unseen > 0, widest, np.minimum(reach, widest))
        return self._detector.around(
            scene, self.width, tracks.expected.centre[rows].tolist(), reach[rows].tolist()
        )

    def _coast(
        self, scene: Scene, tracks: Tracks, view: View | None, matching: Matching | None
    ) -> Outcome:
        lost = tracks.history.unseen > 0
        shown = np.count_nonzero(view.detections.score > _CLEAR_SCORE) if view else 0
        cells_show = 2 * shown >= np.count_nonzero(
            ~lost & (tracks.named | (tracks.history.score > _CLEAR_SCORE))
        )
        if scene.flaw == "different_field":
            view, lost = None, lost | True
        self.linker.coast(tracks, view, matching)
        if scene.flaw == "different_field":
            self._move(1 / scene.zoom, -scene.offset / scene.zoom)
        events = self._lineage.note_lost(lost)
        self._publish(scene, view)
        return Outcome(events, scene.flaw, bool(cells_show))

    def _move(self, zoom: float, offset: complex) -> None:
        if offset or zoom != 1:
            self.linker.move(zoom, offset)
            self.lives.move(zoom, offset)
            self.width, self._cells_width = zoom * self.width, zoom * self._cells_width

    def _publish(self, scene: Scene, view: View | None, rows: np.ndarray | None = None) -> None:
        if rows is None:
            self.cells, (rows,) = {}, self.lives.cell.nonzero()
            rows = rows[self.lives.cell[rows].argsort()]
        flawed = scene.flaw is not None
        cells = as_cells(self.linker.links, self.lives, rows, view, scene.image.shape, flawed)
        self.cells.update([(cell.cell, cell) for cell in cells])

    def _follow_width(self, scene: Scene) -> None:
        """Keep the magnification suited to the cells, changing it seldom."""
        cells, history = self.linker.links[:2]
        weights = cells.score**4 * (history.undetected == 0) * ((self.lives.cell > 0) + 0.05)
        weights *= cells.size > parameters.COLLAPSED * self.lives.grown_size
        mean = float(np.log(cells.width / self._cells_width) @ weights) / (
            float(weights.sum()) + 0.15
        )
        self._cells_width *= math.exp(parameters.WIDTH_RATE * mean)
        if abs(math.log(self._cells_width / self.width)) > parameters.WIDTH_SLACK:
            self.width = self._cells_width

    def _add(
        self, cells: Detections, view: View | None, ids: list[int] | int, parents: list[int] | int
    ) -> np.ndarray:
        rows = self.linker.add(cells, view)
        self.lives.extend(self.linker.links)
        self.lives.cell[rows], self.lives.parent[rows] = ids, parents
        self.lives.mitosis[rows] = cells.mitosis
        return rows

    def _clear_hidden(self, cells: Detections) -> None:
        """Remove the hidden tracks that these cells replace."""
        (hidden,) = (self.lives.cell == 0).nonzero()
        self._remove(hidden[marking.pair_with(cells, self.linker.links.cells.take(hidden))[1]])

    def _remove(self, rows: np.ndarray) -> None:
        if len(rows):
            self.linker.remove(rows)
            self.lives.remove(rows)


def _flaw(scene: Scene, tracks: Tracks, view: View, matching: Matching) -> Flaw | None:
    """Whether the field is a different one is decided by the cells, where there are enough."""
    suspected = scene.flaw == "different_field"
    if not suspected and (scene.flaw or not scene.changed):
        return scene.flaw
    if len(tracks.last) and tracks.last.cut.all() and not len(view.detections):
        return None  # the last cells have walked out
    (clear,) = (view.detections.score > _CLEAR_SCORE).nonzero()
    if scene.diameter and len(clear) == len(tracks.last) == 1:
        step = abs(view.detections.centre[clear[0]] - tracks.expected.centre[0])
        if step < tracks.last.radius[0] and not scene.offset:
            return None  # the only cell has changed, and with it the whole picture
    history, chosen = tracks.history, matching.chosen
    witnesses = (history.undetected == 0) & (tracks.named | (history.score > _CLEAR_SCORE))
    witnesses &= view.maps.grid.depth(tracks.expected.centre) > tracks.last.radius
    count, rows = int(np.count_nonzero(witnesses)), matching.rows[chosen]
    fall = tracks.heads.usual[rows] - matching.response[chosen]
    familiar = (fall < _FAMILIAR_FALL) & (matching.belief[chosen] > parameters.SURE_LINK)
    # Few of many prefer a stranger by chance. A rig may follow a marked cell, so that needs more.
    lenient = count >= 2 * _WITNESSES and not tracks.pinned.any()
    if lenient:
        best = np.zeros(len(witnesses), np.float32)
        np.maximum.at(best, matching.rows, matching.response)
        familiar |= (
            (matching.response[chosen] == best[rows])
            & (matching.overlap[chosen] > 0.5)
            & (fall < 2 * _FAMILIAR_FALL)
        )
    if familiar.any() and np.isin(clear, matching.picks[chosen][familiar]).all():
        return None  # cells may have gone, but no stranger has come
    share = np.count_nonzero(witnesses[rows] & familiar) / max(count, 1)
    needed = 0.35 if lenient else 0.5
    different = share <= needed if suspected else count >= _WITNESSES and share < 0.15
    return "different_field" if different else None
