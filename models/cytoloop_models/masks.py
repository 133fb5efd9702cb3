"""Measurements of label masks."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Regions(NamedTuple):
    """A row for each label of a mask, in ascending order."""

    ids: NDArray[np.int64]
    centres: NDArray[np.float64]  # x, y of the centroid
    sizes: NDArray[np.int64]  # width, height of the box
    areas: NDArray[np.int64]


def measure_regions(labels: NDArray[np.integer]) -> Regions:
    """Measure every region of a mask in which 0 is the background."""
    rows, columns = np.nonzero(labels)
    values = labels[rows, columns]
    order = np.argsort(values, kind="stable")
    points = np.stack([columns[order], rows[order]], 1)
    ids, starts, areas = np.unique(values[order], return_index=True, return_counts=True)
    sizes = np.maximum.reduceat(points, starts) - np.minimum.reduceat(points, starts) + 1
    centres = np.add.reduceat(points, starts) / areas[:, None]
    return Regions(ids.astype(np.int64), centres, sizes, areas)
