"""Which parts of a frame the trunk has to see. Lengths here are in working pixels."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cytoloop_models.normalise import BLOCK, WORKING_DIAMETER

MARGIN = 4  # beyond the frame, so that a head fits over a cell at its very edge
_SMALLEST, _LARGEST = 72, 96
_OVERLAP = 32  # of the windows that share a wide search


class Windows(NamedTuple):
    corners: list[tuple[int, int]]  # x and y
    shape: tuple[int, int]


def extent_of(image: np.ndarray, diameter: float) -> complex:
    """A frame's width and height in diameters, the unit in which places are given here."""
    return complex(image.shape[1], image.shape[0]) / diameter


def whole_frame(extent: complex) -> Windows:
    width, height = (_whole_blocks(side) for side in _padded(extent))
    return Windows([(-MARGIN, -MARGIN)], (height, width))


def windows_around(
    centres: Sequence[complex], reaches: Sequence[float], extent: complex
) -> Windows:
    """Equal squares that show each centre's surroundings, or the whole frame if that is less."""
    side = min(max(_whole_blocks(2 * max(reaches) * WORKING_DIAMETER), _SMALLEST), _LARGEST)
    width, height = _padded(extent)
    corners = {
        corner: None
        for centre, reach in zip(centres, reaches, strict=True)
        for corner in itertools.product(
            _starts(centre.real, reach, side, width), _starts(centre.imag, reach, side, height)
        )
    }
    if len(corners) * side * side >= width * height:
        return whole_frame(extent)
    return Windows(list(corners), (side, side))


def window_at(centre: complex, length: float, extent: complex) -> Windows:
    side = _whole_blocks(length)
    width, height = _padded(extent)
    corner = _starts(centre.real, 0, side, width)[0], _starts(centre.imag, 0, side, height)[0]
    return Windows([corner], (side, side))


def _starts(centre: float, reach: float, side: int, length: float) -> list[int]:
    """Where the windows that cover a stretch of one axis begin, all within the padded frame."""
    step = side - _OVERLAP
    further = max(round((2 * reach * WORKING_DIAMETER - side) / step), 0)
    first = round(centre * WORKING_DIAMETER - (side + further * step) / 2)
    last = math.ceil(length) - MARGIN - side
    return [max(min(first + index * step, last), -MARGIN) for index in range(further + 1)]


def _padded(extent: complex) -> tuple[float, float]:
    return extent.real * WORKING_DIAMETER + 2 * MARGIN, extent.imag * WORKING_DIAMETER + 2 * MARGIN


def _whole_blocks(length: float) -> int:
    return math.ceil(length / BLOCK) * BLOCK
