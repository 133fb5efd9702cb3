"""An endless supply of pairs from the simulator."""

import cv2
import numpy as np

from cytoloop_models.normalise import WORKING_DIAMETER
from cytoloop_models.simulator import Recipe, Specimen, View
from cytoloop_models.training.scenes import (
    SCENE_DIAMETER,
    UNKNOWN,
    Pair,
    Scene,
    Source,
    simulated_scene,
    typical_diameter,
)

_VIEW = View((160, 160))
_WORLD = (184, 184)  # wider than the view, so that cells cross its edges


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
        recipe = Recipe.random(rng, diameter=rng.uniform(70, 140), world=_WORLD, size_spread=0.1)
    elif kind == "tiny":
        small = rng.uniform(2.8, 4)
        recipe = Recipe.random(rng, diameter=small, world=(80, 80), size_spread=0.1, target="cell")
    else:
        recipe = Recipe.random(rng, world=_WORLD, cells=0) if kind == "bare" else Recipe(cells=0)
        stated = rng.uniform(4, 20) if kind == "noise" else recipe.diameter
    image = Specimen(recipe, int(rng.integers(2**31))).render()
    if kind == "noise" and rng.random() < 0.6:  # a quiet camera shows few grey levels
        image = (image * rng.uniform(0.15, 0.7) / image.std()).astype(np.uint16)
    scene = Scene(
        image, np.zeros(image.shape, np.int16), np.array([UNKNOWN]), stated, outlined=False
    )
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
