"""Each cell's signal in each channel: within its outline, in a ring around it, and nearby."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate, chain

import numpy as np

from cytoloop.tracking.arithmetic import insertion_sort
from cytoloop.tracking.compiled import compiled, helper
from cytoloop.tracking.planes import was_taken
from cytoloop.tracking.table import Doubles, Indices
from cytoloop.tracking.zones import SAMPLES, find_zones
from cytoloop_client.messages import Cell
from cytoloop_client.outlines import Outline

_GROUP = 10  # samples, and the fewest that give a background
_REACH = 18  # spans of the tightest group: about 4.5 standard deviations of the noise
_TURN = np.exp(2j * np.pi * np.arange(16) / 16)


def add_signals(
    cells: Sequence[Cell], channels: Mapping[str, np.ndarray], neighbours: Sequence[Outline] = ()
) -> None:
    """Set each seen cell's `intensity`, `ring` and `background`, for the channels that were taken.

    `neighbours` are the outlines of cells nearby that are not measured, but must stay out of
    the rings and the background.
    """
    cells = [cell for cell in cells if cell.state != "lost"]
    if not (cells and channels):
        return
    outlines = [*[cell.outline or _ellipse(cell) for cell in cells], *neighbours]
    corners = np.fromiter(chain.from_iterable(chain.from_iterable(outlines)), float).view(complex)
    starts = np.array([0, *accumulate(map(len, outlines))], np.intp)
    centres = np.array([complex(cell.x, cell.y) for cell in cells])
    pixels, bounds = find_zones(corners, starts, centres, *next(iter(channels.values())).shape)
    signals: list[dict[str, float]] = [{} for _ in range(3 * len(cells))]
    for name, plane in channels.items():
        values = plane.take(pixels) if plane.flags.c_contiguous else plane.flat[pixels]
        fractions = plane.dtype.kind == "f"
        levels, highest = _levels(values.astype(float), bounds, 0.0 if fractions else 0.5)
        if highest > 0 or was_taken(plane):
            digits = 5 - math.floor(math.log10(highest)) if 0 < highest < math.inf else 0
            for signal, level in zip(
                signals, levels.round(digits if fractions else 2).tolist(), strict=True
            ):
                if level == level:  # not NaN
                    signal[name] = level
    for index, cell in enumerate(cells):
        cell.intensity, cell.ring, cell.background = signals[3 * index : 3 * index + 3]


def _ellipse(cell: Cell) -> Outline:
    x, y = cell.x + _TURN.real * cell.width / 2, cell.y + _TURN.imag * cell.height / 2
    return np.stack([x, y], 1).tolist()


@compiled
def _levels(values: Doubles, bounds: Indices, least_span: float) -> tuple[Doubles, float]:
    """Each zone's, or NaN if it has no pixel; and the greatest magnitude among those."""
    levels, ground, highest = np.empty(len(bounds) - 1), np.empty(SAMPLES), 0.0
    for zone in range(0, len(levels), 3):
        count, padded = _sorted_ground(values[bounds[zone + 2] : bounds[zone + 3]], ground)
        levels[zone] = _mean(values[bounds[zone] : bounds[zone + 1]], padded)
        levels[zone + 1] = _mean(values[bounds[zone + 1] : bounds[zone + 2]], padded)
        levels[zone + 2] = _lowest_level(ground[:count], least_span)
    for level in levels:
        highest = abs(level) if abs(level) > highest else highest
    return levels, highest


@helper
def _mean(values: Doubles, padded: bool) -> float:
    total, count = 0.0, 0
    for value in values:
        if np.isfinite(value) and not (padded and value == 0):
            total, count = total + value, count + 1
    return total / count if count else np.nan


@helper
def _sorted_ground(values: Doubles, ground: Doubles) -> tuple[int, bool]:
    """Fill in the usable samples. Returns their number, and whether zeros are padding.

    Zeros that are few and far below all else are a stitched or registered frame's margin.
    """
    count = zeros = 0
    for value in values:
        if np.isfinite(value):
            ground[count] = value
            count, zeros = count + (value != 0), zeros + (value == 0)
    insertion_sort(ground, count)
    if 0 < zeros < count and ground[0] > ground[count // 2] / 2:
        return count, True
    ground[count : count + zeros] = 0
    insertion_sort(ground, count + zeros)
    return count + zeros, False


@helper
def _lowest_level(samples: Doubles, least_span: float) -> float:
    """The mean of the sorted samples that lie within the noise of their lowest eighth.

    Cytoplasm and cells that were not found can cover most of the ground, so a median is too high.
    """
    if len(samples) < _GROUP:
        return np.nan
    span, total, count = np.inf, 0.0, 0
    for last in range(_GROUP - 1, len(samples)):
        span = min(span, samples[last] - samples[last + 1 - _GROUP])
    for sample in samples:
        if abs(sample - samples[len(samples) // 8]) <= _REACH * max(span, least_span):
            total, count = total + sample, count + 1
    return total / count
