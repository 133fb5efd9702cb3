"""The cell that the demo follows, which tours the dish and divides on the way."""

import cmath
import math

from cytoloop.virtual.microscope import VirtualMicroscope

STRIDE = 0.14  # diameters a frame, beyond its neighbours' pace
INFANCY = 15  # frames for which a daughter keeps to that pace
CYCLE = 200  # frames between divisions
TOUR = 0.33  # the radius of its round, as a share of the dish's width


class DemoCell:
    """Starts as the cell nearest the centre. Of two daughters, it becomes the one kept there."""

    def __init__(self, microscope: VirtualMicroscope) -> None:
        self._microscope = microscope
        self.cell = microscope.cells_by_distance()[0]
        self.distance = 0.0  # pixels
        self.divisions = 0
        self._frames = 0

    def live(self) -> None:
        """Its part in one frame."""
        specimen, cell = self._microscope.specimen, self.cell
        self._frames += 1
        if cell.id not in specimen.cells or cell.age < INFANCY:
            self._choose_daughter()
        elif self._frames % CYCLE == CYCLE // 2:
            specimen.divide(cell)
            specimen.remove(self._microscope.cells_by_distance()[-1])  # or the dish would fill
        elif cell.mitosis is None:
            self._stride()

    def _choose_daughter(self) -> None:
        is_born = self.cell.id not in self._microscope.specimen.cells
        mother = self.cell.id if is_born else self.cell.parent
        self.cell = next(c for c in self._microscope.cells_by_distance() if c.parent == mother)
        self.divisions += is_born

    def _stride(self) -> None:
        recipe, cell = self._microscope.specimen.recipe, self.cell
        place = complex(cell.x, cell.y) - complex(*recipe.world[::-1]) / 2
        ahead = cmath.rect(TOUR * recipe.world[1], cmath.phase(place) + 0.5)
        cell.heading = cmath.phase(ahead - place)
        stride = STRIDE * recipe.diameter
        cell.x += stride * math.cos(cell.heading)
        cell.y += stride * math.sin(cell.heading)
        self.distance += stride
