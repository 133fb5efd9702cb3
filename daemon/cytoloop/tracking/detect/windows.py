"""Which parts of a frame the trunk has to see."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from cytoloop.tracking.method import Scene
from cytoloop_models.layout import BLOCK

MARGIN = 4  # working pixels beyond the frame, so that a head fits over a cell at its very edge
_PITCH = BLOCK // 2  # of windows' corners, so that a still cell gives the trunk the same input


class Window(NamedTuple):
    """In working pixels."""

    left: float
    top: float
    width: int
    height: int


def whole_frame(scene: Scene, scale: float) -> Window:
    """Its corner moves with the sample, since the trunk's answer varies with a cell's offset."""
    (height, width), anchor = scene.image.shape, scene.anchor * scale
    left, top = -MARGIN - -anchor.real % BLOCK, -MARGIN - -anchor.imag % BLOCK
    right, bottom = width * scale + MARGIN, height * scale + MARGIN
    return Window(left, top, _whole_blocks(right - left), _whole_blocks(bottom - top))


def window_around(centre: complex, reach: float, whole: Window) -> Window:
    """A square around a point, moved and cut to lie within the frame. All in working pixels."""
    side = _whole_blocks(2 * reach)
    width, height = min(side, whole.width), min(side, whole.height)
    left = _snapped(centre.real - width / 2 - whole.left, whole.width - width)
    top = _snapped(centre.imag - height / 2 - whole.top, whole.height - height)
    return Window(whole.left + left, whole.top + top, width, height)


def windows_around(
    centres: Sequence[complex], reaches: Sequence[float], whole: Window
) -> list[Window]:
    """Windows that show each centre's surroundings and do not overlap, or else the whole frame."""
    windows = [window_around(*each, whole) for each in zip(centres, reaches, strict=True)]
    while len(windows) > 1 and len(joined := _joined(windows, whole)) < len(windows):
        windows = joined
    area = sum([window.width * window.height for window in windows])
    return [whole] if area > 0.7 * whole.width * whole.height else windows


def _joined(windows: Sequence[Window], whole: Window) -> list[Window]:
    """The box around each group of windows that touch."""
    covered = np.zeros((whole.height // _PITCH, whole.width // _PITCH), np.uint8)
    for left, top, width, height in windows:
        x, y = round((left - whole.left) / _PITCH), round((top - whole.top) / _PITCH)
        covered[y : y + height // _PITCH, x : x + width // _PITCH] = 1
    boxes = (_PITCH * cv2.connectedComponentsWithStats(covered)[2][1:, :4]).tolist()
    return [
        Window(whole.left + x, whole.top + y, _whole_blocks(width), _whole_blocks(height))
        for x, y, width, height in boxes
    ]


def _snapped(start: float, last: int) -> int:
    return min(max(round(start / _PITCH) * _PITCH, 0), last)


def _whole_blocks(length: float) -> int:
    return math.ceil(length / BLOCK) * BLOCK
