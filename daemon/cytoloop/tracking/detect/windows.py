"""Which parts of a frame the trunk has to see, and where their grid points lie in the frame."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from cytoloop_models.layout import BLOCK

MARGIN = 4  # working pixels beyond the frame, so that a head fits over a cell at its very edge
_PITCH = BLOCK // 2  # of windows' corners, so that a still cell gives the trunk the same input


class Window(NamedTuple):
    """In working pixels."""

    left: int
    top: int
    width: int
    height: int


def whole_frame(shape: tuple[int, ...], scale: float) -> Window:
    height, width = (_whole_blocks(side * scale + 2 * MARGIN) for side in shape)
    return Window(-MARGIN, -MARGIN, width, height)


def window_at(centre: complex, reach: float, whole: Window) -> Window:
    """A square around a point, moved and cut to lie within the frame. All in working pixels."""
    width, height = (min(_whole_blocks(2 * reach), side) for side in whole[2:])
    left, top = (
        min(max(round((middle + MARGIN - side / 2) / _PITCH) * _PITCH, 0), limit - side) - MARGIN
        for middle, side, limit in zip(
            (centre.real, centre.imag), (width, height), whole[2:], strict=True
        )
    )
    return Window(left, top, width, height)


def windows_around(
    centres: Sequence[complex], reaches: Sequence[float], whole: Window
) -> list[Window]:
    """Windows that show each centre's surroundings and do not overlap, or else the whole frame."""
    windows = [window_at(*each, whole) for each in zip(centres, reaches, strict=True)]
    while len(windows) > 1 and len(joined := _joined(windows, whole)) < len(windows):
        windows = joined
    area = sum(window.width * window.height for window in windows)
    return [whole] if area > 0.7 * whole.width * whole.height else windows


def _joined(windows: Sequence[Window], whole: Window) -> list[Window]:
    """The box around each group of windows that touch."""
    covered = np.zeros((whole.height // _PITCH, whole.width // _PITCH), np.uint8)
    for left, top, width, height in windows:
        x, y = (left + MARGIN) // _PITCH, (top + MARGIN) // _PITCH
        covered[y : y + height // _PITCH, x : x + width // _PITCH] = 1
    boxes = (_PITCH * cv2.connectedComponentsWithStats(covered)[2][1:, :4]).tolist()
    return [
        Window(x - MARGIN, y - MARGIN, _whole_blocks(w), _whole_blocks(h)) for x, y, w, h in boxes
    ]


def _whole_blocks(length: float) -> int:
    return math.ceil(length / BLOCK) * BLOCK


class Grid:
    """The grid points of some windows, stacked one below another and numbered row by row.

    Each window's outermost points hold no cell, so every other point has all its neighbours.

    Attributes:
        step: Frame pixels from one point to the next.
        origins: Where each window's first point lies in the frame, as x + iy.
        sizes: Each window's columns + i rows.
    """

    def __init__(self, origins: Sequence[complex], sizes: Sequence[complex], step: float) -> None:
        self.origins, self.sizes, self.step = np.array(origins), np.array(sizes), step
        heights = [int(size.imag) for size in sizes]
        self.shape = sum(heights), int(max(size.real for size in sizes))
        self._tops = np.cumsum([0, *heights[:-1]])
        self._row_places = np.concatenate(
            [
                at + 1j * step * np.arange(height)
                for at, height in zip(origins, heights, strict=True)
            ]
        ).astype(np.complex64)

    def places(self, points: np.ndarray) -> np.ndarray:
        rows, columns = np.divmod(points, self.shape[1])
        return self._row_places.take(rows) + columns.astype(np.float32) * np.float32(self.step)

    def points(self, places: np.ndarray) -> np.ndarray:
        """The point nearest each place, or an outermost one for a place that no window shows.

        `places` is (groups, count), and each group is looked for in one window.
        """
        window = self._window_of(places[:, 0])
        at, last = (places - self.origins[window]) / self.step + (0.5 + 0.5j), self.sizes[window]
        columns = np.minimum(np.maximum(at.real, 0), last.real - 1).astype(np.intp)
        rows = np.minimum(np.maximum(at.imag, 0), last.imag - 1).astype(np.intp)
        return (rows + self._tops[window]) * self.shape[1] + columns

    def depth(self, places: np.ndarray) -> np.ndarray:
        """How far within a window each place lies, in frame pixels: negative if in none."""
        return np.maximum.reduce(self._depths(places), 1)

    def _window_of(self, places: np.ndarray) -> np.ndarray | int:
        return self._depths(places).argmax(1)[:, None] if len(self.origins) > 1 else 0

    def _depths(self, places: np.ndarray) -> np.ndarray:
        half = (self.sizes - (1 + 1j)) * (self.step / 2)
        off = places[:, None] - (self.origins + half)
        return np.minimum(half.real - np.abs(off.real), half.imag - np.abs(off.imag))
