"""What shows in a view but is no cell: debris on the dish, and the threads that cells trail."""

import cv2
import numpy as np

from cytoloop_models.simulator.recipe import Recipe
from cytoloop_models.simulator.territory import Territories
from cytoloop_models.simulator.texture import blur
from cytoloop_models.simulator.view import Floats, View

SUBPIXEL_BITS = 4
FULL = 60  # the grey level that stands for a typical cell's matter while drawing


class Clutter:
    """Specks, crumbs and fibres, each a short random walk drawn with a round pen."""

    def __init__(self, recipe: Recipe, rng: np.random.Generator) -> None:
        count, self._diameter = recipe.debris, recipe.diameter
        shape = rng.choice(3, count, p=(0.65, 0.28, 0.07))
        stride = np.array([0.005, 0.05, 0.35])[shape] * rng.uniform(0.4, 1.3, count)
        wander = np.array([2, 2, 0.2])[shape, None] * rng.standard_normal((count, 6))
        heading = rng.uniform(0, 7, (count, 1)) + wander.cumsum(1)
        steps = np.stack([np.cos(heading), np.sin(heading)], 2) * stride[:, None, None]
        starts = rng.random((count, 1, 2)) * recipe.world[::-1]
        self._paths = (starts + steps.cumsum(1) * recipe.diameter).astype(np.float32)
        self._pens = np.array([0.24, 0.12, 0.06])[shape] * rng.uniform(0.2, 1, count)
        self._strengths = np.exp(rng.uniform(-2, 1, count)) * np.where(shape == 2, 0.4, 1)

    def draw(self, land: Territories, view: View) -> Floats:
        paths = np.stack(view.to_image(self._paths[..., 0], self._paths[..., 1]), 2)
        margin = 3 * self._diameter
        seen = ((paths[:, 0] > -margin) & (paths[:, 0] < np.add(view.shape[::-1], margin))).all(1)
        strokes = [*zip(paths[seen], self._pens[seen], self._strengths[seen], strict=True)]
        strokes += _tails(land)
        canvas = np.zeros(view.shape, np.uint8)
        for path, pen, strength in strokes:
            points = np.round(path * 2**SUBPIXEL_BITS).astype(np.int32)
            thickness = max(1, round(pen * self._diameter))
            level = [float(strength * FULL)]
            cv2.polylines(canvas, [points], False, level, thickness, cv2.LINE_AA, SUBPIXEL_BITS)
        return blur(canvas.astype(np.float32) / FULL, 0.025 * self._diameter)


def _tails(land: Territories) -> list[tuple[Floats, float, float]]:
    """Thin processes that run on from a cell's tip, and are no part of its mask."""
    tails = []
    share = np.linspace(0, 1, 8, dtype=np.float32)
    for index in np.flatnonzero(land.genes[:, 56] * 7 % 1 < land.recipe.look.tails):
        genes, moods, length = land.genes[index], land.moods[index], land.lengths[index]
        reach = length * np.exp(0.6 * genes[57] + 0.2 * moods[28])
        along = (0.8 * length + reach * share) * np.sign(genes[58])
        across = land.bends[index] * length * np.abs(along) + 0.2 * moods[29] * reach * share**2
        cos, sin = np.cos(land.angles[index]), np.sin(land.angles[index])
        x, y = along * cos - across * sin, along * sin + across * cos
        path = np.stack([x + land.xs[index], y + land.ys[index]], 1)
        tails.append((path, 0.06, 0.2 * np.exp(0.5 * genes[59])))
    return tails
