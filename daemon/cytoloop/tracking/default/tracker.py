"""One stream's cells under the default method, in a population for each class of size."""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from cytoloop.tracking.default.population import Population
from cytoloop.tracking.default.tracks import Tracks
from cytoloop.tracking.method import Box, Outcome, Scene
from cytoloop.tracking.settings import TrackingSettings
from cytoloop_client.messages import Cell
from cytoloop_models.runtime import Runner

_SIZE_RANGE = 0.5, 2.2  # of the cells in a population, over its diameter
_LEARNT = ("head", "likeness", "pictures", "spread", "heat", "grown_size", "pinned", "dead", "age")
_QUEUED = ("samples", "confidences", "slots")


class DefaultTracker:
    def __init__(self, run: Runner, settings: TrackingSettings, new_id: Callable[[], int]) -> None:
        self._make = lambda diameter: Population(diameter, run, settings, new_id)
        self._max_cells = settings.max_cells
        self._populations: list[Population] = []
        self._diameter: float | None = None

    def step(self, scene: Scene) -> Outcome:
        if scene.diameter != self._diameter:
            self._find_all(scene.diameter)
        populations = [
            each for each in self._populations if each.finds_all or each.tracks.cell.any()
        ]
        self._populations = populations
        if not scene.flaw:
            looks = [each.look(scene) for each in populations]
            if any(map(Population.is_surprised, populations, looks)) and scene.look_again():
                return self.step(scene)
            events = []
            for each, look in zip(populations, looks, strict=True):
                shown = sum(np.count_nonzero(other.tracks.cell) for other in populations)
                events += each.update(look, scene.image, max(self._max_cells - shown, 0))
            return Outcome(events, sum(each.untracked for each in populations))
        for each in populations:
            each.coast(scene)
        return Outcome([])

    def cells(self) -> list[Cell]:
        return [cell for each in self._populations for cell in each.cells()]

    def start(self, image: np.ndarray, boxes: Mapping[int, Box]) -> None:
        parents = {cell.cell: cell.parent for cell in self.cells() if cell.cell in boxes}
        for cell in parents:
            self.drop(cell)
        for population, members in self._sort(boxes).items():
            population.start(image, members)
        for cell, parent in parents.items():
            population, row = self._find(cell)
            population.tracks.parent[row] = parent

    def pin(self, cell: int, pinned: bool) -> None:
        population, row = self._find(cell)
        population.tracks.pinned[row] = pinned

    def drop(self, cell: int) -> None:
        population, row = self._find(cell)
        population.remove(np.array([row]))

    def patches(self, cell: int) -> list[tuple[np.ndarray, float]]:
        population, row = self._find(cell)
        order = population.queues.newest_first(row)
        confidences = population.queues.confidences[row, order].tolist()
        return list(zip(population.tracks.pictures[row, order], confidences, strict=True))

    def checkpoint(self) -> dict[str, np.ndarray]:
        return {}

    def restore(self, cells: Sequence[Cell], checkpoint: Mapping[str, np.ndarray]) -> None:
        boxes = {cell.cell: Box(cell.x, cell.y, cell.width, cell.height) for cell in cells}
        parents = {cell.cell: cell.parent for cell in cells}
        for population, members in self._sort(boxes).items():
            table = np.array(list(members.values())) / population.diameter
            tracks = Tracks.unfitted(
                table[:, 0] + 1j * table[:, 1], np.log(table[:, 2:], dtype="f4")
            )
            tracks.cell[:], tracks.parent[:] = list(members), [parents[cell] for cell in members]
            tracks.likeness[:] = 0
            population.add(tracks)

    def _find(self, cell: int) -> tuple[Population, int]:
        for population in self._populations:
            for row in np.flatnonzero(population.tracks.cell == cell):
                return population, int(row)
        raise KeyError(cell)

    def _sort(self, boxes: Mapping[int, Box]) -> dict[Population, dict[int, Box]]:
        """Give each box a population of its size, founding those that are missing."""
        sizes = {cell: math.sqrt(box.width * box.height) for cell, box in boxes.items()}
        groups: dict[Population, dict[int, Box]] = {}
        index = 0
        while sizes:
            if index == len(self._populations):
                self._populations.append(self._make(statistics.median_high(sizes.values())))
            population = self._populations[index]
            least, most = (population.diameter * share for share in _SIZE_RANGE)
            for cell in [cell for cell, size in sizes.items() if least <= size <= most]:
                groups.setdefault(population, {})[cell] = boxes[cell]
                del sizes[cell]
            index += 1
        return groups

    def _find_all(self, diameter: float | None) -> None:
        self._diameter = diameter
        for population in self._populations:
            population.finds_all = False
        if diameter:
            self._populations.insert(0, self._make(diameter))
            self._populations[0].finds_all = True
