"""Labelled images to train on, whether simulated or real."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from cytoloop_models import layout
from cytoloop_models.masks import measure_regions
from cytoloop_models.normalise import as_finite_floats
from cytoloop_models.simulator import Specimen, View

UNKNOWN = -1  # the class of a cell that nobody has classed
SCENE_DIAMETER = 20.0  # above the working size, so that a crop can be zoomed in on real detail

_CLASSES = {"general": layout.GENERAL, "dividing": layout.DIVIDING, "dead": layout.NO_CELL}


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
        labels: np.ndarray = np.searchsorted(np.union1d(mask, [0]), mask).astype(np.int32)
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


def simulated_scene(specimen: Specimen, view: View | None = None) -> Scene:
    image, labels = specimen.render_labelled(view)
    classes = np.full(max(specimen.cells, default=0) + 1, UNKNOWN)
    for cell in specimen.cells.values():
        # Yeast looks no different as it divides, nor does any cell as it starts to.
        unchanged = specimen.recipe.walled or cell.rounding < 0.5
        hidden = (unchanged and cell.phase == "dividing") or 0 < (cell.decay or 0) < 0.5
        classes[cell.id] = UNKNOWN if hidden else _CLASSES[cell.phase]
    return Scene(image, labels.astype(np.int16), classes, specimen.recipe.diameter)
