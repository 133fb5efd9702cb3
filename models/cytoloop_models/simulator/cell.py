"""One simulated cell, and the course of its life."""

import math
from dataclasses import dataclass
from typing import Literal

from cytoloop_models.simulator.recipe import Recipe
from cytoloop_models.simulator.view import Floats

Phase = Literal["general", "dividing", "dead"]

SPREADING_FRAMES = 4.0  # for a daughter to flatten again
GROWTH_FRAMES = 25.0
DYING_FRAMES = 4.0
BIRTH_SIZE = 0.76
GENES = 64


def ramp(value: float, start: float, end: float) -> float:
    """0 up to `start`, rising evenly to 1 at `end`."""
    return min(max((value - start) / (end - start), 0.0), 1.0)


def mix(first: float, second: float, share: float) -> float:
    return first + (second - first) * share


@dataclass(eq=False)
class Cell:
    """A cell at (x, y) in world pixels, which may be set by hand."""

    id: int
    parent: int
    x: float
    y: float
    angle: float  # of its long axis
    heading: float
    size: float  # when grown, relative to a typical cell
    stretch: float  # relative to a typical cell
    brightness: float  # in standard deviations
    genes: Floats  # standard normal draws that fix its outline and texture
    age: float = 4 * GROWTH_FRAMES
    mitosis: float | None = None  # progress, from 0 to 1
    decay: float | None = None
    growth: float = 1.0  # a rod's length, or a bud's width, as a share of the full one

    @property
    def rounding(self) -> float:
        """0 for a resting cell; 1 for one drawn into a ball, or with condensed chromatin."""
        entering = 0.0 if self.mitosis is None else ramp(self.mitosis, -0.05, 0.35)
        return max(entering, ramp(self.age, SPREADING_FRAMES, 0.7), self.decay or 0.0)

    @property
    def pinch(self) -> float:
        """How far the furrow between the daughters to be has closed."""
        return ramp(self.mitosis or 0.0, 0.75, 1.0)

    @property
    def phase(self) -> Phase:
        if self.decay is not None:
            return "dead"
        return "dividing" if self.mitosis is not None or self.rounding > 0.6 else "general"

    @property
    def scale(self) -> float:
        return self.size * mix(BIRTH_SIZE, 1, ramp(self.age, 0, GROWTH_FRAMES))

    def cling(self, recipe: Recipe) -> float:
        """1 for a newborn that is still joined to its sister, falling to 0 as they part."""
        if recipe.only_nuclei or self.age >= recipe.attachment:
            return 0.0
        return 1 - (self.age / recipe.attachment) ** 2

    def semi_axes(self, recipe: Recipe) -> tuple[float, float]:
        """Half its present length and width, in pixels."""
        if recipe.rod:
            length, width = recipe.semi_axes(recipe.elongation)
            length, width = 1.4 * length * self.growth * self.stretch**0.5, width * self.size
            return max(length, 1.01 * width), width
        sway = 1 + 0.3 * math.sin(self.age * recipe.deformation * 0.7 + 3 * self.id)
        sway = 1 if recipe.walled else sway
        length, width = recipe.semi_axes(1 + (recipe.elongation - 1) * self.stretch * sway)
        shrinkage = 1 - 0.35 * (self.decay or 0.0)
        if recipe.budding:
            return length * self.size * self.growth, width * self.size * self.growth
        if recipe.walled or not (rounding := self.rounding):
            return length * self.scale * shrinkage, width * self.scale * shrinkage
        long, short = self._rounded_axes(recipe, math.sqrt(length * width))
        scale = self.scale * shrinkage / self.size ** (0.4 * rounding)
        return mix(length, long, rounding) * scale, mix(width, short, rounding) * scale

    def _rounded_axes(self, recipe: Recipe, radius: float) -> tuple[float, float]:
        if recipe.only_nuclei and self.decay is None:
            plate = 1.0 if self.mitosis is None else ramp(self.mitosis, 0.4, 0.65)
            thickness = recipe.plate + 0.1 * math.tanh(self.genes[39])  # thicker when tilted
            return radius * mix(0.92, 0.9, plate), radius * mix(0.78, thickness, plate)
        radius = 0.48 * recipe.diameter if recipe.target == "nucleus" else 0.84 * radius
        return radius * (1.04 + 0.3 * self.pinch), radius * (0.96 - 0.1 * self.pinch)
