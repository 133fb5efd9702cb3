"""One stream's cells under the default method, in a population for each class of size."""

import math
import statistics
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

import numpy as np

from cytoloop.tracking.default import saving
from cytoloop.tracking.default.population import Population
from cytoloop.tracking.default.publishing import as_cells
from cytoloop.tracking.default.tracks import Tracks
from cytoloop.tracking.method import Box, Outcome, Scene
from cytoloop.tracking.settings import MIN_DIAMETER, TrackingSettings
from cytoloop_client.messages import Cell, Event
from cytoloop_models.runtime import Runner

_SMALLEST, _LARGEST = 0.25, 3.0  # of the cells that join a population, over its diameter


class DefaultTracker:
    """See `Tracker` for what its methods promise."""

    def __init__(self, run: Runner, settings: TrackingSettings, new_id: Callable[[], int]) -> None:
        self._found_population = partial(Population, run=run, settings=settings, new_id=new_id)
        self._max_cells = settings.max_cells
        self._populations: list[Population] = []
        self._diameter: float | None = None
        self._legible = True

    def step(self, scene: Scene) -> Outcome:
        events = self._find_all(scene.diameter) if scene.diameter != self._diameter else []
        self._populations = [p for p in self._populations if p.finds_all or p.tracks.shown]
        populations = self._populations
        if len(populations) == 1 and not scene.flaw and populations[0].glimpse(scene):
            return Outcome(events)
        looks = [] if scene.flaw else [each.look(scene) for each in populations]
        if any(map(Population.is_surprised, populations, looks)) and scene.look_again():
            looks = [] if scene.flaw else [each.look(scene) for each in populations]
        self._legible = scene.flaw not in ("dark", "saturated")
        if scene.flaw:
            in_view = [each.coast(scene) for each in populations]
            return Outcome(events, cells_show=all(in_view))
        for each, look in zip(populations, looks, strict=True):
            room = self._max_cells - sum([other.tracks.shown for other in populations])
            events += each.update(look, scene.image, max(room, 0))
        return Outcome(events, sum([each.untracked for each in populations]))

    def cells(self) -> list[Cell]:
        return [cell for each in self._populations for cell in as_cells(each.tracks, each.diameter)]

    def start(self, image: np.ndarray, boxes: Mapping[int, Box]) -> None:
        parents = {cell.cell: cell.parent for cell in self.cells() if cell.cell in boxes}
        self.drop(parents)
        for population, members in self._sort(boxes).items():
            population.start(image, members, self._legible)
            population.tracks.parent[-len(members) :] = [parents.get(c, 0) for c in members]

    def put(self, cells: Sequence[Cell]) -> None:
        boxes = {cell.cell: Box(cell.x, cell.y, cell.width, cell.height) for cell in cells}
        parents = {cell.cell: cell.parent for cell in cells}
        lost = {cell.cell for cell in cells if cell.state == "lost"}
        self.drop(boxes)
        for population, members in self._sort(boxes).items():
            tracks = Tracks.unfitted(np.array(list(members.values())) / population.diameter)
            tracks.adopt(list(members), pinned=False)
            tracks.parent[:] = [parents[cell] for cell in members]
            tracks.unseen[:] = tracks.peakless[:] = [cell in lost for cell in members]
            population.add(tracks)

    def pin(self, cells: Collection[int], pinned: bool) -> None:
        for each in self._populations:
            each.tracks.pinned[np.isin(each.tracks.cell, list(cells))] = pinned

    def drop(self, cells: Collection[int]) -> None:
        for each in self._populations:
            each.remove(np.flatnonzero(np.isin(each.tracks.cell, list(cells))))

    def patches(self, cell: int) -> list[tuple[np.ndarray, float]]:
        population, row = self._find(cell)
        order = population.queues.newest_first(row)
        confidences = population.queues.confidences[row, order].tolist()
        return list(zip(population.tracks.pictures[row, order], confidences, strict=True))

    def checkpoint(self) -> dict[str, np.ndarray]:
        return {
            f"{index}.{name}": array
            for index, population in enumerate(self._populations)
            for name, array in saving.save(population).items()
        }

    def restore(self, cells: Sequence[Cell], checkpoint: Mapping[str, np.ndarray]) -> None:
        saved: dict[str, dict[str, np.ndarray]] = {}
        for key, array in checkpoint.items():
            index, _, name = key.partition(".")
            saved.setdefault(index, {})[name] = array
        self._populations = [self._found_population(s["diameter"].item()) for s in saved.values()]
        self.put(cells)
        for population, arrays in zip(self._populations, saved.values(), strict=False):
            saving.load(population, arrays)

    def _find(self, cell: int) -> tuple[Population, int]:
        for population in self._populations:
            for row in np.flatnonzero(population.tracks.cell == cell):
                return population, int(row)
        raise KeyError(cell)

    def _sort(self, boxes: Mapping[int, Box]) -> dict[Population, dict[int, Box]]:
        """Give each box a population of its size, founding those that are missing."""
        sizes = {
            c: max(math.sqrt(box.width * box.height), MIN_DIAMETER) for c, box in boxes.items()
        }
        groups: dict[Population, dict[int, Box]] = {}
        index = 0
        while sizes:
            if index == len(self._populations):
                diameter = statistics.median_high(sizes.values())
                self._populations.append(self._found_population(diameter))
            population = self._populations[index]
            for cell in [cell for cell, size in sizes.items() if _suits(population, size)]:
                groups.setdefault(population, {})[cell] = boxes[cell]
                del sizes[cell]
            index += 1
        return groups

    def _find_all(self, diameter: float | None) -> list[Event]:
        """Begin to find cells of this size. Unmarked cells that are no longer wanted end."""
        self._diameter, events = diameter, []
        finder = None
        if diameter:
            finder = next((each for each in self._populations if _suits(each, diameter)), None)
            finder = finder or self._found_population(diameter)
            finder.find_all(diameter)
        others = [each for each in self._populations if each is not finder]
        for each in others:
            if each.finds_all:
                (unwanted,) = (~each.tracks.pinned).nonzero()
                events += each.tracks.events("ended", unwanted)
                each.remove(unwanted)
                each.finds_all = False
        self._populations = [finder, *others] if finder else others
        return events


def _suits(population: Population, size: float) -> bool:
    return _SMALLEST <= size / population.diameter <= _LARGEST
