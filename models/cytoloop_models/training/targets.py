"""What the trunk should answer for a batch of crops."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from cytoloop_models import layout
from cytoloop_models.masks import depths
from cytoloop_models.training.augment import Crop
from cytoloop_models.training.scenes import UNKNOWN

# In cell widths
_PEAK_SIGMA = 0.22
_LONGEST_LEAN = 0.25
_LONG = 0.6  # a cell whose mass spreads farther than this along its axis has a midline
_BODY_DEPTH = 0.3  # heat falls in parts that are thinner than this

# In working pixels
_SMALLEST_AREA = 8  # a sliver of a cell is neither asked for nor forbidden
_TYPICAL_AREA = 180
_TYPICAL_CROWDING = 1 / 600  # cells a pixel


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
    width: np.ndarray
    contact: np.ndarray
    kind: np.ndarray
    weight: np.ndarray  # about 1 in all for each cell, and highest at its centre
    width_weight: np.ndarray
    contact_weight: np.ndarray
    # For the living cells seen in both crops of a pair: (2, cells, 3) of crop, row and column
    twins: np.ndarray


def make_targets(crops: Sequence[Crop], guessed_offsets: np.ndarray) -> Targets:
    """Crops 0 and 1 are a pair, then 2 and 3, and so on.

    `guessed_offsets` are the trunk's own, as x + iy at each grid point.
    """
    owners, crop_of, label_of = _number_cells(crops)
    side, count = owners.shape[-1], len(crop_of)
    strip = owners.reshape(-1, side)  # the crops, one below another
    cells = list(zip(crop_of.tolist(), label_of.tolist(), strict=True))
    kinds = np.array([crops[crop].scene.classes[n] for crop, n in cells], int)
    widths = np.array([crops[crop].scene.widths[n] / crops[crop].step for crop, n in cells])

    # A grid point belongs to any cell that touches it, so that thin cells have some.
    corners = [strip[row::2, column::2] for row, column in np.ndindex(2, 2)]
    grid = np.maximum.reduce(corners)
    cover = np.mean([corner > 0 for corner in corners], 0, np.float32).ravel()
    points = np.flatnonzero(grid)
    cell = grid.ravel()[points].astype(np.intp) - 1
    depth = cv2.resize(depths(strip) * (strip > 0), grid.shape[::-1], None, 0, 0, cv2.INTER_AREA)
    depth, areas = depth.ravel()[points], 4 * np.bincount(cell, cover[points], count)
    rows, columns = np.divmod(points, side // 2)
    places = layout.STRIDE * (columns + 1j * rows)
    centres, offset = _offsets(places, cell, depth**2, widths)
    guess = guessed_offsets.ravel()[points]
    peak = _peaks(offset, guess, cell, depth, widths)
    offset /= np.maximum(np.abs(offset) / layout.LONGEST_OFFSET, 1)

    # Crowded crops would otherwise drown out the sparse ones, and large cells the small ones.
    crowding = (np.bincount(crop_of, minlength=len(crops)) + 1) / side**2
    emphasis = np.sqrt(_TYPICAL_CROWDING / crowding).clip(0.4, 1.4)
    whole = areas >= np.maximum(_SMALLEST_AREA, 0.2 * np.minimum(widths, 30) ** 2)
    outlined = np.array([crop.scene.outlined for crop in crops])[crop_of]
    weight = peak + 0.3
    weight *= (whole * emphasis[crop_of])[cell] / np.bincount(cell, weight)[cell]
    heat, heat_weight = np.zeros(grid.size), np.repeat(emphasis, (side // 2) ** 2)
    foreground_weight = heat_weight * np.ravel([_known_cover(crop) for crop in crops])
    by_area = np.sqrt(_TYPICAL_AREA / areas.clip(1))
    heat[points] = peak
    heat_weight[points] *= (whole * by_area.clip(0.3, 2))[cell]

    anchors = _best_points(-np.abs(places - centres[cell]), cell, count)
    usable = whole & (kinds != layout.NO_CELL) & (abs(np.log(widths / layout.WORKING_WIDTH)) < 1.2)
    twins = points[anchors[_twins(crop_of, label_of, usable)]]
    return Targets(
        heat,
        heat_weight,
        cover,
        foreground_weight,
        points,
        offset=np.stack([offset.real, offset.imag], 1),
        width=np.log(widths / layout.WORKING_WIDTH)[cell],
        contact=np.ravel([_contacts(each) for each in owners])[points].astype(np.float32),
        kind=np.where(whole, kinds, UNKNOWN)[cell],
        weight=weight,
        width_weight=weight * (outlined * np.maximum(1 / by_area, 1))[cell],
        contact_weight=heat_weight[points] * outlined[cell],
        twins=np.stack(np.unravel_index(twins, (len(crops), side // 2, side // 2)), 2),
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


def _known_cover(crop: Crop) -> np.ndarray:
    """The grid points that are surely on a cell or off one: all but those around a click."""
    on_cell = (crop.labels[::2, ::2] > 0).view(np.uint8)
    if crop.scene.outlined:
        return np.ones_like(on_cell)
    distance = layout.STRIDE * cv2.distanceTransform(1 - on_cell, cv2.DIST_L2, 3)
    return on_cell | (distance > 0.3 * crop.scene.diameter / crop.step)


def _contacts(owners: np.ndarray) -> np.ndarray:
    """The grid points that have two cells in the 4x4 pixels around them."""
    square, anchor = np.ones((4, 4), np.uint8), (1, 1)
    highest = cv2.dilate(owners, square, anchor=anchor)
    lowest = cv2.erode(np.where(owners, owners, np.iinfo(np.int16).max), square, anchor=anchor)
    return highest[::2, ::2] > lowest[::2, ::2]


def _means(values: np.ndarray, cell: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Each cell's weighted mean of complex values."""
    real, imag = (np.bincount(cell, weights * part, count) for part in (values.real, values.imag))
    return (real + 1j * imag) / (np.bincount(cell, weights, count) + 1e-9)


def _offsets(
    places: np.ndarray, cell: np.ndarray, mass: np.ndarray, widths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's centre of mass, and the way from each point to it, as x + iy.

    A long cell's points aim at the mass near them: the trunk may not see where its middle is.
    """
    count = len(widths)
    centres = _means(places, cell, mass, count)
    offset = centres[cell] - places
    total, excess = (_means(z, cell, mass, count) for z in (offset * offset.conj(), offset**2))
    lengths = np.sqrt((total.real + np.abs(excess)) / 2) / widths
    order = cell.argsort(kind="stable")
    starts = cell[order].searchsorted(np.arange(count + 1))
    for index in np.flatnonzero(lengths > _LONG):
        own = order[starts[index] : starts[index + 1]]
        sigma = widths[index] * max(1 / lengths[index], 0.7)
        some = own[mass[own] >= 0.1 * mass[own].mean()]
        some = some[:: len(some) // 150 + 1]
        apart = (places[some] - places[own, None]).astype(np.complex64)
        closeness = -(apart.real**2 + apart.imag**2) / np.float32(2 * sigma**2)
        pull = np.exp((closeness - closeness.max(1, keepdims=True)).clip(-30)) * mass[some]
        offset[own] = (pull * apart).sum(1) / pull.sum(1)
    return centres, offset


def _peaks(
    offset: np.ndarray, guess: np.ndarray, cell: np.ndarray, depth: np.ndarray, widths: np.ndarray
) -> np.ndarray:
    """The heat on each cell, whose summit leans from the centre towards the trunk's own guess.

    A peak's height then learns whether there is a cell, and is not lowered by doubt over where
    exactly its centre lies.
    """
    near = np.abs(offset) < layout.LONGEST_OFFSET
    lean = 0.7 * _means(guess - offset, cell, near * depth, len(widths))
    lean /= np.maximum(np.abs(lean) / (_LONGEST_LEAN * widths), 1)
    variance = (_PEAK_SIGMA * widths) ** 2 + 1
    heat = np.exp(-np.minimum(np.abs(offset + lean[cell]) ** 2 / (2 * variance[cell]), 20))
    heat *= np.minimum(depth / (_BODY_DEPTH * widths[cell]), 1)
    return heat / heat[_best_points(heat, cell, len(widths))[cell]]


def _best_points(scores: np.ndarray, cell: np.ndarray, count: int) -> np.ndarray:
    """For each cell, the index of its point that scores highest."""
    highest, best = np.full(count, -np.inf), np.zeros(count, np.intp)
    np.maximum.at(highest, cell, scores)
    winners = np.flatnonzero(scores == highest[cell])
    best[cell[winners]] = winners
    return best


def _twins(crop_of: np.ndarray, label_of: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """The numbers, (2, cells), that the same cells have in the first and second crops."""
    identity = crop_of // 2 * (label_of.max(initial=0) + 1) + label_of
    first, second = (np.flatnonzero(usable & (crop_of % 2 == half)) for half in (0, 1))
    _, in_first, in_second = np.intersect1d(identity[first], identity[second], return_indices=True)
    return np.stack([first[in_first], second[in_second]])
