"""Labelled images to train on, whether simulated or real."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from cytoloop_models import layout
from cytoloop_models.masks import measure_regions
from cytoloop_models.normalise import WORKING_DIAMETER, as_finite_floats
from cytoloop_models.simulator import Recipe, Specimen, View

UNKNOWN = -1  # the class of a cell that nobody has classed
SCENE_DIAMETER = 20.0  # above the working size, so that a crop can be zoomed in on real detail

_CLASSES = {"general": layout.GENERAL, "dividing": layout.DIVIDING, "dead": layout.NO_CELL}
_VIEW = View((160, 160))
_WORLD = (184, 184)  # wider than the view, so that cells cross its edges


@dataclass(frozen=True)
class Scene:
    """A grey image and its cells."""

    image: np.ndarray
    labels: np.ndarray  # 0 for the background
    classes: np.ndarray  # of each label
    diameter: float
    outlined: bool = True  # False if the labels are only discs around clicked centres

    @property
    def cells(self) -> int:
        return int(np.count_nonzero(np.bincount(self.labels.ravel())[1:]))

    @classmethod
    def from_mask(cls, image: np.ndarray, mask: np.ndarray, diameter: float) -> "Scene":
        """A real image, shrunk if its cells are larger than training needs."""
        image = as_finite_floats(image)
        labels = np.searchsorted(np.union1d(mask, [0]), mask).astype(np.int32)
        if (scale := SCENE_DIAMETER / diameter) < 1:
            size = [max(1, round(side * scale)) for side in image.shape[::-1]]
            image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
            labels = cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT)
        classes = np.full(labels.max() + 1, UNKNOWN)
        return cls(image, labels, classes, min(diameter, SCENE_DIAMETER))

    @classmethod
    def from_centres(cls, image: np.ndarray, centres: np.ndarray, diameter: float) -> "Scene":
        """A real image in which each cell is known by one point, (x, y)."""
        mask = np.zeros(image.shape, np.int32)
        # Growing all the discs together shares the room fairly between close neighbours.
        for radius in np.linspace(0.35 * diameter, 0, 8):
            for label, centre in enumerate(np.rint(centres).astype(int).tolist(), 1):
                cv2.circle(mask, centre, round(radius), [label], cv2.FILLED)
        return replace(cls.from_mask(image, mask, diameter), outlined=False)


Pair = tuple[Scene, Scene]  # the same cells a little later; a still is paired with itself
Source = Callable[[np.random.Generator], Pair]


def typical_diameter(masks: Sequence[np.ndarray]) -> float | None:
    """The median of sqrt(width * height) over the masks' cells, if they hold any."""
    sizes = np.concatenate([measure_regions(mask).sizes for mask in masks])
    return float(np.median(np.sqrt(sizes.prod(1)))) if len(sizes) else None


def still_source(scenes: Sequence[Scene]) -> Source:
    """Draws the images that hold more cells more often."""
    weights = np.sqrt([scene.cells + 1 for scene in scenes])

    def draw(rng: np.random.Generator) -> Pair:
        scene = scenes[rng.choice(len(scenes), p=weights / weights.sum())]
        return scene, scene

    return draw


class SimulatedSource:
    """A pool of simulated pairs, renewed as it is used: rendering costs more than learning."""

    def __init__(self, render: Source, capacity: int = 6000, uses: int = 30) -> None:
        self._pairs: list[Pair] = []
        self._render, self._capacity, self._uses = render, capacity, uses

    def __call__(self, rng: np.random.Generator) -> Pair:
        # A young pool grows faster, so that its first pairs are not learnt by heart.
        if rng.random() < max(1 / self._uses, 50 / (50 + len(self._pairs))):
            self._pairs.append(self._render(rng))
            del self._pairs[: -self._capacity]
        return self._pairs[rng.integers(len(self._pairs))]


def simulated_pair(rng: np.random.Generator) -> Pair:
    recipe = Recipe.random(rng, diameter=SCENE_DIAMETER, world=_WORLD)
    specimen = Specimen(recipe, int(rng.integers(2**31)))
    for cell in specimen.cells.values():
        if rng.random() < 4 * recipe.division_rate:
            cell.mitosis = rng.uniform(0.5, 1)  # a head start, for daughters some frames old
        elif rng.random() < 10 * recipe.death_rate:
            specimen.kill(cell)
    specimen.advance(rng.uniform(4, 7))  # until divisions and deaths are at every stage
    first = simulated_scene(specimen, _VIEW)
    specimen.advance(rng.choice([1, 1, 1, 2, 3]))
    second = simulated_scene(specimen, _VIEW)
    diameter = _stated_diameter(recipe, first.labels, rng)
    ripples = _ripples(rng)
    return _distort(first, ripples, diameter), _distort(second, ripples, diameter)


def barren_pair(rng: np.random.Generator) -> Pair:
    """Nothing to find: a bare dish, or cells so far from the stated size that they do not count.

    The latter let a search over scales tell cells from their granules and from their clumps.
    """
    kind, stated = rng.choice(["bare", "noise", "huge", "tiny"]), WORKING_DIAMETER
    if kind == "huge":
        recipe = Recipe.random(rng, diameter=rng.uniform(64, 130), world=_WORLD)
    elif kind == "tiny":
        recipe = Recipe.random(rng, diameter=rng.uniform(2.8, 4), world=(80, 80), target="cell")
    else:
        recipe = Recipe.random(rng, world=_WORLD, cells=0) if kind == "bare" else Recipe(cells=0)
        stated = rng.uniform(4, 20) if kind == "noise" else recipe.diameter
    image = Specimen(recipe, int(rng.integers(2**31))).render()
    scene = Scene(image, np.zeros(image.shape, np.int16), np.array([UNKNOWN]), stated, False)
    return scene, scene


def _stated_diameter(recipe: Recipe, labels: np.ndarray, rng: np.random.Generator) -> float:
    """What a user would measure, where that is less than the recipe's diameter."""
    if recipe.target == "nucleus":
        return recipe.diameter
    if recipe.arms > 0.7:  # of a branched cell, many measure the body alone
        return recipe.diameter / rng.uniform(1, 1.6)
    squeezed = typical_diameter([labels]) or recipe.diameter
    return float(np.clip(squeezed, 0.75 * recipe.diameter, recipe.diameter))


def _ripples(rng: np.random.Generator) -> np.ndarray:
    """Where each pixel is taken from, to make tidy outlines as irregular as real ones."""
    places = np.indices(_VIEW.shape, np.float32)[::-1].transpose(1, 2, 0)
    for knots, reach in ((12, 1.6), (32, 0.5)):
        shifts = rng.standard_normal((knots, knots, 2), np.float32) * rng.uniform(0, reach)
        places = places + cv2.resize(shifts, _VIEW.shape, interpolation=cv2.INTER_CUBIC)
    return np.ascontiguousarray(places)


def _distort(scene: Scene, places: np.ndarray, diameter: float) -> Scene:
    x, y = cv2.split(places)
    image = cv2.remap(scene.image, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    labels = cv2.remap(scene.labels, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)
    return Scene(image, labels, scene.classes, diameter)


def simulated_scene(specimen: Specimen, view: View | None = None) -> Scene:
    image, labels = specimen.render_labelled(view)
    classes = np.full(max(specimen.cells, default=0) + 1, UNKNOWN)
    for cell in specimen.cells.values():
        # Yeast looks no different as it divides, nor does any cell as it starts to.
        unchanged = specimen.recipe.walled or cell.rounding < 0.5
        hidden = (unchanged and cell.phase == "dividing") or 0 <= (cell.decay or -1) < 0.5
        classes[cell.id] = UNKNOWN if hidden else _CLASSES[cell.phase]
    return Scene(image, labels.astype(np.int16), classes, specimen.recipe.diameter)
