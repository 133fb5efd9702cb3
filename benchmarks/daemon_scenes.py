"""Endless movies for the daemon's benchmarks."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from cytoloop_client import Mark
from cytoloop_models.simulator import Recipe, simulate


def back_and_forth(images: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    return itertools.cycle([*images, *images[-2:0:-1]])


def one_cell() -> tuple[Iterator[np.ndarray], Mark]:
    """16-bit frames of 512x512, and a mark on the cell nearest the middle of the first."""
    movie = simulate(Recipe(cells=20, world=(512, 512)), frames=30)
    first = (row for row in movie.truth if row.frame == 0)
    at = min(first, key=lambda row: np.hypot(row.x - 256, row.y - 256))
    mark = Mark(x=at.x, y=at.y, width=at.width, height=at.height, label="a")
    return back_and_forth(movie.images), mark


PASSING_DIAMETER = 16


def passing_cells() -> Iterator[np.ndarray]:
    """Tiny frames, which cells keep entering and leaving."""
    recipe = Recipe(diameter=PASSING_DIAMETER, cells=4, world=(64, 64), speed=0.1, persistence=30)
    return back_and_forth(np.ascontiguousarray(simulate(recipe, 500).images[:, 12:52, 12:52]))
