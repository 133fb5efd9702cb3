"""Measurements of label masks."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray


class Regions(NamedTuple):
    """A row for each label of a mask, in ascending order."""

    ids: NDArray[np.int64]
    centres: NDArray[np.float64]  # x, y of the centroid
    sizes: NDArray[np.int64]  # width, height of the box
    areas: NDArray[np.int64]


def measure_regions(labels: NDArray[np.integer]) -> Regions:
    """Measure every region of a mask in which 0 is the background, from its runs along rows."""
    begins = np.ones(labels.shape, bool)
    np.not_equal(labels[:, 1:], labels[:, :-1], out=begins[:, 1:])
    starts = np.flatnonzero(begins)
    values, lengths = labels.flat[starts], np.diff(starts, append=labels.size)
    runs = np.flatnonzero(values)
    runs = runs[np.argsort(values[runs], kind="stable")]
    ids, firsts = np.unique(values[runs], return_index=True)
    rows, columns = np.divmod(starts[runs], labels.shape[1])
    lengths = lengths[runs]
    lefts, rights = np.stack([columns, rows], 1), np.stack([columns + lengths - 1, rows], 1)
    sizes = np.maximum.reduceat(rights, firsts) - np.minimum.reduceat(lefts, firsts) + 1
    areas = np.add.reduceat(lengths, firsts)
    centres = np.add.reduceat((lefts + rights) * lengths[:, None], firsts) / (2 * areas[:, None])
    return Regions(ids.astype(np.int64), centres, sizes, areas)


def depths(labels: NDArray[np.integer]) -> NDArray[np.float32]:
    """Each pixel's distance from its region's outline. The image's edge is no outline."""
    exact = labels.astype(np.float32)
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    inner = cv2.morphologyEx(exact, cv2.MORPH_GRADIENT, cross) == 0
    distance = cv2.distanceTransform(inner.view(np.uint8), cv2.DIST_L2, 3)
    return np.minimum(distance, max(labels.shape), dtype=np.float32) + np.float32(0.5)


def widths(labels: NDArray[np.integer]) -> NDArray[np.float64]:
    """Each label's width as `layout` defines it, by label; 0 for one that is absent."""
    flat = labels.ravel()
    return 6 * np.bincount(flat, depths(labels).ravel()) / np.bincount(flat).clip(1)
