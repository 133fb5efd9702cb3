"""What the trunk should answer for a batch of crops."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from cytoloop_models import layout
from cytoloop_models.masks import measure_regions
from cytoloop_models.normalise import WORKING_DIAMETER
from cytoloop_models.training.augment import Crop
from cytoloop_models.training.scenes import UNKNOWN

_PEAK_WIDTH = 0.72  # of a cell's heat, as a share of its mask's spread in each direction
_NARROWEST_PEAK = 1.0  # pixels
_LONGEST_PEAK = 6.0
_PULL = 0.4  # of a cell's centre on its peak, against the trunk's guess
_SMALLEST_AREA = 12  # pixels: a sliver of a cell is neither asked for nor forbidden
_TYPICAL_AREA = 150
_TYPICAL_CROWDING = 1 / 500  # cells a pixel


class Targets(NamedTuple):
    """The grid points of all the crops are numbered in one sequence."""

    # For every grid point
    heat: np.ndarray
    heat_weight: np.ndarray
    foreground: np.ndarray
    foreground_weight: np.ndarray
    # For the grid points on cells
    points: np.ndarray
    offset: np.ndarray
    size: np.ndarray
    weight: np.ndarray  # about 1 in all for each cell, and highest at its centre
    size_weight: np.ndarray
    kind: np.ndarray
    # For the living cells seen in both crops of a pair: (2, cells, 3) of crop, row and column
    twins: np.ndarray


def make_targets(crops: Sequence[Crop], guessed_heat: np.ndarray) -> Targets:
    """Crops 0 and 1 are a pair, then 2 and 3, and so on."""
    owners, crop_of, label_of = _number_cells(crops)
    side = owners.shape[-1]
    strip = owners.reshape(-1, side)  # the crops, one below another
    regions, depth = measure_regions(strip), _depth(strip)
    centres = _body_centres(strip, depth) - np.outer(crop_of, (0, side))
    kinds = [crops[crop].scene.classes[n] for crop, n in zip(crop_of, label_of, strict=True)]
    alive, whole = np.not_equal(kinds, layout.NO_CELL), regions.areas >= _SMALLEST_AREA
    outlined = np.array([crop.scene.outlined for crop in crops], np.float32)
    # Crowded crops would otherwise drown out the sparse ones.
    crowding = (np.bincount(crop_of, minlength=len(crops)) + 1) / side**2
    emphasis = np.sqrt(_TYPICAL_CROWDING / crowding).clip(0.5, 1.4)

    # A grid point belongs to any cell that touches it, so that thin cells have some.
    corners = [owners[:, row::2, column::2] for row, column in np.ndindex(2, 2)]
    grid = np.maximum.reduce(corners)
    points = np.flatnonzero(grid)
    cell = grid.ravel()[points] - 1
    _, rows, columns = np.unravel_index(points, grid.shape)
    offset = centres[cell] - (layout.STRIDE * np.stack([columns, rows], 1) + 0.5)
    peak = _peaks(offset, cell, depth[::2, ::2].ravel()[points], guessed_heat.ravel()[points])

    weight = peak + 0.15
    weight *= (whole * emphasis[crop_of])[cell] / np.bincount(cell, weight)[cell]
    heat, heat_weight = np.zeros(grid.size), np.repeat(emphasis, grid[0].size)
    heat[points] = peak * alive[cell]
    heat_weight[points] *= (whole * np.sqrt(_TYPICAL_AREA / regions.areas).clip(0.9, 2))[cell]
    places = np.column_stack([crop_of, (centres[:, ::-1] // layout.STRIDE).astype(int)])
    return Targets(
        heat,
        heat_weight,
        foreground=np.mean([corner > 0 for corner in corners], 0, np.float32).ravel(),
        foreground_weight=np.repeat(outlined, grid[0].size),
        points=points,
        offset=offset,
        size=np.log(regions.sizes / WORKING_DIAMETER)[cell],
        weight=weight,
        size_weight=weight * outlined[crop_of][cell],
        kind=np.where(whole, np.array(kinds, int), UNKNOWN)[cell],
        twins=places[_twins(crop_of, label_of, whole & alive)],
    )


def _number_cells(crops: Sequence[Crop]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Masks in which the batch's cells count from 1; and each cell's crop and label there."""
    owners, labels, count = [], [], 0
    for crop in crops:
        present = np.flatnonzero(np.bincount(crop.labels.ravel())[1:]) + 1
        numbers = np.zeros(len(crop.scene.classes), np.int16)
        numbers[present] = count + 1 + np.arange(len(present))
        owners.append(numbers.take(crop.labels))
        labels.append(present)
        count += len(present)
    crop_of = np.repeat(np.arange(len(crops)), [len(present) for present in labels])
    return np.stack(owners), crop_of, np.concatenate(labels)


def _depth(owners: np.ndarray) -> np.ndarray:
    """Each pixel's distance from the nearest outline, counting from 1."""
    inner = cv2.morphologyEx(owners, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) == 0
    return cv2.distanceTransform(inner.view(np.uint8), cv2.DIST_L2, 3) + 1


def _body_centres(owners: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Centroids that favour thick parts, and so keep still while thin arms come and go."""
    pixels = np.flatnonzero(owners)
    cell, mass = owners.ravel()[pixels].astype(np.intp) - 1, depth.ravel()[pixels] ** 2
    rows, columns = np.divmod(pixels, owners.shape[1])
    moments = [np.bincount(cell, mass * place) for place in (columns, rows)]
    return np.stack(moments, 1) / np.bincount(cell, mass)[:, None]


def _peaks(offset: np.ndarray, cell: np.ndarray, bulk: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """The heat on each cell, whose summit leans from the centre towards the trunk's own guess.

    A peak's height then learns whether there is a cell, and is not lowered by doubt over where
    exactly its centre lies.
    """
    precisions = _precisions(offset, cell, bulk)
    summit = _best_points(_bell(offset, precisions) ** _PULL * guess, cell)
    return _bell(offset - offset[summit], precisions)


def _precisions(offset: np.ndarray, cell: np.ndarray, bulk: np.ndarray) -> np.ndarray:
    """For each point, the xx, yy and xy terms of a Gaussian shaped like its cell's body."""
    x, y = offset.T
    xx, yy, xy = (
        _PEAK_WIDTH**2 * np.bincount(cell, bulk * product) / np.bincount(cell, bulk).clip(1)
        for product in (x * x, y * y, x * y)
    )
    xx, yy = xx + _NARROWEST_PEAK**2, yy + _NARROWEST_PEAK**2
    precisions = np.stack([yy, xx, -2 * xy]) / (xx * yy - xy * xy)
    precisions[:2] += _LONGEST_PEAK**-2  # a long ridge of heat would break into several peaks
    return precisions.take(cell, 1)


def _bell(offset: np.ndarray, precisions: np.ndarray) -> np.ndarray:
    (x, y), (xx, yy, xy) = offset.T, precisions
    return np.exp(-0.5 * np.minimum(xx * x * x + yy * y * y + xy * x * y, 50))


def _best_points(scores: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """For each point, the index of the point on its cell that scores highest."""
    highest = np.zeros(cell.max(initial=0) + 1)
    np.maximum.at(highest, cell, scores)
    winners = np.flatnonzero(scores == highest[cell])
    best = np.zeros(len(highest), np.intp)
    best[cell[winners]] = winners
    return best[cell]


def _twins(crop_of: np.ndarray, label_of: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """The numbers, (2, cells), that the same cells have in the first and second crops."""
    identity = crop_of // 2 * (label_of.max(initial=0) + 1) + label_of
    first, second = (np.flatnonzero(usable & (crop_of % 2 == half)) for half in (0, 1))
    _, in_first, in_second = np.intersect1d(identity[first], identity[second], return_indices=True)
    return np.stack([first[in_first], second[in_second]])
